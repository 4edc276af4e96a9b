"""The commands of those who build an agent on the store."""
