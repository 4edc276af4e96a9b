"""The tables, each a fold over the log."""
