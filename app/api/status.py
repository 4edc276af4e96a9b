"""The call of `Memory` that says what a store is, and what in it needs attention."""

from contextlib import suppress

from sqlalchemy import func, select

from attestmem.api.operation import OVERSEERS, Group, operation
from attestmem.ledger.envelope import FORMAT
from attestmem.ledger.errors import ModelMismatch, ServiceUnavailable
from attestmem.ledger.frozen import Frozen
from attestmem.models.embedding import require_same_embedder
from attestmem.projections.tables.record_tables import records
from attestmem.recall.calibration.parameters import Languages, Profile
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recovery.backup.wait import RestoreWait, wait_of
from attestmem.runtime.attention import Attention

_NOTICES = ("anchor", "restore", "languages", "calibration")


class Status(Frozen):
    """Calibration 0 is the shipped one, and None means that none fits. Each notice says what to run."""

    format: int
    languages: Languages
    records: int
    subjects: int
    events: int
    profile: Profile
    calibration_version: int | None
    threshold: float | None
    notices: tuple[str, ...]
    restore_wait: RestoreWait | None = None
    """Set from a restore until `maintenance.confirm_restore`, while retention destroys nothing."""
    attention: tuple[Attention, ...] = ()
    """What someone must act on, the gravest first, the `notices` included. It is empty when all is well."""


class StatusCalls(Group):
    @operation("status", OVERSEERS, repeatable=True)
    def status(self) -> Status:
        """The store's size, languages and calibration, and what needs attention that the caller may know of.

        It gives no text and no name. It loads the models, to see that they load.
        """
        config, models, own = self._runtime.config, self._runtime.models, None
        attention = self._runtime.attention(self._principal)
        with self._store.reading() as reading:
            counts = select(func.count(), func.count(records.c.subject.distinct()))
            stored, subjects = reading.connection.execute(counts.where(records.c.erasure.is_(None))).one()
            with suppress(ModelMismatch, ServiceUnavailable):  # Either is among what needs attention.
                require_same_embedder(reading, models)
                own = calibration_in_force(reading, models, config.profile)
            wait, events = wait_of(reading), reading.ledger.size(reading.connection)
        return Status(
            format=FORMAT,
            languages=config.languages,
            records=stored,
            subjects=subjects,
            events=events,
            profile=config.profile,
            calibration_version=own.version if own else None,
            threshold=own.calibration.threshold if own else None,
            notices=tuple(each.sentence for each in attention if each.kind in _NOTICES),
            attention=tuple(attention),
            restore_wait=wait,
        )
