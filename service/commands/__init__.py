"""Implementations of the CLI commands, which `service.cli` imports lazily."""
