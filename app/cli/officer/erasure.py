"""The commands for erasure. It also registers those for holds, retention, people and privacy requests."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.audit.wording import counted
from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened
from attestmem.cli.officer import people, privacy, retention, schedules
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.retention.erasure.certificate import Certificate
    from attestmem.retention.erasure.preview import Erasure

CertificateOption = Annotated[
    Path | None, typer.Option("--certificate", metavar="FILE", help="Save the signed certificate here.")
]


def _check_free(file: Path | None) -> None:
    if file is None:
        return
    if file.exists():
        raise InvalidInput(f"{file} exists already; name a new file for the certificate")
    if not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
        raise InvalidInput(f"the certificate cannot be written to the folder {file.parent}")


def _show(certificate: "Certificate", file: Path | None, as_json: bool) -> None:
    records, versions = certificate.records_erased, certificate.versions_erased
    keys, vectors = certificate.keys_found_before, certificate.vectors_found_before
    scan = f"{counted(keys, 'key')} and {counted(vectors, 'vector')}"
    lines = [
        f"Erased {counted(records, 'record')} ({counted(versions, 'version')}).",
        *([f"A scan found {scan} before, and none afterwards."] if records else []),
        *retention.near_text(certificate.near_matches),
        f"Certificate {certificate.id}, signed {certificate.completed_at:%Y-%m-%d %H:%M} UTC.",
    ]
    if file is None:
        lines.append(f"To save it: attestmem erasures {certificate.id} --certificate FILE")
    # Printed first, so that the id is not lost if the file fails.
    emit(certificate, as_json, "\n".join(lines))
    if file is not None:
        file.write_bytes(certificate.note.encode())


def erase(
    subject: Annotated[str | None, typer.Option(help="Erase everything about this person.")] = None,
    scope: Annotated[str | None, typer.Option(help="With --subject, erase only this scope.")] = None,
    record: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Erase this record. Repeatable.")
    ] = None,
    reason: Annotated[
        str | None, typer.Option(help="Why, if records are inside their minimum keep time.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    certificate: CertificateOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a person, one of their scopes or some records for good, with a signed certificate."""
    if (subject is None) == (not record):
        raise InvalidInput("give either --subject or --record")
    _check_free(certificate)
    if dry_run or not yes:
        with opened(store, principal) as memory:
            preview = memory.retention.preview(subject=subject, scope=scope, records=record or None)
        emit(preview, as_json, retention.preview_text(preview))
        if dry_run:
            return
        reason = retention.reason_for(preview, reason)
        confirm("Erase?", needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
    with opened(store, principal) as memory:
        signed = memory.erase(subject=subject, scope=scope, records=record or None, reason=reason)
        if reason is None and signed.records_erased:
            retention.warn_if_unexplained(memory, signed.id)
    _show(signed, certificate, as_json)


def _early_text(erasure: "Erasure") -> str:
    if not erasure.within_min_keep:
        return ""
    why = one_line(erasure.reason) if erasure.reason else "no reason was stated"
    return f"\n  {counted(erasure.within_min_keep, 'record')} inside the minimum keep time: {why}"


def erasures(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Print this certificate.")] = None,
    certificate: CertificateOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the erasures, or print or save the signed certificate of one."""
    if id is None and certificate is not None:
        raise InvalidInput("--certificate needs the ID of an erasure")
    _check_free(certificate)
    with opened(store, principal) as memory:
        if id is not None:
            signed = memory.retention.certificate(id)
            if certificate is None:
                emit(signed, as_json, signed.note.removesuffix("\n"))
            else:
                _show(signed, certificate, as_json)
            return
        found = memory.retention.erasures()
    lines = [
        f"{each.id}  {each.requested_at:%Y-%m-%d %H:%M} UTC  {each.ground:9}  {each.state:9}  "
        + ("" if each.records_erased is None else f"{counted(each.records_erased, 'record')}, ")
        + f"by {one_line(each.requested_by)}"
        + _early_text(each)
        for each in found
    ]
    emit(found, as_json, "\n".join(lines) or "Nothing has been erased.")


def register(app: typer.Typer) -> None:
    panel = "Erasure and privacy"
    for command in (erase, erasures, retention.hold, retention.policy, retention.sweep, privacy.disclosures):
        app.command(rich_help_panel=panel)(command)
    app.add_typer(privacy.request, name="request", rich_help_panel=panel)
    app.add_typer(schedules.schedules, name="retention", rich_help_panel=panel)
    app.add_typer(people.people, name="people", rich_help_panel=panel)
