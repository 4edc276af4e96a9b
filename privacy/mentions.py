"""Other subjects' records that seem to name a person without listing them in `mentions`.

Every version of every record is opened and read, since the index knows neither a phone number in another
form nor a record's metadata. So the time grows with the store, and none of it is spent under the append lock.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from sqlalchemy import select

from attestmem.access.sight import Sight
from attestmem.ledger.frozen import Frozen
from attestmem.projections import content, tombstones
from attestmem.projections.content import Content
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, records, reviews, versions
from attestmem.projections.tables.records import by_ids
from attestmem.records.people import spelling
from attestmem.records.people.labels import Labels, Spot, Spotted, texts_in
from attestmem.records.people.neighbours import may_be_theirs
from attestmem.records.people.register import Identity, identities, merged
from attestmem.retention.erasure.extent import touching

FIELDS = ("text", "heading", "key", "ref", "source", "speaker", "thread", "metadata")
"""Those that can name someone."""

_PAGE = 1_000
_SHORTEST_SUBJECT = 3
_CLOSEST_FIRST = ("identifier", "name", "part_of_name")


class Mention(Frozen, defer_build=True):
    """Why `record` seems to name the person: its `field` has `matched`, one of their names or identifiers.

    With `left_unreviewed`, it seemed to when the person was erased, by names that are gone now.
    """

    record: str
    why: Spotted | Literal["left_unreviewed"]
    matched: str
    field: str


def _goes_by(reading: Reading, subjects: Sequence[str], stranger: str = "") -> Identity:
    """What is registered for the subjects, and the subjects themselves, which are often names."""
    keys = [name for subject in subjects if (name := names.reveal(reading, subject))] or [stranger]
    keys = [key for key in keys if len(spelling.compact(key)) >= _SHORTEST_SUBJECT or not key.isascii()]
    themselves = Identity(
        names=tuple(filter(spelling.is_wordy, keys)),
        identifiers=tuple(key for key in keys if not spelling.is_wordy(key)),
    )
    return merged([*identities(reading, subjects).values(), themselves])


class _Search:
    def __init__(self, called: Identity) -> None:
        self._labels = Labels(called)
        pieces = [word.plain for name in called.names for word in spelling.words(name)]
        pieces += [spelling.compact(each)[-spelling.PHONE_DIGITS :] for each in called.identifiers]
        self._traces = set(map(spelling.stem, pieces))

    def _spots(self, text: str) -> Iterator[Spot]:
        # Most texts have no trace of the person, and this is far quicker than going through their words.
        letters = spelling.compact(text)
        if any(trace in letters or trace in spelling.stem(letters) for trace in self._traces):
            parts = spelling.words(text)
            for first in range(len(parts)):
                spot = self._labels.at(text, parts, first)
                if spot and (spot.why != "part_of_name" or may_be_theirs(text, parts, first, spot)):
                    yield spot

    def closest(self, record: str, written: Sequence[Content]) -> Mention | None:
        found = (
            Mention(record=record, why=spot.why, matched=spot.label, field=field)
            for version in written
            for field in FIELDS
            for text in texts_in(getattr(version, field))
            for spot in self._spots(text)
        )
        return min(found, key=_closeness, default=None)


def _closeness(mention: Mention) -> int:
    return _CLOSEST_FIRST.index(mention.why)


def _pages(reading: Reading) -> Iterator[list[RecordRow]]:
    after, page = -1, select(records).order_by(records.c.created).limit(_PAGE)
    while rows := list(
        map(RecordRow._make, reading.connection.execute(page.where(records.c.created > after)))
    ):
        yield rows
        after = rows[-1].created


def _among(reading: Reading, whole: Sight, search: _Search, rows: Sequence[RecordRow]) -> Iterator[Mention]:
    ids = {row.created: row.id for row in rows if row.erasure is None and whole.sees(row)}
    theirs = select(versions.c.created, versions.c.position).where(versions.c.created.in_(ids))
    placed = sorted(reading.connection.execute(theirs))
    written = content.contents(reading, [version.position for version in placed])
    for created, history in groupby(placed, lambda version: version.created):
        if found := search.closest(ids[created], [written[at] for _, at in history if at in written]):
            yield found


def proposed(reading: Reading, sight: Sight, subjects: Sequence[str], ids: Sequence[str]) -> set[str]:
    """Those of the records that are open to review, whether or not they have had one."""
    decided = select(reviews.c.record).where(reviews.c.subject.in_(subjects), reviews.c.record.in_(ids))
    earlier, own = set(reading.connection.scalars(decided)), set(subjects)
    rows = [
        row
        for row in by_ids(reading.connection, ids).values()
        if row.subject not in own and (row.id in earlier or own.isdisjoint(row.mentions.split()))
    ]
    search = _Search(_goes_by(reading, subjects))
    return {each.record for each in _among(reading, sight.widened(), search, rows)}


def unreviewed(reading: Reading, sight: Sight, subjects: Sequence[str], stranger: str = "") -> list[Mention]:
    """The closest first. A dismissed record comes back once it is corrected.

    `stranger` is the name to look for if the store has no subject for the person.
    """
    called = _goes_by(reading, subjects, stranger)
    if called == Identity():
        return []
    decided = select(reviews.c.record, reviews.c.version).where(reviews.c.subject.in_(subjects))
    dismissed = set(map(tuple, reading.connection.execute(decided)))
    reached, search, whole = {row.id for row in touching(reading, subjects)}, _Search(called), sight.widened()
    found: list[Mention] = []
    for page in _pages(reading):
        rest = [row for row in page if row.id not in reached and (row.id, row.version) not in dismissed]
        found += _among(reading, whole, search, rest)
    return sorted(found, key=_closeness)


def remember_unreviewed(writing: Writing, subjects: Sequence[str], ids: Sequence[str]) -> None:
    """An erasure takes the names by which these were found, so keyed marks must lead to them afterwards."""
    for name in filter(None, (names.reveal(writing, each) for each in subjects if ids)):
        tombstones.leave(writing, [("unreviewed", name), *(("unreviewed", name, id) for id in ids)])


def left_unreviewed(reading: Reading, subject: str) -> list[Mention]:
    """Those that are still stored. `subject` is a name."""
    if not tombstones.stands(reading, [("unreviewed", subject)]):
        return []
    return [
        Mention(record=row.id, why="left_unreviewed", matched=subject, field="text")
        for page in _pages(reading)
        for row in page
        if row.erasure is None and tombstones.stands(reading, [("unreviewed", subject, row.id)])
    ]
