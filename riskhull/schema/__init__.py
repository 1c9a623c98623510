"""The type, format and role of each column, and the target and its task."""
