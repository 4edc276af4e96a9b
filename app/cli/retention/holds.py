"""`attestmem hold`."""

from typing import TYPE_CHECKING, Annotated, Any

from attestmem.audit.wording import counted
from attestmem.cli.declare import Shared, command
from attestmem.cli.effects import Expect, agreed, show_preview, warn_of
from attestmem.cli.options import flag, option
from attestmem.cli.output import one_line
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.retention.holds import Hold


def _hold_text(held: "Hold") -> str:
    late = f"\nToo late for {counted(held.too_late_for, 'record')} being erased." if held.too_late_for else ""
    terms = f"{held.ground}, since {held.placed_at:%Y-%m-%d}, keeps {counted(held.records, 'record')}"
    terms += f" of the scope {one_line(held.scope)}" if held.scope else " by id" if held.named else ""
    terms += f", to be reviewed on {held.review_on}" if held.review_on else ""
    return f"{held.id}  {one_line(held.subject or '')}  {terms}: {one_line(held.reason or '')}{late}"


def _release(shared: Shared, id: str, *, dry_run: bool, yes: bool, expect: str | None) -> None:
    if dry_run or not (yes or expect):
        with shared.open() as memory:
            preview = memory.retention.release(id, dry_run=True)
        assert preview.effect is not None
        erased = counted(len(preview.erases), "record")
        heading = f"{_hold_text(preview)}\nIts release would erase {erased} at once."
        if dry_run:
            show_preview(shared, preview, preview.effect, heading)
            return
        expect = agreed(shared, preview, preview.effect, heading, "Release?")
    with shared.open() as memory:
        before = {each.id for each in memory.retention.erasures() if each.state == "certified"}
        released = memory.retention.release(id, expect=expect or None)
        lines = [
            f"Erased {counted(each.records_erased or 0, 'record')}. Certificate {each.id}."
            for each in memory.retention.erasures()
            if each.id not in before and each.state == "certified"
        ]
    shared.emit(released, "\n".join(["Released.", *lines]))


@command("hold")
def hold(
    shared: Shared,
    subject: Annotated[str | None, option("Place a hold on this person.")] = None,
    reason: Annotated[str | None, option("Why, such as a case number.")] = None,
    ground: Annotated[
        str | None, option("legal_claims (default), legal_obligation, public_health, research or expression.")
    ] = None,
    scope: Annotated[str | None, option("Hold only this scope.")] = None,
    record: Annotated[list[str] | None, option("Hold only this record. Repeatable.", "ID")] = None,
    review_on: Annotated[str | None, option("When to review it. Default: in a year.", "DATE")] = None,
    release: Annotated[
        str | None, option("End this hold, and finish the erasures that it kept back.", "ID")
    ] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only show what the release would erase.")] = False,
    yes: Annotated[bool, flag("--yes", "Do not ask before a release that destroys.")] = False,
    expect: Expect = None,
) -> None:
    """Place or release a legal hold, or list those in force."""
    placing = bool(record) or any(each is not None for each in (subject, reason, ground, scope, review_on))
    if placing and ((subject is None and not record) or reason is None or release is not None):
        raise InvalidInput("give --subject and --reason to place a hold, or --release alone to end one")
    if release is not None:
        _release(shared, release, dry_run=dry_run, yes=yes, expect=expect)
        return
    if dry_run or expect:
        raise InvalidInput("--dry-run goes with --release, and so does --expect")
    with shared.open() as memory:
        if reason is not None:
            terms: dict[str, Any] = {
                "ground": (ground or "legal_claims").replace("-", "_"),
                "review_on": review_on,
            }
            placed = memory.retention.hold(
                subject=subject, reason=reason, scope=scope, records=record or None, **terms
            )
            shared.emit(placed, _hold_text(placed))
            warn_of(placed.warning, placed.near_matches)
        else:
            found = memory.retention.holds()
            shared.emit(found, "\n".join(map(_hold_text, found)) or "No hold is in force.")
