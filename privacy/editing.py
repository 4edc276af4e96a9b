"""Taking an officer's decisions about a package, and undoing them. `decisions.py` says how they count."""

from collections.abc import Sequence
from typing import NamedTuple

from attestmem.access.sight import acting
from attestmem.inputs.normal_forms import normalize
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.packages import PackageAction, PackageDecided, PackageDecisionUndone
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.privacy import decisions
from attestmem.privacy.decisions import ON_PASSAGES, Decision
from attestmem.privacy.export import Material
from attestmem.privacy.masking import occurrences
from attestmem.privacy.requests import note_on, steps_of, unanswered
from attestmem.privacy.review import officer, still_open
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names


class Wish(NamedTuple):
    action: PackageAction
    record: str | None = None
    passage: str | None = None
    reason: str | None = None


def _with_passage(material: Material, wish: Wish, passage: str) -> list[str | None]:
    texts = (each for each in material.texts() if wish.record in (None, each.record))
    if not (found := {each.record: None for each in texts if any(occurrences(passage, each.text))}):
        where = "this record" if wish.record else "the package"
        raise InvalidInput(f"the passage is not in {where}. Give whole words, exactly as they are written")
    return list(found)


def _reached(material: Material, wish: Wish) -> list[str | None]:
    """The records that it is about. There are none if it stands already."""
    if wish.reason and wish.action != "withhold":
        raise InvalidInput("a reason goes only with withholding")
    if (wish.action in ON_PASSAGES) != bool(wish.passage):
        raise InvalidInput("masking and unmasking need a passage, and nothing else takes one")
    if wish.passage:
        return _with_passage(material, wish, wish.passage)
    row = material.rows.get(wish.record or "")
    # A reason may also be given for someone else's record, which is left out anyway.
    if row is None or not (row.subject in material.subjects or wish.reason):
        raise InvalidInput("an id to withhold or release is not that of one of this subject's records")
    last = decisions.by_record(material.decisions).get(row.id)
    return [] if last and last.action == wish.action and wish.reason in (None, last.reason) else [row.id]


def decide(store: Store, principal: str, request: str, wishes: Sequence[Wish]) -> list[Decision]:
    """All or nothing. Gives the decisions that then stand."""
    wishes = [each._replace(passage=normalize("NFC", each.passage or "").strip()) for each in wishes]
    with store.reading() as reading:
        material = Material(reading, officer(reading, principal), request)
        reached = [_reached(material, wish) for wish in wishes]
    with store.writing() as writing:
        sight, row = acting(writing, principal), unanswered(writing, request)
        if (known := names.by_handle(writing, row.subject)) is None:
            raise InvalidInput("the person has been erased, so their package has nothing to decide on")
        for wish, records in zip(wishes, reached, strict=True):
            # A record may have been withdrawn meanwhile, and nothing more is sealed under its key.
            opened, id = still_open(writing, sight, list(filter(None, records))), new_id()
            for record in (each for each in records if not wish.passage or each is None or each in opened):
                slot = material.rows[record].slot if record else known.slot
                writing.append(
                    PackageDecided(
                        request=request, by=sight.principal, decision=id, action=wish.action, record=record
                    ),
                    passage=Part(slot, wish.passage.encode()) if wish.passage else None,
                    note=note_on(writing, row, wish.reason),
                )
        return decisions.standing(writing, steps_of(writing, request))


def undo(writing: Writing, by: str, request: str, decision: str) -> list[Decision]:
    """Undoing twice is no error."""
    steps = steps_of(writing, unanswered(writing, request).id)
    taken = [each.event for each in steps if getattr(each.event, "decision", None) == decision]
    if not taken:
        raise NotFound("this request has no such decision")
    if not isinstance(taken[-1], PackageDecisionUndone):
        writing.append(PackageDecisionUndone(request=request, by=by, decision=decision))
    return decisions.standing(writing, steps_of(writing, request))
