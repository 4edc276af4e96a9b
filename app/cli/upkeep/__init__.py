"""The commands that back up, mend and upgrade a store."""
