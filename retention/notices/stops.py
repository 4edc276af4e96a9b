"""The notices of objections and restrictions: the difference between those before an act and after it.

So a link and an unlink are announced as a new objection and a lifted one are. A consumer *uses* a record
under each ordinary grant that it has to read it and, if it was given it or wrote it, under each that it ever
had, or else under none. It is told:

- Of an exclusion that newly reaches the person or a record, if that bars one of its uses. It hears of the
  records that it could read until then, or has. It hears a purpose only if one of its own grants has it.
- That one is lifted, if it had a notice of any about the subject, and a use that this one barred is now open.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from attestmem.access.exclusions import Exclusion, purpose_tag
from attestmem.access.limits import Limits
from attestmem.access.sight import limits
from attestmem.ledger.events.notices import NoticeKind
from attestmem.ledger.log import END
from attestmem.projections.session import Writing
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.retention.notices.audience import Acquaintance
from attestmem.retention.notices.consumers import registered
from attestmem.retention.notices.issue import Message, tell


def _uses(known: Acquaintance, row: RecordRow) -> list[str | None]:
    """The ids of the grants."""
    has_it = row.id in known.records
    held = (each for each in known.ever if each.scope in (None, row.scope)) if has_it else known.reading(row)
    return [each.id for each in held if not each.emergency] or [None] * has_it


@dataclass(frozen=True)
class _Difference:
    """`closed` has the exclusions that `open` lacks. For a lifting, `open` is the later state."""

    writing: Writing
    open: Limits
    closed: Limits
    lifting: bool

    def _rows(self, known: Acquaintance, theirs: Sequence[RecordRow]) -> dict[Exclusion, list[RecordRow]]:
        found: dict[Exclusion, list[RecordRow]] = {}
        for row in theirs:
            has_it, differing = row.id in known.records, set[Exclusion]()
            if not has_it and (row.erasure or self.open.quarantined.first_free.get(row.created) == END):
                continue
            for grant in _uses(known, row):
                still = self.open.barring(row, grant)
                if not still or (has_it and not self.lifting):
                    differing |= self.closed.barring(row, grant) - still
            for each in differing:
                found.setdefault(each, []).append(row)
        return found

    def _whole(self, known: Acquaintance, stop: Exclusion, rows: Sequence[RecordRow]) -> bool:
        if not (stop.everything or stop.scope or stop.purpose):
            return False
        purpose_of, others = self.closed.exclusions.purpose_of, self.open.exclusions_of(known.subject)
        uses = [
            (each.scope or stop.scope, purpose_of(each.id)) for each in known.grants if not each.emergency
        ]
        barred = [use for use in uses or [(None, None)] if stop.bars(*use)]
        if self.lifting:
            barred = [use for use in barred if not any(each.bars(*use) for each in others)]
        return bool(rows) or (bool(barred) and known.knows(self.open))

    def _purpose(self, known: Acquaintance, stop: Exclusion) -> str | None:
        """As the consumer's own grant words it."""
        writing = self.writing
        worded = (writing.ledger.text(writing.connection, each.began) for each in known.ever if stop.purpose)
        return next((text for text in worded if text and purpose_tag(writing, text) == stop.purpose), None)

    def messages(self, known: Acquaintance, theirs: Sequence[RecordRow]) -> Iterator[Message]:
        if self.lifting and known.told.isdisjoint(("objection", "restriction")):
            return
        by_stop = self._rows(known, theirs)
        personal = set(self.closed.exclusions_of(known.subject)) - set(self.open.exclusions_of(known.subject))
        for stop in sorted({*by_stop, *personal}, key=lambda each: each.began):
            rows = by_stop.get(stop, [])
            whole = stop in personal and self._whole(known, stop, rows)
            kind: NoticeKind = "lifted" if self.lifting else "objection" if stop.objection else "restriction"
            # A scope's name may say more than the consumer knows.
            knows_scope = any(each.scope in (None, stop.scope) for each in known.grants)
            scope = stop.scope if knows_scope or any(row.scope == stop.scope for row in rows) else None
            purpose = self._purpose(known, stop)
            # With neither, a whole notice would say that every use is stopped.
            yield Message(
                kind, stop.id, rows, whole and bool(stop.everything or scope or purpose), scope, purpose
            )


def announce_stops(writing: Writing, since: int, subjects: Sequence[str]) -> None:
    """For the events from the position `since` on, which concerned the persons of these subjects."""
    if not registered(writing):
        return
    before, after = limits(writing, since), limits(writing)
    people = list(dict.fromkeys(each for subject in subjects for each in after.graph.person(subject)))
    rows = after.graph.with_derived(after.graph.about(people))
    for difference in (_Difference(writing, before, after, False), _Difference(writing, after, before, True)):
        tell(writing, rows, people, difference.messages)
