"""Reading record and question files."""

from attestmem.importing.decoding import read_text
from attestmem.importing.importer import ImportSummary, import_file
from attestmem.importing.options import ImportOptions
from attestmem.importing.rows import read_rows

__all__ = ["ImportOptions", "ImportSummary", "import_file", "read_rows", "read_text"]
