"""Showing what an act would do, and binding the confirmation to exactly that."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted
from attestmem.cli.declare import Shared
from attestmem.cli.options import flag, option
from attestmem.cli.output import one_line, warn
from attestmem.cli.prompts import confirm

if TYPE_CHECKING:
    from attestmem.retention.erasure.effect import Effect

DryRun = Annotated[bool, flag("--dry-run", "Only show what it would do, with the digest of that.")]
Expect = Annotated[
    str | None,
    option("In place of --yes: act only if it does what the dry run with this digest showed.", "DIGEST"),
]
_MOST_LISTED = 20


def _listed(sentence: str, ids: Sequence[str]) -> list[str]:
    more = [f"  and {len(ids) - _MOST_LISTED:,} more, which --json lists"] * (len(ids) > _MOST_LISTED)
    return (
        [f"{sentence}: {counted(len(ids), 'record')}.", *(f"  {id}" for id in ids[:_MOST_LISTED]), *more]
        if ids
        else []
    )


def effect_lines(effect: "Effect") -> list[str]:
    amounts = [
        (effect.audit_days, "day of audit facts", "days of audit facts"),
        (effect.queries, "kept query", "kept queries"),
        (effect.tombstones, "tombstone", None),
    ]
    others = ", ".join(counted(*amount) for amount in amounts if amount[0])
    return [
        *_listed("Erased at once", effect.erased),
        *_listed("Closed now, and erased once nothing keeps them", effect.held),
        *_listed("Expired, for the next sweep to erase", effect.expiring),
        *([f"Expired too: {others}."] if others else []),
        *_listed("Waiting for `attestmem retention approve`", effect.awaiting_review),
        *_listed("No longer waiting for an erasure", effect.reinstated),
    ]


def digest_line(effect: "Effect") -> str:
    return f"To do exactly this: --expect {effect.digest}"


def show_preview(shared: Shared, preview: object, effect: "Effect", heading: str) -> None:
    shared.emit(
        preview, "\n".join([heading, *(effect_lines(effect) or ["It erases nothing."]), digest_line(effect)])
    )


def agreed(shared: Shared, preview: object, effect: "Effect", heading: str, question: str) -> str:
    """The digest to act on. If the act destroys anything, someone at a terminal must see it and agree."""
    if effect.destroys:
        show_preview(shared, preview, effect, heading)
        confirm(question, needs_yes="nothing was changed. This destroys data, so it needs --yes or --expect")
    return effect.digest


def warn_of(warning: str | None, near_matches: Sequence[str] = ()) -> None:
    if warning:
        near = f" Did you mean: {'; '.join(map(one_line, near_matches))}" if near_matches else ""
        warn(f"{one_line(warning)}{near}")
