"""The signed report for a period, and its bundle."""
