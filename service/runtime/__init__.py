"""Process-wide and per-request state of the API process."""
