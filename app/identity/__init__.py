"""Finding the principal behind a bearer token."""
