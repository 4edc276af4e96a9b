"""The true cause of each abstention, worked out off the response path, as of the read's own log position."""

import logging
import threading
from dataclasses import dataclass, replace

from sqlalchemy import select

from attestmem.access.exclusions import Exclusions
from attestmem.access.selection import select_visible, unreadable
from attestmem.access.sight import Sight, sight_at
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import AttestmemError
from attestmem.ledger.events.base import PPM
from attestmem.ledger.events.erasure import RecordsWithdrawn
from attestmem.ledger.events.reads import Basis, Cause, CauseAttributed, RecallAnswered, RecordsRead
from attestmem.ledger.log import Entry
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections import retirement, tombstones
from attestmem.projections.index.protocol import Moved
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables.reads import unattributed
from attestmem.projections.tables.records import by_id
from attestmem.recall.calibration.parameters import SIGNAL_SET
from attestmem.recall.calibration.profiles import calibration_in_force, calibration_numbered
from attestmem.recall.question import FailedQuestion, Question
from attestmem.recall.recall import search

logger = logging.getLogger(__name__)

_BATCH = 64
_Read = Entry[RecallAnswered] | Entry[RecordsRead]


@dataclass(frozen=True, slots=True)
class _Case:
    reading: Reading
    read: _Read
    request: FailedQuestion
    sight: Sight

    @property
    def subjects(self) -> list[str] | None:
        """The handles of those asked about who were known. None if the request named nobody."""
        event = self.read.event
        several = event.subjects if isinstance(event, RecallAnswered) else ()
        return list(several or filter(None, [event.subject])) or ([] if self.request.subjects else None)

    def size(self, sight: Sight) -> int:
        subjects = [None] if self.subjects is None else self.subjects
        return sum(select_visible(self.reading, sight, subject).size for subject in subjects)

    def marked(self, *addresses: tombstones.Address) -> bool:
        return tombstones.stands(self.reading, addresses, at=self.read.time)


class Attributor:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models
        self._lock = threading.Lock()

    def drain(self, *, force: bool = False) -> int:
        """Attribute every read logged so far. With `force`, a model that fails does not hold this up."""
        with self._store.reading() as reading:
            end = reading.ledger.size(reading.connection)
        done = 0
        while count := self._batch(end, force):
            done += count
        return done

    def _batch(self, end: int, force: bool) -> int:
        waiting = select(unattributed.c.position).where(unattributed.c.position < end)
        with self._lock:
            with self._store.reading() as reading:
                positions = reading.connection.scalars(waiting.order_by("position").limit(_BATCH)).all()
                requests = reading.ledger.parts(reading.connection, "request", positions)
                causes = [self._attribute(reading, at, requests.get(at), force) for at in positions]
            if not causes:
                return 0
            with self._store.writing() as writing:
                # Another process may have been first.
                theirs = select(unattributed).where(unattributed.c.position.in_(positions))
                slots: dict[int, int] = {row.position: row.slot for row in writing.connection.execute(theirs)}
                for cause in causes:
                    if cause.read in slots:
                        writing.append(cause)
                writing.transaction.drop_part("request", list(slots))
                in_use = select(unattributed.c.slot).where(unattributed.c.slot.in_(slots.values()))
                if spent := sorted(set(slots.values()).difference(writing.connection.scalars(in_use))):
                    retirement.retire(writing, "causes_attributed", spent)
            self._store.ledger.vault.destroy(spent)
        return len(causes)

    def _attribute(
        self, reading: Reading, position: int, sealed: bytes | None, force: bool
    ) -> CauseAttributed:
        read = reading.ledger.entry(reading.connection, position)
        if read is None:  # Its facts expired meanwhile, and it left the queue with them.
            return CauseAttributed(
                read=position, cause="nothing_stored", basis="request_lost", possibly_erased=False
            )
        sight = sight_at(reading, read.event.by, position, read.time)
        if sealed is None:
            return _without_request(reading, read, sight)
        case = _Case(reading, read, FailedQuestion.model_validate_json(sealed), sight)
        lost_some = _lost_some(case)
        cause: Cause
        basis: Basis | None
        if basis := self._hidden(case, sight.widened(), force):
            cause = "not_permitted"
            if basis != "hidden_records_unjudged" and self._excluded(case, force):
                basis = "objection_or_restriction"
        elif basis := _erased(case, lost_some):
            cause = "was_erased"
        elif case.request.saw_records:
            cause, basis = "below_threshold", "low_trust" if case.request.low_trust else "low_answerability"
        else:
            cause, basis = "nothing_stored", "no_visible_record"
        possibly = lost_some and cause != "was_erased"
        return CauseAttributed(read=position, cause=cause, basis=basis, possibly_erased=possibly)

    def _excluded(self, case: _Case, force: bool) -> bool:
        """Whether the caller's own grants would have done, but for an objection or a restriction of part."""
        limits = case.sight.limits
        if not limits.exclusions.by_subject:
            return False
        unbarred = replace(case.sight, limits=replace(limits, exclusions=Exclusions()))
        return self._hidden(case, unbarred, force) in ("hidden_record_answers", "hidden_record_named")

    def _hidden(self, case: _Case, wider: Sight, force: bool) -> Basis | None:
        """Whether the wider sight would have returned a record that the caller could not see."""
        reading, sight, request, event = case.reading, case.sight, case.request, case.read.event
        if sight.is_owner or case.subjects == []:
            return None
        if request.record is not None:
            row = by_id(reading.connection, request.record)
            return "hidden_record_named" if row and wider.sees(row) else None
        if case.size(sight) == case.size(wider):
            return None
        if not isinstance(event, RecallAnswered):
            return "hidden_record_named"
        try:
            return "hidden_record_answers" if self._answers(case, wider, event) else None
        except Exception as error:
            if not force:
                raise
            # Only our own messages are known to quote no text.
            cause = error if isinstance(error, AttestmemError) else type(error).__name__
            logger.warning("Hidden records could not be judged: %s", cause)
            return "hidden_records_unjudged"

    def _answers(self, case: _Case, wider: Sight, event: RecallAnswered) -> bool:
        reading = case.reading
        require_same_embedder(reading, self._models)
        calibration = calibration_in_force(reading, self._models, event.profile).calibration  # type: ignore[arg-type]
        if (
            event.calibration
            and (then := calibration_numbered(reading, event.calibration)).signal_set == SIGNAL_SET
        ):
            calibration = then
        calibration = calibration.model_copy(update={"threshold": event.threshold / PPM})
        question = Question(
            case.request.query or "",
            case.request.subjects,
            case.request.asker,
            case.request.bounds,
            as_of=None if event.as_of is None else from_micros(event.as_of),
            min_trust=event.min_trust / PPM,
            conversation=case.request.conversation,
        )
        while True:
            try:
                verdict, _ = search(
                    self._store,
                    reading,
                    self._models,
                    wider,
                    case.subjects,
                    question,
                    calibration,
                )
            except Moved:
                continue
            return not all(map(case.sight.sees, verdict.decisive))


def _without_request(reading: Reading, read: _Read, sight: Sight) -> CauseAttributed:
    """What the event's own facts suggest, where a restore came without the key to what was asked."""
    event = read.event
    cause: Cause = "nothing_stored"
    # With no handle, the request named an unknown subject or none. Only a score shows that it named none.
    if event.subject is not None or (isinstance(event, RecallAnswered) and event.answerability):
        visible, existing = (
            select_visible(reading, each, event.subject).size for each in (sight, sight.widened())
        )
        if existing > visible:
            cause = "not_permitted"
        elif isinstance(event, RecallAnswered) and (visible or event.answerability):
            cause = "below_threshold"
    erased = reading.ledger.latest(reading.connection, RecordsWithdrawn, read.position) is not None
    return CauseAttributed(read=read.position, cause=cause, basis="request_lost", possibly_erased=erased)


def _lost_some(case: _Case) -> bool:
    """Whether a subject that the request names has lost records, by erasure or by expiry."""
    if case.subjects is None:
        return case.marked(
            *(("some of spoken", each) for each in tombstones.phrases(case.request.query or ""))
        )
    expired = any(unreadable(case.reading, case.sight.widened(), handle) for handle in case.subjects)
    return expired or case.marked(*(("some of", subject) for subject in case.request.subjects))


def _erased(case: _Case, lost_some: bool) -> Basis | None:
    """Erased content cannot be recognised, so this goes by the addresses that the request names."""
    request = case.request
    if request.record is not None:
        row = by_id(case.reading.connection, request.record)
        gone = row is not None and row.created < case.read.position
        return "record_tombstone" if gone or case.marked(("record", request.record)) else None
    phrases = tombstones.phrases(request.query or "")
    if case.marked(*(("subject", subject) for subject in request.subjects)):
        return "subject_tombstone"
    if case.marked(*(("key", subject, phrase) for subject in request.subjects for phrase in phrases)):
        return "key_tombstone"
    if lost_some and case.subjects and not case.size(case.sight.widened()):
        return "all_records_erased"
    words = ((kind, phrase) for kind in ("spoken subject", "record") for phrase in phrases)
    return "query_word_tombstone" if case.marked(*words) else None
