"""Tasks, past runs, and how they are built and brought to bear on a new task."""
