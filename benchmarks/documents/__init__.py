"""How documents are read, recalled and scale. Run `python -m benchmarks.documents --help`."""
