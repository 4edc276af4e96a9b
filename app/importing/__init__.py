"""Reading record and question files."""

from attestmem.importing.customers import PeopleSummary, import_people
from attestmem.importing.events import import_events
from attestmem.importing.formats.rows import read_rows
from attestmem.importing.formats.text import read_text
from attestmem.importing.importer import ImportSummary, import_file
from attestmem.importing.options import ImportOptions

__all__ = [
    "ImportOptions",
    "ImportSummary",
    "PeopleSummary",
    "import_events",
    "import_file",
    "import_people",
    "read_rows",
    "read_text",
]
