"""The five promises, as checks of a store against the model."""

from contextlib import contextmanager, suppress

from simulator.model import TOMBSTONE_DAYS, View

from attestmem import AttestmemError, Erased, Found, NoMatch, NotFound, Unavailable
from support import bytescan

AGENT = "agent"


class Broken(AssertionError):
    """A loss, a ghost, a leak or a lie."""


def require(holds, otherwise):
    if not holds:
        raise Broken(otherwise)


@contextmanager
def truth_or_error(errors_allowed):
    try:
        yield
    except AttestmemError as error:
        require(errors_allowed and not isinstance(error, NotFound), f"loss: {error!r}")


def view_of(memory):
    owner, agent = (
        frozenset((each.subject, each.ref, each.text) for each in reader.records())
        for reader in (memory, memory.acting_as(AGENT))
    )
    return View(owner, agent, bool(memory.retention.holds()))


def matching(memory, candidates, day):
    """Promises 1 and 3: the first of these models that the store shows. An unanswered call leaves two."""
    seen = view_of(memory)
    found = next((each for each in candidates if each.view(day) == seen), None)
    require(found, f"loss or ghost: {seen} is none of {[each.view(day) for each in candidates]}")
    return found


def check_answers(memory, model, day, chance, *, errors_allowed=False):
    """Promises 2, 3 and 4, on a note that is there and on one that was erased."""

    def ask(note, cause):
        result = memory.acting_as(AGENT).recall(note.text, subject=note.subject)
        if errors_allowed and isinstance(result, Unavailable):
            return
        if cause is None:
            found = isinstance(result, Found) and note.text in [each.record.text for each in result.evidence]
            require(found, f"lie: {result.outcome} for {note}")
        else:
            require(isinstance(result, NoMatch), f"leak or outage: {result.outcome} for {note}")
            told = memory.audit.recall(result.receipt).cause
            require(told == cause, f"lie: the cause is {cause}, not {told}, for {note}")

    with truth_or_error(errors_allowed):
        note = chance.choice(model.live(day))
        ask(note, None if note.subject in model.granted else "not_permitted")
    if recent := [note for note, on in model.erased if day < on + TOMBSTONE_DAYS]:
        note = chance.choice(recent)
        with truth_or_error(errors_allowed), suppress(Erased):
            memory.remember(note.text, subject=note.subject, scope=note.scope, ref=note.ref)
            raise Broken(f"ghost: a retry stored {note} again")
        if note.subject in model.erased_subjects:
            with truth_or_error(errors_allowed):
                ask(note, "was_erased")


def check_gone(folder, traces):
    """Promise 5."""
    require(
        not (traces and bytescan.found(folder, traces)), f"leak: {folder} holds something that was erased"
    )
