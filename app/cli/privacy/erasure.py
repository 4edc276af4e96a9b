"""The commands for erasure."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted
from attestmem.cli.declare import Shared, command
from attestmem.cli.effects import Expect
from attestmem.cli.options import Yes, argument, flag, option
from attestmem.cli.output import one_line
from attestmem.cli.privacy.previews import near_text, preview_text, reason_for, warn_if_unexplained
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.retention.erasure.certificate import Certificate
    from attestmem.retention.erasure.preview import Erasure

CertificateOption = Annotated[Path | None, option("Save the signed certificate here.", "FILE")]


def _check_free(file: Path | None) -> None:
    if file is None:
        return
    if file.exists():
        raise InvalidInput(f"{file} exists already; name a new file for the certificate")
    if not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
        raise InvalidInput(f"the certificate cannot be written to the folder {file.parent}")


def _show(shared: Shared, certificate: "Certificate", file: Path | None) -> None:
    from attestmem.retention.erasure.eraser import SPARED

    records, versions = certificate.records_erased, certificate.versions_erased
    keys, vectors = certificate.keys_found_before, certificate.vectors_found_before
    scan = f"{counted(keys, 'key')} and {counted(vectors, 'vector')}"
    lines = [
        f"Erased {counted(records, 'record')} ({counted(versions, 'version')}).",
        *([f"A scan found {scan} before, and none afterwards."] if records else []),
        *([SPARED] if SPARED in certificate.limits else []),
        *near_text(certificate.near_matches),
        f"Certificate {certificate.id}, signed {certificate.completed_at:%Y-%m-%d %H:%M} UTC.",
    ]
    if file is None:
        lines.append(f"To save it: attestmem erasures {certificate.id} --certificate FILE")
    # Printed first, so that the id is not lost if the file fails.
    shared.emit(certificate, "\n".join(lines))
    if file is not None:
        file.write_bytes(certificate.note.encode())


@command("erase")
def erase(
    shared: Shared,
    subject: Annotated[str | None, option("Erase everything about this person.")] = None,
    scope: Annotated[str | None, option("With --subject, erase only this scope.")] = None,
    record: Annotated[list[str] | None, option("Erase this record. Repeatable.", "ID")] = None,
    reason: Annotated[str | None, option("Why, if records are inside their minimum keep time.")] = None,
    yes: Yes = False,
    dry_run: Annotated[bool, flag("--dry-run", "Only show what would go.")] = False,
    expect: Expect = None,
    certificate: CertificateOption = None,
) -> None:
    """Erase a person, one of their scopes or some records for good, with a signed certificate."""
    if (subject is None) == (not record):
        raise InvalidInput("give either --subject or --record")
    _check_free(certificate)
    if dry_run or not (yes or expect):
        with shared.open() as memory:
            preview = memory.retention.preview(subject=subject, scope=scope, records=record or None)
        shared.emit(preview, preview_text(preview))
        if dry_run:
            return
        reason = reason_for(preview, reason)
        confirm("Erase?", needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
        expect = preview.effect.digest
    with shared.open() as memory:
        signed = memory.erase(
            subject=subject, scope=scope, records=record or None, reason=reason, expect=expect
        )
        if reason is None and signed.records_erased:
            warn_if_unexplained(memory, signed.id)
    _show(shared, signed, certificate)


def _early_text(erasure: "Erasure") -> str:
    if not erasure.within_min_keep:
        return ""
    why = one_line(erasure.reason) if erasure.reason else "no reason was stated"
    return f"\n  {counted(erasure.within_min_keep, 'record')} inside the minimum keep time: {why}"


@command("erasures")
def erasures(
    shared: Shared,
    id: Annotated[str | None, argument("Print this certificate.", "[ID]")] = None,
    certificate: CertificateOption = None,
) -> None:
    """List the erasures, or print or save the signed certificate of one."""
    if id is None and certificate is not None:
        raise InvalidInput("--certificate needs the ID of an erasure")
    _check_free(certificate)
    with shared.open() as memory:
        if id is not None:
            signed = memory.retention.certificate(id)
            if certificate is None:
                shared.emit(signed, signed.note.removesuffix("\n"))
            else:
                _show(shared, signed, certificate)
            return
        found = memory.retention.erasures()
    lines = [
        f"{each.id}  {each.requested_at:%Y-%m-%d %H:%M} UTC  {each.ground:9}  {each.state:9}  "
        + ("" if each.records_erased is None else f"{counted(each.records_erased, 'record')}, ")
        + f"by {one_line(each.requested_by)}"
        + _early_text(each)
        for each in found
    ]
    shared.emit(found, "\n".join(lines) or "Nothing has been erased.")
