"""Finding the records that a request or a hold is about."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from attestmem.access.graph import Graph
from attestmem.ledger.errors import InvalidInput
from attestmem.projections.session import Reading
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.records.people.register import IDENTITY, identities


def rows_of(reading: Reading, **match: str) -> list[RecordRow]:
    return sorted(map(RecordRow._make, reading.connection.execute(select(records).filter_by(**match))))


def own_rows(reading: Reading, subjects: Iterable[str]) -> list[RecordRow]:
    return Graph(reading.connection).about(subjects)


def concerning(reading: Reading, subjects: Sequence[str]) -> list[RecordRow]:
    return Graph(reading.connection).concerning(subjects)


def require_erasable(reading: Reading, subject: str, scope: str | None) -> None:
    """Registered names lie under the subject's key. `subject` is a handle, and `scope` a name."""
    if scope == IDENTITY and identities(reading, person(reading, subject)):
        raise InvalidInput(
            "registered names are erased only with the whole person. To take them out of use, register the "
            "subject anew with replace=True"
        )


def touching(reading: Reading, subjects: Sequence[str], rows: Iterable[RecordRow] = ()) -> list[RecordRow]:
    """The rows, the records that concern the subjects, and all that derive from any of them."""
    graph = Graph(reading.connection)
    return graph.with_derived([*rows, *graph.concerning(subjects)])
