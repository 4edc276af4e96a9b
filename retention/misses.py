"""What an officer is told when a hold, a mark or a request names something that the store lacks."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

from attestmem.access.graph import Graph
from attestmem.ledger.frozen import Frozen
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.records.people import matches

NO_RECORDS = (
    "The store has no record under this subject. Subjects are compared exactly, so check the spelling. This "
    "binds what is written under it later."
)

R = TypeVar("R", bound=Frozen)


def did_you_mean(given: str, known: Iterable[str]) -> str:
    by_folded = {each.casefold(): each for each in sorted(known)}
    near = " or ".join(f'"{by_folded[each]}"' for each in get_close_matches(given.casefold(), by_folded))
    return f" Did you mean {near}?" if near else ""


def miss(reading: Reading, subject: str, scope: str | None) -> str | None:
    """The warning, if no record concerns the person, or none in the scope. Both are handles."""
    graph = Graph(reading.connection)
    scopes = {row.scope for row in graph.concerning(graph.person(subject))}
    if not scopes:
        return NO_RECORDS
    if scope is None or scope in scopes:
        return None
    near = did_you_mean(
        names.reveal(reading, scope) or "", filter(None, (names.reveal(reading, each) for each in scopes))
    )
    return f"The person has no record in this scope. Scopes are compared exactly.{near}"


def with_near_matches(
    store: Store, principal: str, result: R, warning: str | None, subject: str | None, operation: str
) -> R:
    """The result, with the subjects that may have been meant if it warns that this one has no records."""
    if subject is None or NO_RECORDS not in (warning or ""):
        return result
    return result.model_copy(update={"near_matches": matches.near(store, principal, subject, operation)})
