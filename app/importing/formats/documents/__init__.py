"""Documents as pieces of text under their headings."""
