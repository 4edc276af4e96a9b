"""What is kept in files beside the database: the keys and the anchor."""
