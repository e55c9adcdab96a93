"""Trained policies as they are stored: plain arrays in a versioned folder."""
