"""Retention policies, and what falls due under them."""
