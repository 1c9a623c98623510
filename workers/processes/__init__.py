"""The workers, their supervisor and a local Redis."""
