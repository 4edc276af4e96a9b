"""Checking what an agent says against the evidence that it was given."""
