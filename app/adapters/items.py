"""How an item of a key-value store, with its namespace and JSON value, is kept as a record."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from attestmem.access.lineage import Record
from attestmem.inputs.arguments import MAX_NAME
from attestmem.ledger.errors import InvalidInput
from attestmem.models.passages import key_words
from attestmem.records.facts import FIRST_WRITTEN

Namespace = tuple[str, ...]

SOURCE = "langgraph"
"""One source for all writers, so that a put supersedes the earlier value and does not contest it."""
NOT_INDEXED = "(not indexed)"
# Fields that are the memory itself, so that their name adds nothing to it.
_PLAIN = ("text", "content", "memory", "data")
# A longer value is taken to be a sentence of its own.
_PHRASE_WORDS = 4


class Stored(NamedTuple):
    namespace: Namespace
    key: str
    value: dict[str, Any]
    indexed: bool
    created_at: datetime
    updated_at: datetime


def normalised(labels: Sequence[str]) -> Namespace:
    if isinstance(labels, str) or not all(isinstance(label, str) for label in labels):
        raise InvalidInput("a namespace must be a tuple of strings, and a key a string")
    return tuple(unicodedata.normalize("NFC", label) for label in labels)


def fact_key(namespace: Namespace, subject_at: int, key: str) -> str:
    """The other labels and the key, joined by dots, so that a rule for `key="profile"` covers a namespace."""
    steps = normalised((*namespace[:subject_at], *namespace[subject_at + 1 :], key))
    joined = ".".join(step.replace("%", "%25").replace(".", "%2E") for step in steps)
    if joined.strip() and len(joined) <= MAX_NAME and unicodedata.is_normalized("NFC", joined):
        return joined
    # No escaped key starts with "%#".
    return "%#" + hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()


def packed(namespace: Namespace, key: str, value: object, *, indexed: bool) -> dict[str, Any]:
    """The record's metadata."""
    if not isinstance(value, Mapping):
        raise InvalidInput(f"a value must be a mapping, not a {type(value).__name__}")
    *labels, key = normalised((*namespace, key))
    return {"namespace": labels, "key": key, "value": dict(value), "indexed": indexed}


def lines(value: object, name: str = "") -> Iterator[str]:
    """A value as text for the models, which read "The city is Lyon." better than JSON."""
    if isinstance(value, dict) and value.keys() == {"kind", "content"}:
        # LangMem's wrapper. `kind` names the schema, which is Memory where there is none.
        kind = "" if value["kind"] == "Memory" else key_words(str(value["kind"])).lower()
        yield from lines(value["content"], f"{name} {kind}".strip())
    elif isinstance(value, dict):
        for field, inner in value.items():
            yield from lines(inner, name if field in _PLAIN else f"{name} {field.replace('_', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(inner, dict | list) for inner in value):
        for inner in value:
            yield from lines(inner, name)
    elif value not in (None, [], ""):
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        if not name:
            yield text
        else:
            yield f"The {name} is {text}." if len(text.split()) <= _PHRASE_WORDS else f"{name}: {text}"


def joined(parts: Iterable[str]) -> str:
    """Sentences as a paragraph, and anything else on a line of its own."""
    return "".join(part + (" " if part.endswith(".") else "\n") for part in parts if part.strip())[:-1]


def unpacked(record: Record) -> Stored | None:
    """None for a record that was not written as an item."""
    match record.metadata:
        case {"namespace": list(labels), "key": str(key), "value": dict(value)} if record.source == SOURCE:
            if record.version > 1:
                # A correction replaces the text alone, and what it corrected must not be served again.
                only = next(iter(value)) if len(value) == 1 else None
                value = {only if only and only in _PLAIN else "text": record.text}
            indexed = record.metadata.get("indexed") is not False and record.text != NOT_INDEXED
            first = record.metadata.get(FIRST_WRITTEN)
            created = datetime.fromisoformat(first) if isinstance(first, str) else record.recorded_at
            return Stored(tuple(map(str, labels)), key, value, indexed, created, record.recorded_at)
    return None
