"""Which subjects the running call is confined to. `sight_of` narrows every sight by this.

It is what the caller asked for with `confined_to`, within what its token was delegated for. A subject that
was erased after the token was made is no longer in it, even if the name has come back since.
"""

from typing import Any

from attestmem.ledger.log import Entry
from attestmem.projections import tombstones
from attestmem.projections.calls.caller import CURRENT, Caller, Confines
from attestmem.projections.session import Reading
from attestmem.projections.tables import delegation, names


def _delegated(reading: Reading, bearer: str | None) -> Confines:
    if (terms := delegation.opened(reading.vault, bearer)) is None:
        return Confines()

    def name_of(each: delegation.Covered) -> str | None:
        if each.handle != names.UNKNOWN:
            return names.reveal(reading, each.handle)
        erased = tombstones.left_after(reading, [("subject", each.name)], terms.issued_at)
        return None if erased else each.name

    named = [(name, each.shared) for each in terms.subjects if (name := name_of(each))]
    return Confines.of(
        [name for name, shared in named if not shared], [name for name, shared in named if shared]
    )


def confines_of(reading: Reading, caller: Caller) -> Confines | None:
    if not caller.is_delegated:
        return caller.confines
    if (address := ("confines", caller.bearer)) not in reading.memo:
        reading.memo[address] = _delegated(reading, caller.bearer)
    confines: Confines = reading.memo[address]
    return confines.within(caller.confines)


def subject_key(reading: Reading, name: str) -> str:
    """A subject's key in a sight's grants: its handle, or while it has none, a stand-in for it alone."""
    known = names.find(reading, "subject", name)
    return known.handle if known else "new:" + reading.vault.tag("new subject", name).hex()


def current(reading: Reading) -> dict[str, bool] | None:
    """By `subject_key`, whether the subject may be written. None if the call is not confined."""
    call = CURRENT.get()
    if call is None or (confines := confines_of(reading, call.caller)) is None:
        return None
    return {subject_key(reading, name): name in confines.subjects for name in confines.names}


def logged(entry: Entry[Any] | None) -> dict[str, bool] | None:
    """The same for a call in the log, which says only what it could read."""
    handles = entry.via.confined_to if entry and entry.via else None
    return None if handles is None else dict.fromkeys(handles, False)


def hides_event(reading: Reading, position: int) -> bool:
    """A principal's other conversations are not this one's, so it knows only of calls that were as narrow."""
    if (own := current(reading)) is None:
        return False
    theirs = logged(reading.ledger.entry(reading.connection, position))
    return theirs is None or not theirs.keys() <= own.keys()
