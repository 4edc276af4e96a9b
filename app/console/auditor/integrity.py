"""Whether the log verifies, who has cosigned it, and the report bundle.

Both read the whole log, so they run when asked for, and the session keeps the last result.
"""

import shutil
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel
from pydantic_core import to_json

from attestmem.audit.report.statement import Statement
from attestmem.audit.witness.settings import Witnessed
from attestmem.console.web.context import Context, Done, Download, View
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import IntegrityError, NotFound
from attestmem.ledger.verification import Verification

section = Section("Integrity and reports", "/integrity", ("auditor", "privacy_officer"))

_CHECK, _BUNDLE, _PERIOD = "check", "bundle", "bundle-period"


class _Check(BaseModel):
    """One that failed has no `verification`, and may have the `position` of the fault."""

    time: datetime
    position: int | None = None
    verification: Verification | None = None
    witnesses: tuple[Witnessed, ...] = ()


@section.page()
def integrity(context: Context) -> View:
    check, period = context.session.kept(_CHECK), context.session.kept(_PERIOD)
    last = check and _Check.model_validate_json(check)
    return View("auditor/integrity", check=last, period=period and period.decode())


@section.action("/verify", "Verifying the log")
def verify(context: Context) -> Done:
    memory, now = context.memory, context.standing.now
    try:
        verification, statement = memory.verify(), Statement.read(memory.audit.statement())
        check = _Check(time=now, verification=verification, witnesses=statement.witnesses)
    except IntegrityError as error:
        context.session.keep(_CHECK, to_json(_Check(time=now, position=error.position)))
        raise
    context.session.keep(_CHECK, to_json(check))
    return Done()


@section.action("/report", "Making the report")
def report(context: Context) -> Done:
    terms = {
        "since": context.typed("since"),
        "until": context.typed("until"),
        "min_count": context.number("min_count"),
    }
    with TemporaryDirectory(dir=context.session.folder) as scratch:
        made = context.memory.audit.report(Path(scratch, "report"), **terms)
        packed = shutil.make_archive(str(made.folder), "zip", scratch, "report")
        context.session.keep(_BUNDLE, Path(packed).read_bytes())
    context.session.keep(_PERIOD, f"{made.since:%Y-%m-%d %H:%M} up to {made.until:%Y-%m-%d %H:%M}".encode())
    return Done("The report is signed, and ready to download.")


@section.page("/bundle")
def bundle(context: Context) -> Download:
    if (packed := context.session.kept(_BUNDLE)) is None:
        raise NotFound("this session has made no report yet")
    return Download("attestmem-report.zip", "application/zip", packed)
