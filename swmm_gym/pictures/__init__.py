"""A running simulation as text or as a picture."""
