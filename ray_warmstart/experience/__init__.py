"""What is being tuned: `Task`, its sources of data, and the public name of the builder."""
