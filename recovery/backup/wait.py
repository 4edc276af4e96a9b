"""What an officer is told while retention waits for the data that a restore lost."""

from datetime import datetime

from attestmem.ledger.clock import from_micros
from attestmem.ledger.frozen import Frozen
from attestmem.projections import restores
from attestmem.projections.session import Reading
from attestmem.retention import sweep


class RestoreWait(Frozen):
    """A restore after which retention destroys nothing, until an officer says that the lost data is back."""

    restored_at: datetime
    records_due: int
    """Hidden from agents meanwhile. The first sweep after the wait destroys them."""
    holds_lost: int
    """As the restore reported it, and likewise `restrictions_lost`."""
    restrictions_lost: int


def wait_of(reading: Reading) -> RestoreWait | None:
    if (restored := restores.unconfirmed(reading)) is None:
        return None
    return RestoreWait(
        restored_at=from_micros(restored.time),
        records_due=sweep.preview(reading).awaiting_restore,
        holds_lost=restored.event.holds_lost,
        restrictions_lost=restored.event.restrictions_lost,
    )


def lost_notice(holds: int, restrictions: int) -> str:
    if not (holds or restrictions):
        return ""
    return (
        f"Holds on lost records or names: {holds:,}. Restrictions and objections on them: {restrictions:,}. "
        "They reach a record that comes back with its ref, or from the same file. Place these again on any "
        "other."
    )


def notice_of(wait: RestoreWait) -> str:
    return (
        f"Retention has destroyed nothing since the restore of {wait.restored_at:%Y-%m-%d}. Records that are "
        f"due, and hidden meanwhile: {wait.records_due:,}. Bring back the lost data, then run "
        f"`attestmem confirm-restore`. {lost_notice(wait.holds_lost, wait.restrictions_lost)}"
    ).rstrip()
