"""The path from a table to a `Model` and a `FitResult`, shared by all methods."""
