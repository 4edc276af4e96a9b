"""The logged reads, as an auditor sees them."""
