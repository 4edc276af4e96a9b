"""Getting a store back: backups, restores and the repair of damage."""
