"""Risk estimates, curves and comparisons, shared by all methods."""
