"""Whether a record is to be believed, worked out at read time from what the caller can see."""

from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, select

from attestmem.access.lineage import Lineage, Record
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections.tables.record_tables import RecordRow, opinions, records
from attestmem.recall.results import TrustBasis
from attestmem.records.read import within_grants

SUPPORT, CHALLENGE = 0.15, 0.3
# A writer starts with this many sound records to their name, and is judged on their latest ones.
_BENEFIT_OF_DOUBT, _WINDOW = 10, 200

_OPINIONS = Prepared(
    select(opinions).where(among(opinions.c.record, "records")).order_by(opinions.c.position)
)
_CONTRADICTED = Prepared(
    select(records, opinions.c.position)
    .join(opinions, opinions.c.record == records.c.id)
    .where(opinions.c.against == bindparam("writer"), opinions.c.position < bindparam("until"))
)


def value(basis: TrustBasis) -> float:
    return round(min(1.0, max(0.0, basis.stated * basis.writer_record + basis.support - basis.challenge)), 6)


class Trust:
    def __init__(self, lineage: Lineage) -> None:
        self._lineage, self._sight, self._connection = lineage, lineage.sight, lineage.reading.connection
        self._opinions: dict[str, list[AnyRow]] = {}
        self._writers: dict[str, float] = {}

    def load(self, ids: Sequence[str]) -> None:
        if missing := list(set(ids) - self._opinions.keys()):
            self._opinions.update((record, []) for record in missing)
            for opinion in _OPINIONS.rows(self._connection, records=missing):
                if self._sight.sees_version(opinion.position):
                    self._opinions[opinion.record].append(opinion)

    def opinions(self, record: Record) -> list[AnyRow]:
        """What was said of this version, oldest first."""
        self.load([record.id])
        return [each for each in self._opinions[record.id] if each.version == record.version]

    def basis(self, row: RecordRow, record: Record, agreeing: Collection[str]) -> TrustBasis:
        """`agreeing` are the sources that give the same value for the fact. A source's last word counts."""
        stances = dict.fromkeys(agreeing, "support")
        for opinion in self.opinions(record):
            if opinion.stance == "reverify" and stances.get(opinion.source_tag) == "challenge":
                del stances[opinion.source_tag]
            elif opinion.stance in ("support", "challenge"):
                stances[opinion.source_tag] = opinion.stance
        supporters = sum(stance == "support" and tag != row.source_tag for tag, stance in stances.items())
        challengers = sum(stance == "challenge" for stance in stances.values())
        return TrustBasis(
            stated=record.confidence,
            writer_record=self._writer_record(self._lineage.latest_version(row).writer),
            support=round(SUPPORT * supporters, 6),
            challenge=round(CHALLENGE * challengers, 6),
            supporters=supporters,
            challengers=challengers,
        )

    def _writer_record(self, writer: str) -> float:
        """The share of the writer's visible records that no one else has challenged or corrected."""
        if writer not in self._writers:
            found = _CONTRADICTED.tuples(self._connection, writer=writer, until=self._sight.until)
            rows = (RecordRow._make(row) for *row, position in found if self._sight.sees_version(position))
            contradicted = {row.created for row in rows if self._sight.sees(row)}
            latest = self._latest_by(writer) if contradicted else []
            if len(latest) == _WINDOW:
                contradicted = {created for created in contradicted if created >= latest[-1]}
            judged = _BENEFIT_OF_DOUBT + len(contradicted.union(latest))
            self._writers[writer] = round(1 - len(contradicted) / judged, 6)
        return self._writers[writer]

    def _latest_by(self, writer: str) -> list[int]:
        theirs = select(records).where(records.c.writer == writer, within_grants(self._sight))
        latest: list[int] = []
        before = self._sight.until
        while len(latest) < _WINDOW:
            page = theirs.where(records.c.created < before).order_by(records.c.created.desc()).limit(_WINDOW)
            rows = [RecordRow._make(row) for row in self._connection.execute(page)]
            latest += [row.created for row in rows if self._sight.sees(row)]
            if len(rows) < _WINDOW:
                break
            before = rows[-1].created
        return latest[:_WINDOW]
