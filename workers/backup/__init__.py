"""Online backup and restore of a service's records and blobs."""
