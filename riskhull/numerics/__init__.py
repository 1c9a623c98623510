"""Numerical routines on arrays. They have no access to tables, metrics or estimators."""
