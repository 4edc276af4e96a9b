"""What is to become of each write in a batch: refused, known already, erased, or new."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from attestmem.access.lineage import Lineage
from attestmem.access.sight import Sight
from attestmem.inputs.arguments import RETRY_KEY, Draft
from attestmem.ledger.errors import Denied, Erased, ErasureHeld, InvalidInput, NotFound
from attestmem.ledger.frozen import Frozen
from attestmem.projections import tombstones
from attestmem.projections.calls.confinement import subject_key
from attestmem.projections.content import Sealed
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.records import repeats


@dataclass(frozen=True, slots=True)
class Write:
    """`number` is the row that an error names. `origin` is a file's row, which stands in for a `ref`."""

    draft: Draft
    number: int | None = None
    origin: str | None = None
    former: "Write | None" = None
    """An older reading of the same row, under which it may have been imported."""


class ImportCounts(Frozen):
    written: int
    existing: int
    erased: int


@dataclass(frozen=True, slots=True)
class WritePlan:
    """What becomes of each write, by its place in the batch."""

    new: list[int]
    existing: dict[int, RecordRow]
    twins: dict[int, int]
    erased: int

    def counts(self) -> ImportCounts:
        repeated = len(self.existing) + len(self.twins)
        return ImportCounts(written=len(self.new), existing=repeated, erased=self.erased)


def sealed(write: Write, principal: str) -> Sealed:
    draft, fields = write.draft, dict(vars(write.draft))
    retry: tuple[str, ...] = ()
    if draft.idempotency_key is not None:
        retry = ("key", principal, draft.idempotency_key)
        if draft.idempotency_key.startswith(RETRY_KEY):
            fields["idempotency_key"] = None
    elif write.origin is not None and draft.ref is None:
        retry = ("import", write.origin)
    return Sealed(**fields, retry=retry)


@contextmanager
def _naming(write: Write) -> Iterator[None]:
    try:
        yield
    except (Denied, Erased, ErasureHeld, InvalidInput, NotFound) as error:
        if write.number is not None:
            error.args = (f"Row {write.number}: {error}.",)
        raise


def _may_write(reading: Reading, sight: Sight, draft: Draft) -> bool:
    subject = subject_key(reading, draft.subject)
    return sight.has_grant("write", subject, names.handle(reading, "scope", draft.scope))


def require_grants(reading: Reading, sight: Sight, writes: Sequence[Write]) -> None:
    for write in () if sight.is_owner else writes:
        with _naming(write):
            if not _may_write(reading, sight, write.draft):
                raise Denied("this needs a grant to write to the subject and scope")


def _require_replaceable(lineage: Lineage, record: Sealed) -> None:
    """Replacing a record changes what its readers are told, so it takes what correcting that record does."""
    found = lineage.rows(record.replaces)
    if len(found) < len(set(record.replaces)):
        raise NotFound("a record in replaces was not found")
    for row in found.values():
        if not lineage.sight.has_grant("write", row.subject, row.scope):
            raise Denied("this needs a grant to write to the subject and scope of each record in replaces")
        if row.erasure is not None:
            raise ErasureHeld("a record in replaces is kept unchanged under a legal hold")
        if row.subject != names.handle(lineage.reading, "subject", record.subject):
            raise InvalidInput("a record in replaces has another subject")


def _former_write(lineage: Lineage, former: Write | None) -> RecordRow | None:
    """The record that an import made of an older reading of the row. `Erased` if that is gone."""
    reading, sight = lineage.reading, lineage.sight
    while former is not None:
        if _may_write(reading, sight, former.draft):
            record = sealed(former, names.principal_name(reading, sight.principal))
            with suppress(InvalidInput):  # Its ref may hold today's reading.
                if row := repeats.earlier_write(lineage, record):
                    return row
        former = former.former
    return None


def plan_writes(
    reading: Reading, sight: Sight, writes: Sequence[Write], records: Sequence[Sealed], *, skip_erased: bool
) -> WritePlan:
    lineage, erased = Lineage(reading, sight), 0
    new: list[int] = []
    existing: dict[int, RecordRow] = {}
    twins: dict[int, int] = {}
    first_at: dict[tombstones.Address, int] = {}
    for place, (write, record) in enumerate(zip(writes, records, strict=True)):
        with _naming(write):
            addresses = list(tombstones.of_repeats(record))
            if repeated := next((address for address in addresses if address in first_at), None):
                twins[place] = first_at[repeated]
                if not repeats.same(record, records[twins[place]], lineage):
                    raise repeats.conflict(repeated[0])
                continue
            try:
                row = _former_write(lineage, write.former) or repeats.earlier_write(lineage, record)
            except Erased:
                if not skip_erased:
                    raise
                erased += 1
                continue
            if row is not None:
                existing[place] = row
                continue
            if len(lineage.rows(record.derived_from)) < len(set(record.derived_from)):
                raise NotFound("a record in derived_from was not found")
            _require_replaceable(lineage, record)
            new.append(place)
            first_at.update(dict.fromkeys(addresses, place))
    return WritePlan(new, existing, twins, erased)
