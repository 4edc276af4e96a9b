"""The wait after a restore.

Records that a restore lost may be what kept older ones from falling due. So from a restore until an officer
confirms that the data is back, retention destroys nothing. What is due meanwhile is hidden as at any time.
"""

from attestmem.ledger.events.log import LogRestored, RestoreConfirmed
from attestmem.ledger.log import END, Entry
from attestmem.projections.session import Reading


def unconfirmed(reading: Reading, at: int = END) -> Entry[LogRestored] | None:
    """The restore for whose lost data retention waits, just before the position `at`."""

    def load() -> Entry[LogRestored] | None:
        restored = reading.ledger.latest(reading.connection, LogRestored, at)
        if restored is None or not restored.event.awaits_data:
            return None
        confirmed = reading.ledger.latest(reading.connection, RestoreConfirmed, at)
        return None if confirmed and confirmed.position > restored.position else restored

    return reading.cached("unconfirmed restore", load) if at == END else load()
