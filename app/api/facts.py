"""The calls of `Memory` that reach a fact by its subject and key, as a key-value store would."""

from attestmem.api.operation import Facet, operation
from attestmem.projections.arguments import Name
from attestmem.projections.folds import names
from attestmem.projections.folds.records import by_tag
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.lineage import Lineage, Record
from attestmem.projections.session import Reading
from attestmem.projections.sight import acting
from attestmem.records.receipts import Request, log_read
from attestmem.retention.erasure import steps
from attestmem.retention.erasure.certificate import Certificate


def _values(reading: Reading, subject: names.Known | None, key: str, source: str | None) -> list[RecordRow]:
    """Every value that the fact ever had, whoever may see it."""
    rows = by_tag(reading.connection, "key_tag", subject.tag("key", key) if subject else names.UNKNOWN)
    if subject is None or source is None:
        return rows
    return [row for row in rows if row.source_tag == subject.tag("source", source)]


class FactCalls(Facet):
    @operation("fact", repeatable=True)
    def fact(self, *, subject: Name, key: Name, source: Name | None = None) -> list[Record]:
        """The current value of a fact from each source, or from one, as far as the caller may see."""
        with self._store.writing() as writing:
            sight, known = acting(writing, self._principal), names.find(writing, "subject", subject)
            lineage = Lineage(writing, sight)
            visible = filter(sight.admits, _values(writing, known, key, source))
            found = lineage.records([row for row in visible if not lineage.successor(row)])
            about = known.handle if known else None
            log_read(writing, sight, "list", found, subject=about, request=Request(subject=subject))
        return found

    @operation("erase_fact")
    def erase_fact(self, *, subject: Name, key: Name, source: Name | None = None) -> Certificate | None:
        """Erase every value that a fact ever had, from each source or from one. None if it had none."""
        self._require("privacy_officer")
        with self._store.reading() as reading:
            rows = _values(reading, names.find(reading, "subject", subject), key, source)
        ids = [row.id for row in rows]
        return steps.erase(self._store, self._runtime.eraser, self._principal, None, ids) if ids else None
