"""What is logged of a call beside its principal, and of calls that failed."""
