"""Making the built-in runs and the encoders that ship with the package."""
