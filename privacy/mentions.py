"""Other subjects' records that seem to name a person without listing them in `mentions`.

Every version of every record is opened and read, since the index knows neither a phone number in another
form nor a record's metadata. None of that time is spent under the append lock. A version never changes, so a
process remembers where it found each person, as positions with no text, and next reads only what is newer.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import select

from attestmem.access.sight import Sight
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END, Ledger
from attestmem.models.recogniser import Recogniser
from attestmem.projections import content, tombstones
from attestmem.projections.content import Content
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, records, reviews, versions
from attestmem.projections.tables.records import by_ids
from attestmem.records.people import spelling
from attestmem.records.people.labels import Labels, Spot, Spotted, texts_in
from attestmem.records.people.namesakes import may_be_theirs
from attestmem.records.people.register import Identity, identities, merged
from attestmem.retention.erasure.extent import touching

FIELDS = ("text", "heading", "key", "ref", "source", "speaker", "thread", "metadata")
"""Those that can name someone."""

_PAGE = 1_000
_SHORTEST_SUBJECT = 3
_MOST_REMEMBERED = 1_000
_CLOSEST_FIRST: tuple[Spotted, ...] = ("identifier", "name", "part_of_name")
_VERSIONS = select(versions.c.position, records.c.id, records.c.subject).join(
    records, records.c.created == versions.c.created
)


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


class _Hit(NamedTuple):
    """`label` is a place among the person's names and identifiers."""

    closeness: int
    record: str
    label: int
    field: str


class _Progress(NamedTuple):
    position: int = -1
    hits: tuple[_Hit, ...] = ()


_REMEMBERED: WeakKeyDictionary[Ledger, dict[int, _Progress]] = WeakKeyDictionary()


class _Search:
    """Without `recogniser`, any part of a name counts."""

    def __init__(self, subjects: Sequence[str], called: Identity, recogniser: Recogniser | None) -> None:
        self.subjects, self.labels, self._recogniser = (
            subjects,
            (*called.identifiers, *called.names),
            recogniser,
        )
        self.key, self._spotter = hash((*subjects, *self.labels)), Labels(called)
        pieces = [word.plain for name in called.names for word in spelling.words(name)]
        pieces += [spelling.compact(each)[-spelling.PHONE_DIGITS :] for each in called.identifiers]
        self.traces = set(map(spelling.stem, pieces))

    def _spots(self, text: str) -> Iterator[Spot]:
        parts, recogniser = spelling.words(text), self._recogniser
        names_found = cache(lambda: recogniser.find_names([text])[0] if recogniser else [])
        for first in range(len(parts)):
            if (spot := self._spotter.at(text, parts, first)) and (
                spot.why != "part_of_name"
                or not recogniser
                or may_be_theirs(text, parts, first, spot, names_found)
            ):
                yield spot

    def closest(self, record: str, texts: Sequence[tuple[str, str]]) -> _Hit | None:
        found = (
            _Hit(_CLOSEST_FIRST.index(spot.why), record, self.labels.index(spot.label), field)
            for field, text in texts
            for spot in self._spots(text)
        )
        return min(found, key=lambda hit: hit.closeness, default=None)


def _texts(version: Content) -> list[tuple[str, str]]:
    return [(field, text) for field in FIELDS for text in texts_in(getattr(version, field))]


def _hits(reading: Reading, searches: Sequence[_Search], most: int) -> list[list[_Hit]]:
    """One pass over the versions serves all the searches. It stops after `most` that it had not read."""
    remembered = _REMEMBERED.setdefault(reading.ledger, {})
    before = [remembered.get(search.key, _Progress()) for search in searches]
    hits, after = [list(each.hits) for each in before], min((each.position for each in before), default=END)
    wanted = _VERSIONS.order_by(versions.c.position).limit(_PAGE)
    while most > 0 and (page := reading.connection.execute(wanted.where(versions.c.position > after)).all()):
        written = content.contents(reading, [row.position for row in page])
        for row in page:
            texts = _texts(written[row.position]) if row.position in written else []
            # Most texts have no trace of the person, and this is far quicker than going through their words.
            letters = spelling.compact(" ".join(text for _, text in texts))
            letters += f" {spelling.stem(letters)}"
            for search, done, found in zip(searches, before, hits, strict=True):
                is_new = row.position > done.position and row.subject not in search.subjects
                if is_new and any(trace in letters for trace in search.traces):
                    found.extend(filter(None, [search.closest(row.id, texts)]))
        after, most = page[-1].position, most - len(page)
    if len(remembered) > _MOST_REMEMBERED:
        remembered.clear()
    for search, done, found in zip(searches, before, hits, strict=True):
        remembered[search.key] = _Progress(max(after, done.position), tuple(found))
    return hits


def _pages(reading: Reading) -> Iterator[list[RecordRow]]:
    after, page = -1, select(records).order_by(records.c.created).limit(_PAGE)
    while rows := list(
        map(RecordRow._make, reading.connection.execute(page.where(records.c.created > after)))
    ):
        yield rows
        after = rows[-1].created


def proposed(reading: Reading, sight: Sight, subjects: Sequence[str], ids: Sequence[str]) -> set[str]:
    """Those of the records that are open to review, whether or not they have had one. It runs no model."""
    decided = select(reviews.c.record).where(reviews.c.subject.in_(subjects), reviews.c.record.in_(ids))
    earlier, own, whole = set(reading.connection.scalars(decided)), set(subjects), sight.widened()
    rows = [
        row
        for row in by_ids(reading.connection, ids).values()
        if row.subject not in own and (row.id in earlier or own.isdisjoint(row.mentions.split()))
    ]
    opened = [row.id for row in rows if row.erasure is None and whole.sees(row)]
    placed = reading.connection.execute(_VERSIONS.where(records.c.id.in_(opened))).all()
    written = content.contents(reading, [row.position for row in placed])
    search = _Search(subjects, _goes_by(reading, subjects), None)
    return {
        row.id
        for row in placed
        if row.position in written and search.closest(row.id, _texts(written[row.position]))
    }


def _open(reading: Reading, sight: Sight, search: _Search, hits: Sequence[_Hit]) -> list[Mention]:
    subjects, whole = search.subjects, sight.widened()
    decided = select(reviews.c.record, reviews.c.version).where(reviews.c.subject.in_(subjects))
    dismissed = set(map(tuple, reading.connection.execute(decided)))
    reached = {row.id for row in touching(reading, subjects)} if hits else set()
    rows = by_ids(reading.connection, list({hit.record for hit in hits} - reached))
    found: dict[str, Mention] = {}
    for hit in sorted(
        (h for h in hits if h.record in rows), key=lambda h: (h.closeness, rows[h.record].created)
    ):
        row, why = rows[hit.record], _CLOSEST_FIRST[hit.closeness]
        if row.erasure is None and (row.id, row.version) not in dismissed and whole.sees(row):
            mention = Mention(record=row.id, why=why, matched=search.labels[hit.label], field=hit.field)
            found.setdefault(row.id, mention)
    return list(found.values())


def unreviewed(
    reading: Reading, recogniser: Recogniser, sight: Sight, subjects: Sequence[str], stranger: str = ""
) -> list[Mention]:
    """The closest first. A dismissed record comes back once it is corrected.

    `stranger` is the name to look for if the store has no subject for the person.
    """
    search = _Search(subjects, _goes_by(reading, subjects, stranger), recogniser)
    return _open(reading, sight, search, *_hits(reading, [search], END)) if search.labels else []


def count_unreviewed(
    reading: Reading, recogniser: Recogniser, sight: Sight, people: Sequence[Sequence[str]], most: int
) -> list[int]:
    """For each person, as far as the search gets by reading `most` versions more."""
    searches = [_Search(subjects, _goes_by(reading, subjects), recogniser) for subjects in people]
    found = zip(searches, _hits(reading, searches, most), strict=True)
    return [len(_open(reading, sight, search, hits)) for search, hits in found]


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
