"""The minimum keep time, which binds retention but not an erasure that someone asks for."""

from attestmem.ledger.clock import SECOND
from attestmem.projections import settings
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.session import Reading


def must_keep(reading: Reading, row: RecordRow) -> bool:
    policy = settings.policy(reading)
    least = policy.scope_min_keep.get(row.scope, policy.min_keep)
    return least > 0 and reading.now < row.created_at + least * SECOND
