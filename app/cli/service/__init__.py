"""The commands that serve stores."""
