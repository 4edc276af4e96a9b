"""Writes the files that follow from the declarations in the source: `python -m scripts.generate`."""
