"""The twin: a fast, implicit simulator of the same network. Importing its modules loads numba."""
