"""Judging whether a passage answers a request."""
