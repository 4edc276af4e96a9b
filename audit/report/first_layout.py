"""The tables of layout 1, under the name by which a test reads them."""

from attestmem.audit.report import released

COLUMNS = released.COLUMNS[1]
