"""What a search has found: its winner, progress, importance and regions."""
