"""Checking what a store signed, with no store and no secret."""
