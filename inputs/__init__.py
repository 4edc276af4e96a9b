"""What callers give: its limits, and the plain forms of its text."""
