"""EPA SWMM as a simulator. No other code calls PySWMM or the solver."""
