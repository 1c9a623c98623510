"""In-memory tables: columns, their type inference, and conversion from other containers."""
