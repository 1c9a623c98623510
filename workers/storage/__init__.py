"""Records in Redis, and blobs in a directory or S3."""
