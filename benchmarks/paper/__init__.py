"""Reproducing "Are encoders able to learn landmarkers for warm-starting of HPO?" on XGBoost."""
