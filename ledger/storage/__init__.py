"""The database that holds the log: SQLite or PostgreSQL."""
