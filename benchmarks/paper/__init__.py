"""The tasks and the portfolio of Zajko and Woźnica, on which the published encoders train."""
