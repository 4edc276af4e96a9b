"""The commands that say how long records are kept."""
