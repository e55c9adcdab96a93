"""Measurements of speed and of control, and the script that makes the City model."""
