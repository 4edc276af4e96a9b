"""Reading record and question files."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attestmem.importing.customers import PeopleSummary, import_people
    from attestmem.importing.events import import_events
    from attestmem.importing.formats.rows import read_rows
    from attestmem.importing.formats.text import read_text
    from attestmem.importing.importer import ImportSummary, import_file
    from attestmem.importing.options import ImportOptions
else:
    # Each name is imported on first use, so that the process of the parsers starts quickly.
    _MODULES = ("formats.text", "options", "formats.rows", "importer", "customers", "events")

    def __getattr__(name):
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
