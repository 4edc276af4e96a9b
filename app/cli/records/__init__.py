"""The commands that write, import and read records."""
