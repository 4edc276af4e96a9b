"""The calls of `Memory` that write, read, recall, quarantine and erase records."""
