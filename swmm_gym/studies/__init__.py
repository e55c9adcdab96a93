"""Playing controllers on storms, and reporting how they did."""
