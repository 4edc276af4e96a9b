"""Calling a store that a server holds."""
