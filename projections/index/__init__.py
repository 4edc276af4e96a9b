"""The vector index, built from the log on Qdrant."""
