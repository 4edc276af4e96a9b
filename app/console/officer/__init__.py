"""The pages of a privacy officer."""
