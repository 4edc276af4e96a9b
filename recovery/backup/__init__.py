"""Backups, and restores that bring back nothing erased."""
