"""What is worked out from the log: records, grants and the index."""
