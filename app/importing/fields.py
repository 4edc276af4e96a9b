"""A file's row as the arguments of `remember`."""

from datetime import UTC, datetime, time, timedelta
from difflib import get_close_matches
from typing import Any, Literal

from attestmem.importing.columns import Columns, Row, fold
from attestmem.importing.dates import DateColumn, parse_zone
from attestmem.importing.formats.documents.pieces import row_text
from attestmem.importing.formats.long_text import shortened
from attestmem.importing.options import FIELDS, ImportOptions
from attestmem.importing.values import (
    as_cell,
    as_fraction,
    as_items,
    as_name,
    as_object,
    as_text,
    is_blank,
    is_null,
    nested,
    visible,
)
from attestmem.inputs.arguments import MAX_HEADING
from attestmem.ledger.errors import InvalidInput

# What a store adds to a record. The store that imports the record assigns these anew.
_ASSIGNED = ("id", "version", "recorded_at", "written_by", "superseded_by")
_MEM0_SUBJECTS = ("user_id", "agent_id", "run_id")
_MEM0_MARKS = ("hash", *_MEM0_SUBJECTS)
_MEM0_FIELDS = {"text": "memory", "ref": "id", "occurred_at": "created_at"}
# These are matched late and leave a column's spelling alone, since they were metadata up to format 2.
_NEW_FIELDS: dict[str, Any] = {"heading": str | None, "replaces": list}
_OLD_FIELDS = tuple(name for name in FIELDS if name not in _NEW_FIELDS)
# They say how a record is kept, and so are no part of what a row says.
_UNSAID = ("scope", "heading", "confidence", "metadata", "derived_from", "replaces", "idempotency_key")
_FOLDED = {fold(name): name for name in _OLD_FIELDS}
_MOST_COLUMNS_COMPARED = 1_000


Unwanted = Literal["expired", "closed"]
"""Why a valid row is to become no record."""


class FieldReader:
    """Reads the rows of one file. It keeps what their dates show, so one instance serves every pass.

    `warnings` has, by topic, what a user should know of the reading.
    """

    def __init__(self, options: ImportOptions) -> None:
        self._options = options
        self.dates = DateColumn(options.date_order, parse_zone(options.timezone))
        self.warnings: dict[str, str] = {}
        self._compared: set[str] = set()
        self._now = datetime.now(UTC)
        names = [options.columns.get("text", "text"), *options.columns.values(), *_OLD_FIELDS]
        names += [*_MEM0_FIELDS.values(), *_MEM0_MARKS, *_ASSIGNED, *options.ignore]
        #: The names for the row reader to expect.
        self.columns = tuple(names)
        # Names that fold alike reach this class in one spelling, which may be that of an option.
        match = Columns(names).match
        self._key = {name: match(name) or name for name in names}
        self._mapped = {name: self._key[column] for name, column in options.columns.items()}
        self._ignored = {self._key[name] for name in options.ignore} - set(self._mapped.values())
        taken = {fold(column) for column in (*options.columns.values(), *options.ignore)}
        self._plain = {name: self._key[name] for name in _OLD_FIELDS if fold(name) not in taken}
        self._new = {name for name in _NEW_FIELDS if name not in taken}
        self._paths = [column for column in self._mapped.values() if "." in column or "[" in column]
        self._has_text: bool | None = None
        self.is_table = False
        #: The columns that the options name, and that no row has had yet.
        self.unseen = {self._key[column] for column in (*options.columns.values(), *options.ignore)}

    def read(self, number: int, row: Row) -> dict[str, Any] | Unwanted:
        row = self._with_nested(row)
        self.unseen -= row.keys()
        sources, dropped, from_mem0 = self._layout(row)
        if "closed" in dropped and row.get("closed") and not self._options.include_closed:
            self.warnings["closed"] = (
                "Records that were restricted, objected to or waiting for an erasure were left out. Log "
                "those requests in this store, then import again with --include-closed."
            )
            return "closed"
        fields: dict[str, Any] = {
            name: self._convert(number, name, row[key])
            for name, key in sources.items()
            if not self._absent(name, row.get(key))
        }
        for name, default in (("subject", self._options.subject), ("scope", self._options.scope)):
            if default is not None and fields.setdefault(name, default) != default:
                self.warnings[name] = (
                    f"Rows have a {name} of their own in the column {sources[name]!r}, and it was used in "
                    f"place of --{name}. To give every row that of --{name}, pass --ignore {sources[name]}."
                )
        self._add_columns(number, row, fields, sources, dropped)
        for name in ("text", "subject"):
            if name not in fields:
                raise InvalidInput(
                    f"Row {number} has no {name}. {self._advice(name, sources.get(name) in row)}"
                )
        used = {*sources.values(), *dropped}
        self._note_near_misses(row.keys() - used, sources)
        metadata = dict(fields.pop("metadata", {}))
        for place, (key, value) in enumerate(row.items(), 1):
            if key not in used and not is_blank(value) and metadata.setdefault(key, value) != value:
                raise InvalidInput(
                    f"Row {number}: column {place} and a key in metadata have the same name and different "
                    "values. Rename one, or leave the column out with --ignore."
                )
        fields |= {"metadata": metadata} if metadata else {}
        return self._brought_up_to_date(number, row, fields) if from_mem0 else fields

    def learn_date_order(self, number: int, row: Row) -> None:
        row = self._with_nested(row)
        value = row.get(self._layout(row)[0].get("occurred_at", ""))
        if not self._absent("occurred_at", value):
            self._convert(number, "occurred_at", value)

    def _with_nested(self, row: Row) -> Row:
        """With a column for each path that `--map` names, such as `code.text`."""
        found = {path: nested(row, path) for path in self._paths if path not in row}
        return row | {path: value for path, value in found.items() if value is not None} if found else row

    def _new_sources(self, row: Row) -> dict[str, str]:
        """A column named Replaces is more often a part's number than a record's id, so only a list counts."""
        found = {name: column for column in row if (name := column.strip().lower()) in self._new}
        return {name: column for name, column in found.items() if isinstance(row[column], _NEW_FIELDS[name])}

    def _add_columns(
        self, number: int, row: Row, fields: dict[str, Any], sources: dict[str, str], dropped: set[str]
    ) -> None:
        """Metadata is not searched, so a row's columns become its text, or else its heading."""
        if self._has_text is None:
            self._has_text = "text" in sources or any(isinstance(value, dict) for value in row.values())
        if not self._has_text and "text" in sources:
            raise InvalidInput(f"Row {number} has a text, and the rows before it have none. Fill theirs in.")
        if self._has_text and not self.is_table:
            return
        unsaid = dropped | {column for name, column in sources.items() if self._has_text or name in _UNSAID}
        said = row_text((name, as_cell(value)) for name, value in row.items() if name not in unsaid)
        if said and self._has_text:
            fields["heading"] = shortened("; ".join(filter(None, [fields.get("heading"), said])), MAX_HEADING)
        elif said:
            fields["text"] = said
            self.warnings["no text"] = (
                'No column is named text, so each row reads as "Column: value". If one holds the text, pass '
                "--map text=COLUMN. For a customer list, pass --people."
            )

    def _layout(self, row: Row) -> tuple[dict[str, str], set[str], bool]:
        """The key that each field is read from, the keys to leave out, and whether the row is Mem0's."""
        key = self._key
        sources = {name: column for name, column in self._plain.items() if column in row} | self._mapped
        sources = self._new_sources(row) | sources
        dropped = set(self._ignored)
        is_memory = key["memory"] in row and sources.get("text", key["memory"]) == key["memory"]
        if from_mem0 := is_memory and any(key[name] in row for name in _MEM0_MARKS):
            owner = next(
                (name for name in _MEM0_SUBJECTS if not self._absent("subject", row.get(key[name]))),
                "user_id",
            )
            for name, column in {**_MEM0_FIELDS, "subject": owner}.items():
                if key[column] not in dropped:
                    sources.setdefault(name, key[column])
            # An unsalted digest of the text, by which a guess at the text could be confirmed.
            dropped.add(key["hash"])
        elif all(key[name] in row for name in ("id", "version", "recorded_at")):
            # What it replaces is not among the current records, and has an id of the first store.
            dropped.update((*(key[name] for name in _ASSIGNED), "replaces", "closed"))
            sources.pop("replaces", None)
        return sources, dropped, from_mem0

    def _absent(self, name: str, value: Any) -> bool:
        if is_blank(value) or name == "text":
            if value in ("NULL", "\\N"):
                self.warnings["null text"] = "Some rows have NULL as their text. They are stored as they are."
            return is_blank(value)
        if is_null(value) and not self._options.keep_nulls:
            self.warnings[f"null {name}"] = (
                f"Where {name} is NULL, N/A, a dash or the like, it was read as not given. "
                "If these are real values, pass --keep-nulls."
            )
            return True
        return isinstance(value, str) and not visible(value)

    def _name(self, value: Any) -> str:
        return as_name(value)

    def _date(self, value: Any) -> datetime:
        return self.dates.read(value)

    def _brought_up_to_date(self, number: int, row: Row, fields: dict[str, Any]) -> dict[str, Any] | Unwanted:
        """Mem0 rewrites a memory in place, and goes on exporting one that has expired."""
        times = {
            fold(key): self._convert(number, "occurred_at", value)
            for key, value in row.items()
            if fold(key) in ("updatedat", "expirationdate")
            and key not in self._ignored
            and not self._absent(key, value)
        }
        if expiry := times.get("expirationdate"):
            # A bare day lasts until its end.
            if expiry + timedelta(days=expiry.time() == time() and expiry < self._now) <= self._now:
                return "expired"
            self.warnings["expiry"] = (
                "Some rows have an expiration_date still to come. It is kept in metadata and not acted on: "
                "give their scope a retention policy."
            )
        if (updated := times.get("updatedat")) and "occurred_at" not in self._mapped:
            fields["occurred_at"] = max(updated, fields.get("occurred_at", updated))
        return fields

    def _note_near_misses(self, others: set[str], sources: dict[str, str]) -> None:
        for key in others - self._compared if len(self._compared) < _MOST_COLUMNS_COMPARED else ():
            self._compared.add(key)
            folded = fold(key)[:40]
            stems = [each for each in _FOLDED if len(each) > 5 and folded.startswith(each[:7])]
            for near in (get_close_matches(folded, _FOLDED, 1, 0.82) or stems)[:1]:
                if _FOLDED[near] not in sources:
                    self.warnings[f"column {key}"] = (
                        f"The column {key!r} went into metadata. If it is the field {_FOLDED[near]}, "
                        f"pass --map {_FOLDED[near]}={key}."
                    )

    def _convert(self, number: int, name: str, value: Any) -> Any:
        try:
            match name:
                case "text" | "heading":
                    return as_text(value)
                case "occurred_at":
                    return self._date(value)
                case "confidence":
                    return as_fraction(value)
                case "metadata":
                    return as_object(value)
                case "mentions" | "derived_from" | "replaces":
                    items = as_items(value, self._options.list_separator, commas=name != "mentions")
                    return [self._name(item) for item in items if not self._absent(name, item)]
                case _:
                    return self._name(value)
        except InvalidInput as error:
            raise type(error)(f"Row {number}: {name} {error}.") from None

    def _advice(self, name: str, has_column: bool) -> str:
        default = " To give such rows one, pass --subject." if name == "subject" else ""
        if name == "text" and not has_column:
            default = " For a customer list, pass --people. Reach into an object as in --map text=code.text."
        if has_column:
            return f"Fill it in, or remove the row.{default}"
        if name in self._mapped:
            return f"It has no column {self._options.columns[name]!r}, which --map names.{default}"
        return f"If another column holds it, pass --map {name}=COLUMN.{default}"
