"""Who may see a record, and how long it is kept."""
