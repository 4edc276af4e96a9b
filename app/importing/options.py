"""What a caller can say about a file that the file itself does not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from attestmem.importing.columns import Columns
from attestmem.importing.dates import DATE_ORDERS, UNIX, parse_zone
from attestmem.ledger.errors import InvalidInput

FIELDS = (
    "text",
    "subject",
    "scope",
    "heading",
    "key",
    "ref",
    "source",
    "speaker",
    "thread",
    "occurred_at",
    "confidence",
    "metadata",
    "mentions",
    "derived_from",
    "replaces",
    "idempotency_key",
)
FORMATS = ("table", "notes", "pdf", "docx", "html", "eml", "mbox", "whatsapp", "telegram", "slack")
MAX_DOCUMENT_NAME = 200
_MAP_USAGE = f"--map takes FIELD=COLUMN, such as text=Note. The fields are {', '.join(FIELDS)}."


@dataclass(frozen=True)
class ImportOptions:
    """The options of `attestmem import`. `columns` is `--map`: a field, and the column that holds it."""

    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    subject: str | None = None
    scope: str | None = None
    date_order: str | None = None
    timezone: str = "UTC"
    encoding: str | None = None
    delimiter: str | None = None
    list_separator: str | None = None
    format: str | None = None
    sheet: str | None = None
    keep_nulls: bool = False
    keep_quotes: bool = False
    name_columns: tuple[str, ...] = ()
    identifier_columns: tuple[str, ...] = ()
    document: str | None = None
    include_closed: bool = False

    def __post_init__(self) -> None:
        if any(name not in FIELDS or not column.strip() for name, column in self.columns.items()):
            raise InvalidInput(_MAP_USAGE)
        if self.date_order not in (None, *DATE_ORDERS, UNIX):
            raise InvalidInput(f"--date-order must be one of {', '.join(DATE_ORDERS)} or {UNIX}.")
        if self.format not in (None, *FORMATS):
            raise InvalidInput(f"--format must be one of {', '.join(FORMATS)}.")
        if len(self.document or "") > MAX_DOCUMENT_NAME:
            raise InvalidInput(f"--document is longer than {MAX_DOCUMENT_NAME} characters.")
        for name in ("subject", "scope", "list_separator", "document"):
            if getattr(self, name) == "":
                raise InvalidInput(f"--{name.replace('_', '-')} must not be empty.")
        parse_zone(self.timezone)


def parse_map(pairs: Iterable[str]) -> dict[str, str]:
    """`{"text": "Note"}` from `["text=Note"]`."""
    columns: dict[str, str] = {}
    for pair in pairs:
        left, _, column = pair.partition("=")
        name = Columns(FIELDS).match(left)
        if name is None:
            raise InvalidInput(_MAP_USAGE)
        if name in columns:
            raise InvalidInput(f"--map names the field {name} twice.")
        columns[name] = column.strip()
    return columns
