"""Errors, limits, options, result types, serialization and runtime resources."""
