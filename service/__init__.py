"""The HTTP API, the browser pages and the command line."""
