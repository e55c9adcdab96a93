"""A simulation that agents steer by name, on any simulator."""
