"""A file's row as the arguments of `remember`."""

from typing import Any

from attestmem.importing.columns import Columns, Row, fold
from attestmem.importing.dates import DateColumn, parse_zone
from attestmem.importing.options import FIELDS, ImportOptions
from attestmem.importing.values import as_fraction, as_list, as_name, as_object, as_text
from attestmem.ledger.errors import InvalidInput

# What a store adds to a record. The store that imports the record assigns these anew.
_ASSIGNED = ("id", "version", "recorded_at", "written_by", "superseded_by")
_MEM0_SUBJECTS = ("user_id", "agent_id", "run_id")
_MEM0_MARKS = ("hash", *_MEM0_SUBJECTS)
_MEM0_FIELDS = {"text": "memory", "ref": "id", "occurred_at": "created_at"}


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class FieldReader:
    """Reads the rows of one file. It keeps what their dates show, so one instance serves every pass."""

    def __init__(self, options: ImportOptions) -> None:
        self._options = options
        self._dates = DateColumn(options.date_order, parse_zone(options.timezone))
        names = [options.columns.get("text", "text"), *options.columns.values(), *FIELDS]
        names += [*_MEM0_FIELDS.values(), *_MEM0_MARKS, *_ASSIGNED, *options.ignore]
        #: The names for the row reader to expect.
        self.columns = tuple(names)
        # Names that fold alike reach this class in one spelling, which may be that of an option.
        match = Columns(names).match
        self._key = {name: match(name) or name for name in names}
        self._mapped = {name: self._key[column] for name, column in options.columns.items()}
        self._ignored = {self._key[name] for name in options.ignore} - set(self._mapped.values())
        taken = {fold(column) for column in (*options.columns.values(), *options.ignore)}
        self._plain = {name: self._key[name] for name in FIELDS if fold(name) not in taken}
        self._unseen = {self._key[column] for column in (*options.columns.values(), *options.ignore)}

    def read(self, number: int, row: Row) -> dict[str, Any]:
        self._unseen -= row.keys()
        sources, dropped = self._layout(row)
        fields: dict[str, Any] = {
            name: self._convert(number, name, row[key])
            for name, key in sources.items()
            if not _blank(row.get(key))
        }
        for name, default in (("subject", self._options.subject), ("scope", self._options.scope)):
            if default is not None:
                fields.setdefault(name, default)
        for name in ("text", "subject"):
            if name not in fields:
                raise InvalidInput(
                    f"Row {number} has no {name}. {self._advice(name, sources.get(name) in row)}"
                )
        used = {*sources.values(), *dropped}
        metadata = dict(fields.pop("metadata", {}))
        for place, (key, value) in enumerate(row.items(), 1):
            if key not in used and not _blank(value) and metadata.setdefault(key, value) != value:
                raise InvalidInput(
                    f"Row {number}: column {place} and a key in metadata have the same name and different "
                    "values. Rename one, or leave the column out with --ignore."
                )
        return {**fields, "metadata": metadata} if metadata else fields

    def learn_date_order(self, number: int, row: Row) -> None:
        value = row.get(self._layout(row)[0].get("occurred_at", ""))
        if not _blank(value):
            self._convert(number, "occurred_at", value)

    def check_options_applied(self) -> None:
        """After a whole pass: a misspelt option must not pass for one that worked."""
        if self._unseen:
            raise InvalidInput(f"No row has the column {min(self._unseen)!r} that --map or --ignore names.")

    def _layout(self, row: Row) -> tuple[dict[str, str], set[str]]:
        """The key that each field is read from, and the keys to leave out."""
        key = self._key
        sources = {name: column for name, column in self._plain.items() if column in row} | self._mapped
        dropped = set(self._ignored)
        is_memory = key["memory"] in row and sources.get("text", key["memory"]) == key["memory"]
        if is_memory and any(key[name] in row for name in _MEM0_MARKS):
            owner = next((name for name in _MEM0_SUBJECTS if not _blank(row.get(key[name]))), "user_id")
            for name, column in {**_MEM0_FIELDS, "subject": owner}.items():
                if key[column] not in dropped:
                    sources.setdefault(name, key[column])
            # An unsalted digest of the text, by which a guess at the text could be confirmed.
            dropped.add(key["hash"])
        elif all(key[name] in row for name in ("id", "version", "recorded_at")):
            dropped.update(key[name] for name in _ASSIGNED)
        return sources, dropped

    def _convert(self, number: int, name: str, value: Any) -> Any:
        try:
            match name:
                case "text":
                    return as_text(value)
                case "occurred_at":
                    return self._dates.read(value)
                case "confidence":
                    return as_fraction(value)
                case "metadata":
                    return as_object(value)
                case "mentions" | "derived_from":
                    return as_list(value, self._options.list_separator, commas=name == "derived_from")
                case _:
                    return as_name(value)
        except InvalidInput as error:
            raise type(error)(f"Row {number}: {name} {error}.") from None

    def _advice(self, name: str, has_column: bool) -> str:
        default = " To give such rows one, pass --subject." if name == "subject" else ""
        if has_column:
            return f"Fill it in, or remove the row.{default}"
        if name in self._mapped:
            return f"It has no column {self._options.columns[name]!r}, which --map names.{default}"
        return f"If another column holds it, pass --map {name}=COLUMN.{default}"
