"""A request's package: as it will go, the officer's decisions on it, and its download."""

import io
import zipfile
from collections import defaultdict
from typing import Any

from attestmem.console.officer.requests import section, while_unanswered
from attestmem.console.web.context import Context, Done, Download, View
from attestmem.privacy.documents import package_files
from attestmem.privacy.package import CONCERNS

__all__ = ["section"]

_RECORDS_A_PAGE = 100
_DONE = {
    "withhold": "The record is withheld.",
    "release": "The record is released.",
    "mask": "The passage is masked.",
    "unmask": "The passage is no longer masked.",
}


@section.page("/{id}/package")
@while_unanswered
def draft(context: Context, about: dict[str, Any]) -> View:
    made, texts = context.memory.privacy.draft(context.id), defaultdict(list)
    for each in made.texts:
        texts[each.record].append(each)
    return View(
        "officer/requests/package",
        **about,
        draft=made,
        texts=texts,
        page=context.paged(made.package.records, _RECORDS_A_PAGE),
        releasable={each.id: each for each in made.withheld},
        concerns=CONCERNS,
    )


@section.action("/{id}/decide", "Recording the decision")
def decide(context: Context) -> Done:
    terms = {name: context.typed(name) for name in ("record", "passage", "reason")}
    context.memory.privacy.decide(context.id, action := context.required("action"), **terms)
    return Done(_DONE[action])


@section.action("/{id}/undo", "Undoing the decision")
def undo(context: Context) -> Done:
    context.memory.privacy.undo(context.id, context.required("decision"))
    return Done("The decision is undone.")


@section.page("/{id}/download", ("POST",))
def download(context: Context) -> Download:
    package = context.memory.privacy.package(context.id, language=context.required("language")).package
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(package_files.PAGE, package_files.page(package))
        archive.writestr(package_files.DATA, package.model_dump_json(indent=1) + "\n")
    return Download(f"package-{package.request}.zip", "application/zip", packed.getvalue())
