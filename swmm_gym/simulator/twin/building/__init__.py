"""Turning a model into the twin's records. Nothing here runs during a step."""
