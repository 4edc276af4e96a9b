"""An officer's reading of records under an open request, and decisions on those that may name the person."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.people import MentionReviewed
from attestmem.ledger.events.reads import ReadKind
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import chunks
from attestmem.models.recogniser import Recogniser
from attestmem.privacy import mentions, rectification
from attestmem.privacy.mentions import Mention
from attestmem.privacy.requests import unanswered
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import reviews
from attestmem.projections.tables.records import by_ids
from attestmem.records.people import matches
from attestmem.records.people.register import log_shown
from attestmem.records.receipts import log_read
from attestmem.retention.erasure.extent import own_rows, touching


class MentionToReview(Mention):
    """A mention, with the text by which an officer decides on it."""

    text: str
    history: tuple[Record, ...]
    """Every version of the record, oldest first. `text` is that of the last."""


class Review(Frozen, defer_build=True):
    """The records of a request's person, and the mentions that are left to decide."""

    request: str
    records: tuple[Record, ...]
    """The current versions of the records that are about the person, mention them, or derive from those."""
    earlier_versions: tuple[Record, ...]
    mentions: tuple[MentionToReview, ...]
    confirmed: tuple[str, ...] = ()
    """The ids of those among `records` that an officer confirmed, which `dismiss` takes back."""
    dismissed: tuple[Record, ...] = ()
    """Those that an officer dismissed, which `confirm` takes back."""
    correctable: tuple[str, ...] = ()
    """The ids of those among `records` that an officer may correct under this request."""


def officer(reading: Reading, principal: str) -> Sight:
    sight = sight_of(reading, principal)
    sight.require("privacy_officer")
    return sight


def person_of(reading: Reading, request: str) -> list[str]:
    """The subjects of an unanswered request. There are none once the person is erased."""
    subject = unanswered(reading, request).subject
    return person(reading, subject) if names.reveal(reading, subject) else []


def still_open(reading: Reading, sight: Sight, ids: Sequence[str]) -> set[str]:
    """Those that a request opens. What waits for a held erasure is for the owner's eyes alone."""
    rows = Lineage(reading, sight.widened()).rows(ids).values()
    return {row.id for row in rows if sight.is_owner or row.erasure is None}


def log_given(
    writing: Writing, sight: Sight, operation: ReadKind, request: str, given: Sequence[Record]
) -> None:
    """The request is the officer's authority to read, so the entry names no grant."""
    subject = unanswered(writing, request).subject
    for chunk in chunks(given):
        log_read(writing, replace(sight, grants={}), operation, chunk, subject=subject)


def search(store: Store, recogniser: Recogniser, principal: str, subject: str) -> list[Mention]:
    with store.reading() as reading:
        sight, known = officer(reading, principal), names.find(reading, "subject", subject)
        subjects = person(reading, known.handle) if known else []
        found = mentions.unreviewed(reading, recogniser, sight, subjects, stranger=subject)
        ids = {each.record for each in found}
        found += [each for each in mentions.left_unreviewed(reading, subject) if each.record not in ids]
    log_shown(store, principal, "privacy.search", subjects)
    return found


class LeftOut(NamedTuple):
    """What may be the person's, and lies outside their request: mentions by id, and a count of subjects."""

    unreviewed: list[str]
    unlinked: int


def left_out(reading: Reading, recogniser: Recogniser, sight: Sight, subjects: Sequence[str]) -> LeftOut:
    found = mentions.unreviewed(reading, recogniser, sight, subjects)
    alike = matches.alike(reading, subjects[0]) if subjects else []
    stored = (handles for handles, match in alike if match.why == "subject" and own_rows(reading, handles))
    return LeftOut([each.record for each in found], len(list(stored)))


def review(store: Store, recogniser: Recogniser, principal: str, request: str) -> Review:
    with store.reading() as reading:
        sight, subjects = officer(reading, principal), person_of(reading, request)
        found, theirs = mentions.unreviewed(reading, recogniser, sight, subjects), touching(reading, subjects)
        ids = [*(row.id for row in theirs), *(each.record for each in found)]
        decided = set(
            reading.connection.scalars(select(reviews.c.record).where(reviews.c.subject.in_(subjects)))
        )
        ids += (dismissed := sorted(decided.difference(ids)))
        correctable = rectification.correctable(reading, unanswered(reading, request), theirs)
        lineage = Lineage(reading, sight.widened())
        written = lineage.records(sorted(lineage.rows(ids).values()), slice(None))
    with store.writing() as writing:
        sight = acting(writing, principal)
        opened = still_open(writing, sight, ids)
        given = [each for each in written if each.id in opened]
        log_given(writing, sight, "review", request, given)
    histories: dict[str, list[Record]] = {}
    for version in given:
        histories.setdefault(version.id, []).append(version)
    own = [histories[row.id] for row in theirs if row.id in histories]
    return Review(
        request=request,
        records=tuple(history[-1] for history in own),
        earlier_versions=tuple(version for history in own for version in history[:-1]),
        mentions=tuple(
            MentionToReview(**dict(each), text=history[-1].text, history=tuple(history))
            for each in found
            if (history := histories.get(each.record))
        ),
        confirmed=tuple(history[-1].id for history in own if history[-1].id in decided),
        correctable=tuple(correctable),
        dismissed=tuple(histories[id][-1] for id in dismissed if id in histories),
    )


def decide(writing: Writing, sight: Sight, request: str, ids: Sequence[str], *, confirmed: bool) -> None:
    """A confirmed record counts from now on as if it listed the person in `mentions`."""
    subjects = person_of(writing, request)
    if set(ids) - mentions.proposed(writing, sight, subjects, ids):
        raise InvalidInput("an id is not that of a record that seems to name this request's person")
    for record in by_ids(writing.connection, ids):
        # An earlier decision may stand under another of the person's subjects.
        earlier = select(reviews.c.subject).where(reviews.c.record == record, reviews.c.subject.in_(subjects))
        for subject in writing.connection.scalars(earlier).all() or subjects[:1]:
            writing.append(
                MentionReviewed(
                    request=request, subject=subject, record=record, confirmed=confirmed, by=sight.principal
                )
            )
