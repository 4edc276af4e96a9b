"""What `erase` and `request fulfil` show and ask before an erasure."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from attestmem.audit.wording import counted
from attestmem.cli import prompts
from attestmem.cli.effects import digest_line
from attestmem.cli.output import one_line, warn
from attestmem.ledger.errors import Denied

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.retention.erasure.preview import Preview


def near_text(subjects: Sequence[str]) -> list[str]:
    return (
        ["Subjects are compared exactly. Did you mean:", *(f"  {one_line(each)}" for each in subjects)]
        if subjects
        else []
    )


def preview_text(preview: "Preview") -> str:
    versions = f" ({counted(preview.versions, 'version')})" if preview.records else ""
    lines = [f"Would erase {counted(len(preview.records), 'record')}{versions}."]
    if preview.near_matches and (preview.records or preview.held):
        alike = "; ".join(map(one_line, preview.near_matches))
        lines.append(f"Not linked, so not erased, though they match the person's identifiers: {alike}.")
    else:
        lines += near_text(preview.near_matches)
    if len(preview.subjects) > 1:
        lines.append(f"The person is stored as: {'; '.join(map(one_line, preview.subjects))}.")
    if preview.principals:
        called = "; ".join(map(one_line, preview.principals))
        lines.append(f"Principals that would lose their access and get a pseudonym: {called}.")
    notes = {
        "Of those, linked by a mention or derived from an erased record": preview.linked,
        "Inside the minimum keep time, which calls for a reason": preview.within_min_keep,
        "Other people's records inside their minimum, which stay until you approve them": len(
            preview.effect.awaiting_review
        ),
        "Grants that would be revoked": preview.grants,
        "Ids that match no record": preview.not_found,
    }
    lines += [f"{note}: {count:,}." for note, count in notes.items() if count]
    if preview.holds:
        lines.append(
            f"On legal hold: {counted(len(preview.held), 'record')}, to be restricted now and erased on the "
            f"release of {', '.join(preview.holds)}."
        )
    lines += [
        f"  {each.hold} keeps {counted(len(each.records), 'record')}: {each.ground}" for each in preview.kept
    ]
    lines.append("Received by:" if preview.recipients else "No one is on record as having received them.")
    lines += [
        f"  {one_line(each.principal)}: {counted(each.records, 'record')} in {counted(each.reads, 'read')}, "
        f"last on {each.last_read_at:%Y-%m-%d}"
        for each in preview.recipients
    ]
    lines += [
        f"Warning: the person's request {each} for their data has no package yet. Export it first."
        for each in preview.open_requests
    ]
    return "\n".join([*lines, digest_line(preview.effect)])


def reason_for(preview: "Preview", given: str | None) -> str | None:
    """On a terminal, an erasure inside the minimum keep time asks for the reason that was not given."""
    if given is None and preview.within_min_keep and prompts.on_terminal():
        return prompts.ask("Reason for erasing records inside their minimum keep time:") or None
    return given


def warn_if_unexplained(memory: "Memory", certificate: str) -> None:
    with suppress(Denied):  # The caller may have been the person, and has then lost the role.
        for each in memory.retention.erasures_page(newest_first=True, limit=10).items:
            if each.id == certificate and each.within_min_keep and each.reason is None:
                early = counted(each.within_min_keep, "record")
                warn(f"erased {early} inside the minimum keep time with no --reason. The report flags this.")
