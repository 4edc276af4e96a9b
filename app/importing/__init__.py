"""Reading record and question files."""

from attestmem.importing.decoding import read_text
from attestmem.importing.rows import read_rows

__all__ = ["read_rows", "read_text"]
