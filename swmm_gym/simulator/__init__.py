"""What the env asks of a simulator, and the simulators that there are."""
