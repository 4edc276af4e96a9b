"""Finding damage to what lies outside the log, and mending it from the log."""
