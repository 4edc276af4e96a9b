"""Cause attribution, reports and export bundles."""
