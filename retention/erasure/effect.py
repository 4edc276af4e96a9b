"""What an act does, in the one form in which its preview and its result give it."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from pydantic_core import to_json

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.projections.tables.record_tables import RecordRow


class Effect(Frozen, defer_build=True):
    """The ids of the records that an act reaches, oldest first. A dry run gives the same as the act would.

    Pass `digest` to the act as `expect`, and it does nothing unless it would still do exactly this.
    """

    erased: tuple[str, ...] = ()
    """Destroyed by the act itself."""
    held: tuple[str, ...] = ()
    """Withdrawn by the act, and erased once nothing keeps them. An erasure lists earlier ones too."""
    expiring: tuple[str, ...] = ()
    """Destroyed by the next sweep, which would not have taken them without the act."""
    awaiting_review: tuple[str, ...] = ()
    """Left as they are until an officer approves their destruction."""
    reinstated: tuple[str, ...] = ()
    """No longer waiting for an erasure."""
    audit_days: int = 0
    """The days of audit facts that go: by a sweep itself, or in the next one because of any other act."""
    queries: int = 0
    """Likewise the kept queries and the tombstones. They age by the second, so the digest leaves them out."""
    tombstones: int = 0
    digest: str = ""

    @property
    def destroys(self) -> bool:
        return bool(self.erased or self.expiring or self.audit_days or self.queries or self.tombstones)


def effect_of(
    terms: object,
    *,
    audit: Sequence[int] = (),
    queries: int = 0,
    tombstones: int = 0,
    **rows: Iterable[RecordRow],
) -> Effect:
    """`terms` say which act it is, and `audit` has the keys of the days that go. The digest covers both."""
    listed = {name: sorted(each) for name, each in rows.items()}
    versions = {name: [(row.id, row.version) for row in each] for name, each in sorted(listed.items())}
    return Effect(
        **{name: tuple(row.id for row in each) for name, each in listed.items()},
        audit_days=len(audit),
        queries=queries,
        tombstones=tombstones,
        digest=sha256(to_json([terms, versions, audit])).hexdigest()[:32],
    )


def require_expected(effect: Effect, expect: str | None) -> None:
    if expect not in (None, effect.digest):
        raise InvalidInput(
            "what this would affect has changed since the preview, so nothing was done. Check it again"
        )
