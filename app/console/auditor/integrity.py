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

_CHECK, _BUNDLE, _MADE = "check", "bundle", "bundle-terms"


class _Check(BaseModel):
    """One that failed has no `verification`, and may have the `position` of the fault."""

    time: datetime
    position: int | None = None
    verification: Verification | None = None
    witnesses: tuple[Witnessed, ...] = ()


class _Made(BaseModel):
    """The last report, with what its form said, so that the page shows no other beside its download."""

    period: str
    terms: dict[str, str]

    @property
    def kind(self) -> str:
        return "summary" if self.terms["min_count"] else "report"


def _made(context: Context) -> _Made | None:
    return _Made.model_validate_json(kept) if (kept := context.session.kept(_MADE)) else None


@section.page()
def integrity(context: Context) -> View:
    check = context.session.kept(_CHECK)
    last = check and _Check.model_validate_json(check)
    return View("auditor/integrity", check=last, made=_made(context))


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
    period = f"{made.since:%Y-%m-%d %H:%M} up to {made.until:%Y-%m-%d %H:%M}"
    described = _Made(period=period, terms={name: context.typed(name) or "" for name in terms})
    context.session.keep(_MADE, to_json(described))
    return Done(f"The {described.kind} is signed, and ready to download.")


@section.page("/download/{id}")
def bundle(context: Context) -> Download:
    made, packed = _made(context), context.session.kept(_BUNDLE)
    if made is None or packed is None or made.kind != context.id:
        raise NotFound("that is not what this session made last. Make it again")
    return Download(f"attestmem-{made.kind}.zip", "application/zip", packed)
