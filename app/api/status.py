"""The call of `Memory` that says what a store is, and whether recall needs its owner's attention."""

from sqlalchemy import func, select

from attestmem.api.operation import OVERSEERS, Group, operation
from attestmem.inputs.languages import language_notice
from attestmem.ledger.envelope import FORMAT
from attestmem.ledger.errors import ModelMismatch
from attestmem.ledger.frozen import Frozen
from attestmem.models.embedding import require_same_embedder
from attestmem.projections import content
from attestmem.projections.tables.record_tables import records
from attestmem.recall.calibration.parameters import PROFILES, Languages, Profile
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recovery.backup.wait import RestoreWait, notice_of, wait_of

_SAMPLE = 200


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


class StatusCalls(Group):
    @operation("status", OVERSEERS, repeatable=True)
    def status(self) -> Status:
        """The store's size, languages and calibration, with notices of what its owner should do.

        It gives no text and no name, and runs no model.
        """
        config, models = self._runtime.config, self._runtime.models
        live = records.c.erasure.is_(None)
        notices: list[str | None] = []
        in_force = {}
        if self._store.anchor_error and not self._store.advance_anchor():
            notices.append(
                "The anchor is behind the ledger, so a restore could undo the latest changes: "
                f"{self._store.anchor_error}."
            )
        with self._store.reading() as reading:
            wait = wait_of(reading)
            notices.append(notice_of(wait) if wait else None)
            connection = reading.connection
            counts = select(func.count(), func.count(records.c.subject.distinct())).where(live)
            stored, subjects = connection.execute(counts).one()
            if config.languages == "english":
                newest = select(records.c.position).where(live).order_by(records.c.created.desc())
                sample = content.contents(reading, connection.scalars(newest.limit(_SAMPLE)).all())
                notices.append(language_notice(each.text for each in sample.values()))
            for profile in PROFILES:
                try:
                    require_same_embedder(reading, models)
                    in_force[profile] = calibration_in_force(reading, models, profile)
                    notices.append(in_force[profile].notice)
                except ModelMismatch as error:
                    notices.append(str(error) if profile == config.profile else None)
            events = reading.ledger.size(connection)
        own = in_force.get(config.profile)
        return Status(
            format=FORMAT,
            languages=config.languages,
            records=stored,
            subjects=subjects,
            events=events,
            profile=config.profile,
            calibration_version=own.version if own else None,
            threshold=own.calibration.threshold if own else None,
            notices=tuple(filter(None, notices)),
            restore_wait=wait,
        )
