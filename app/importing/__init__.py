"""Reading record and question files."""
