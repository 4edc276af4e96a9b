"""The commands on records, grants and tokens. Each reads, then decides, then appends."""
