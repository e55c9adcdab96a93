"""The only code that calls PySWMM or the solver."""
