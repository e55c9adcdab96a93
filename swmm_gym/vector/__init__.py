"""Many simulations in one process, on all cores."""
