"""The commands that erase, and answer people's requests."""
