"""The settings in force, read from the latest event of each kind."""

from attestmem.ledger.events.settings import CalibrationSet, EmbedderSet, RetentionPolicySet
from attestmem.ledger.log import END
from attestmem.projections.session import Reading

DEFAULT_POLICY = RetentionPolicySet(by="", version=0)


def policy(reading: Reading, at: int = END) -> RetentionPolicySet:
    def load() -> RetentionPolicySet:
        entry = reading.ledger.latest(reading.connection, RetentionPolicySet, at)
        return entry.event if entry else DEFAULT_POLICY

    return reading.cached("policy", load) if at == END else load()


def embedder(reading: Reading) -> EmbedderSet | None:
    """None until the first write."""
    entry = reading.cached("embedder", lambda: reading.ledger.latest(reading.connection, EmbedderSet))
    return entry.event if entry else None


def calibrations(reading: Reading) -> list[CalibrationSet]:
    """Every calibration made on this store, oldest first. Version n is the nth."""
    found = reading.ledger.entries(reading.connection, types=[CalibrationSet])
    return reading.cached("calibrations", lambda: [entry.event for entry in found])
