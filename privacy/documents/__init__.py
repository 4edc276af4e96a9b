"""What goes to a person: the access package's files and the letters, in their language."""
