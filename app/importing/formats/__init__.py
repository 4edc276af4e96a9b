"""Turning a file's bytes into rows, a module for each format."""
