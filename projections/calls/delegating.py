"""Making a delegated token. It can only narrow, and ends no later than the token that made it."""

from attestmem.ledger.errors import Denied, InvalidInput
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.delegations import TokenDelegated
from attestmem.ledger.log import Entry
from attestmem.ledger.sealing import new_id
from attestmem.projections.calls.caller import Caller, Confines
from attestmem.projections.calls.confinement import confines_of
from attestmem.projections.session import Writing
from attestmem.projections.tables import delegation, names, tokens
from attestmem.projections.tables.delegation import Covered, Delegation

MAX_DEPTH = 8
MAX_LENGTH = 16_000
"""A server takes no bearer token that is much longer."""


def delegate(
    writing: Writing, by: str, caller: Caller, wanted: Confines, until: int, folder_name: str
) -> tuple[str, Entry[TokenDelegated]]:
    """The secret, and its event."""
    via, confines = writing.transaction.via or Via(), wanted.within(confines_of(writing, caller))
    if len(ids := (*(via.delegated or ()), new_id())) > MAX_DEPTH:
        raise InvalidInput(f"a token can be delegated on at most {MAX_DEPTH} times in a row")
    if caller.bearer and (ends := tokens.end_of(writing, caller.bearer)) is not None:
        until = min(until, ends)
    if until <= writing.now:
        raise Denied("the caller's own token has ended")
    covered = tuple(
        Covered(names.handle(writing, "subject", name), name, name in confines.shared)
        for name in confines.names
    )
    known = [each for each in covered if each.handle != names.UNKNOWN]
    event = TokenDelegated(
        by=by,
        token=ids[-1],
        expires_at=until,
        subjects=tuple(each.handle for each in known if not each.shared),
        shared=tuple(each.handle for each in known if each.shared),
    )
    entry: Entry[TokenDelegated] = writing.append(event)  # type: ignore[assignment]
    stated = via.model_dump(include={"token", "issuer", "user", "purpose"})
    terms = Delegation(ids=ids, issued_at=entry.time, subjects=covered, **stated)
    if len(secret := delegation.sealed(writing.vault, folder_name, terms)) > MAX_LENGTH:
        raise InvalidInput("the subjects' names are too long together to go into one token")
    return secret, entry
