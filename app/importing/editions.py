"""A document that is imported again: what changed is replaced, and the rest is left be.

A file is an edition of the stored document of the same name, subject and scope, if the two have a heading
or a piece in common, or if `--document` says so. The edition that was imported last is the current one.

A piece's `ref` is made of the document's name, the heading and the text. So the store knows an unchanged
piece wherever it has moved, and one that was corrected or erased stays so in every edition.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from attestmem.access.lineage import Record
from attestmem.importing.destination import Destination, is_stored
from attestmem.inputs.arguments import MAX_LINKS, RETRY_KEY, ImportRow


def _tail(heading: str | None) -> str | None:
    """Without the document's title, which often names the edition."""
    return heading and heading.split(" > ", 1)[-1]


# By which a new piece finds the one that it replaces, from the surest down.
_LIKENESSES: tuple[Callable[[str | None, str], object], ...] = (
    lambda heading, text: (_tail(heading), text),
    lambda heading, text: (heading, text.partition(";")[0]),
    lambda heading, text: heading,
    lambda heading, text: _tail(heading),
    lambda heading, text: text,
)


@dataclass
class Edition:
    """What an import is to do with a document."""

    rows: list[ImportRow] = field(default_factory=list)
    """The pieces that are not current in the store."""
    notes: list[ImportRow] = field(default_factory=list)
    """Records that replace the pieces which are gone."""
    moved: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By id, the new metadata of unchanged pieces that are now on another page."""
    replaced: int = 0
    has_namesake: bool = False


class Library:
    """The stored documents that the importer may read. `name` is that of the only one wanted, if so."""

    def __init__(self, memory: Destination, name: str | None) -> None:
        self._memory = memory
        self._where = {"document": {"$gte": name, "$lte": f"{name} (~"} if name else {"$gte": ""}}
        self._stored: dict[str, dict[tuple[str, object], list[Record]]] = {}

    def edition(self, rows: Sequence[ImportRow], file: str, name: str, *, stated: bool) -> Edition:
        edition = Edition()
        groups: defaultdict[tuple[str, str], list[ImportRow]] = defaultdict(list)
        for row in rows:
            groups[row.fields["subject"], row.fields.get("scope", "default")].append(row)
        for (subject, scope), group in groups.items():
            for copy in count(1):
                known_as = name if copy == 1 else f"{name} ({copy})"
                stored = self._records(subject).get((scope, known_as), [])
                if not stored or stated or _have_in_common(stored, group):
                    break
            edition.has_namesake |= copy > 1 and not stored
            self._compare(edition, list(_named(group, file, known_as, is_first=not stored)), stored)
        return edition

    def _records(self, subject: str) -> dict[tuple[str, object], list[Record]]:
        if subject not in self._stored:
            found = self._stored[subject] = {}
            for record in self._memory.records(subject, where=self._where):
                if (record.ref or "").startswith("piece-"):
                    found.setdefault((record.scope, record.metadata["document"]), []).append(record)
        return self._stored[subject]

    def _compare(self, edition: Edition, rows: list[ImportRow], stored: list[Record]) -> None:
        gone = {_piece(each): each for each in stored if "removed" not in each.metadata}
        new = []
        for row in rows:
            page = row.fields["metadata"].get("page")
            if (kept := gone.pop(row.fields["ref"], None)) is None:
                new.append(row)
            elif kept.source == row.fields["source"] and kept.metadata.get("page") != page:
                edition.moved[kept.id] = {**kept.metadata, "page": page}
        edition.replaced += len(gone)
        pairs, left = _paired(new, list(gone.values()))
        noted = [old for each in stored if new and "removed" in each.metadata for old in each.replaces]
        removed = {_piece(self._memory.get(old)) for old in noted}
        for place, row in enumerate(new):
            if place in pairs:
                row = _with(row, replaces=[pairs[place].id])
            # An edition may go back to a wording that the store holds as replaced. It is then written anew.
            if place in pairs or row.fields["ref"] in removed:
                refs = (
                    f"{row.fields['ref']}/{again}" if again > 1 else row.fields["ref"] for again in count(1)
                )
                tries = (_with(replace(row, former=None), ref=ref) for ref in refs)
                row = next(each for each in tries if not is_stored(self._memory, each))
            edition.rows.append(row)
        edition.notes += [_note(rows[0], left[at : at + MAX_LINKS]) for at in range(0, len(left), MAX_LINKS)]


def _ref(*values: object) -> str:
    return f"piece-{hashlib.sha256(ascii(values).encode()).hexdigest()[:24]}"


def _piece(record: Record) -> str:
    return (record.ref or "").partition("/")[0]


def _with(row: ImportRow, **fields: Any) -> ImportRow:
    return replace(row, fields=row.fields | fields)


def _named(rows: list[ImportRow], file: str, name: str, *, is_first: bool) -> Iterator[ImportRow]:
    seen: Counter[tuple[str | None, str]] = Counter()
    for row in rows:
        seen[piece := (row.fields.get("heading"), row.fields["text"])] += 1
        yield _with(
            row,
            ref=_ref(name, piece, seen[piece]),
            source=row.fields.get("source", file),
            metadata={**row.fields.get("metadata", {}), "document": name},
            # By this the store knows the same file under another name.
            idempotency_key=f"{RETRY_KEY}{row.origin}" if is_first else None,
        )


def _have_in_common(stored: list[Record], rows: list[ImportRow]) -> bool:
    known = {value for each in stored for value in (_tail(each.heading), each.text)} - {None}
    return any(_tail(row.fields.get("heading")) in known or row.fields["text"] in known for row in rows)


def _paired(new: list[ImportRow], gone: list[Record]) -> tuple[dict[int, Record], list[Record]]:
    """By place, the record that each new piece replaces, and the records that none does."""
    pairs: dict[int, Record] = {}
    for likeness in _LIKENESSES:
        waiting: defaultdict[object, list[Record]] = defaultdict(list)
        for record in reversed(gone):
            waiting[likeness(record.heading, record.text)].append(record)
        for place, row in enumerate(new):
            if place not in pairs and (
                alike := waiting[likeness(row.fields.get("heading"), row.fields["text"])]
            ):
                pairs[place] = alike.pop()
        gone = [record for alike in waiting.values() for record in reversed(alike)]
    return pairs, gone


def _note(like: ImportRow, gone: list[Record]) -> ImportRow:
    """A record stops being current only when another replaces it."""
    ids, name = [each.id for each in gone], like.fields["metadata"]["document"]
    fields = {key: like.fields[key] for key in ("subject", "scope", "source") if key in like.fields} | {
        "text": f"A later edition of {name} no longer has {len(gone):,} of its passages.",
        "ref": _ref(ids),
        "replaces": ids,
        "metadata": {"document": name, "removed": True},
    }
    return ImportRow(like.number, "", fields)
