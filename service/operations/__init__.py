"""The functions that run in a compute process on behalf of a request."""
