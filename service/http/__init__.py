"""Stateless HTTP utilities: URLs, headers, JSON bodies and error conversion."""
