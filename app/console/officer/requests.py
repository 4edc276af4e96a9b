"""Privacy requests: the list, intake, and the steps to an answer."""

import io
import json
import zipfile
from typing import Any, get_args

from attestmem.access.lineage import Record
from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, Download, View, Visit, fingerprint
from attestmem.inputs.arguments import MAX_LINKS
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RefusalGround, RequestKind
from attestmem.privacy.documents import package_files
from attestmem.privacy.requests import PrivacyRequest
from attestmem.retention.erasure.preview import Preview

section = Section("Requests", "/requests", ("privacy_officer",))

_RECORDS_A_PAGE = 200  # Each page searches the whole store for mentions, so a person should have few.
_SHOWING_RECORDS = ("access", "portability", "rectification")
_LANGUAGES = {
    "en": "English",
    "de": "German",
    "fr": "French",
    "es": "Spanish",
    "it": "Italian",
    "nl": "Dutch",
    "pl": "Polish",
}


def _address(visit: Visit, request: str) -> str:
    return visit.link(f"/requests/{request}")


def _about(visit: Visit) -> dict[str, Any]:
    request = visit.memory.privacy.request(visit.id)
    return {"request": request, "person": finder.person_of(visit, request.subject), "languages": _LANGUAGES}


def _by_record(visit: Visit, prefix: str) -> dict[str, str]:
    """What was filled into the fields that are named by this prefix and a record's id."""
    fields = (name for name in visit.form if name.startswith(prefix) and visit.typed(name))
    return {name.removeprefix(prefix): visit.typed(name) for name in fields}


@section.page()
def listing(visit: Visit) -> View:
    finding, shown = finder.whom(visit), visit.view.get("shown")
    page = visit.memory.privacy.requests_page(
        subject=finding.subject, closed=shown == "all", overdue=shown == "overdue", **visit.paging
    )
    names = finder.names_of(visit, (each.subject for each in page.items))
    return View("officer/requests/list", page=page, finding=finding, names=names)


@section.page("/new")
def intake(visit: Visit) -> View:
    person = finder.person_of(visit, visit.view.get("subject"))
    return View(
        "officer/requests/intake",
        person=person,
        matches=finder.matches_of(visit),
        kinds=get_args(RequestKind),
    )


@section.action("/new", "Logging the request")
def receive(visit: Visit) -> Done:
    request = visit.memory.privacy.receive(
        visit.required("kind"),
        subject=visit.chosen("subject"),
        received_on=visit.typed("received_on"),
        note=visit.typed("note"),
        scope=visit.typed("scope"),
        purpose=visit.typed("purpose"),
        records=visit.lines("records") or None,
    )
    return Done("The request is logged.", _address(visit, request.id))


@section.page("/{id}")
def overview(visit: Visit) -> View:
    return View("officer/requests/overview", **_about(visit))


@section.action("/{id}/extend", "Extending the deadline")
def extend(visit: Visit) -> Done:
    visit.memory.privacy.extend(visit.id, reason=visit.required("reason"), months=visit.number("months"))
    return Done("The deadline is extended. Send the person the letter, which says why.")


@section.page("/{id}/refuse")
def refusal(visit: Visit) -> View:
    return View("officer/requests/refusal", **_about(visit), grounds=get_args(RefusalGround), seen=visit.id)


@section.action("/{id}/refuse", "Refusing the request")
def refuse(visit: Visit) -> Done:
    visit.require_seen(visit.id)
    visit.memory.privacy.refuse(visit.id, ground=visit.required("ground"), reason=visit.required("reason"))
    return Done("The request is refused. Send the person the letter.", _address(visit, visit.id))


@section.page("/{id}/records")
def records(visit: Visit) -> View:
    review, wanted = visit.memory.privacy.review(visit.id), visit.view.get("text", "").casefold()
    found = [each for each in review.records if wanted in f"{each.text}\n{each.scope}".casefold()]
    return View(
        "officer/requests/records", **_about(visit), review=review, page=visit.paged(found, _RECORDS_A_PAGE)
    )


@section.action("/{id}/mentions", "Recording the decisions")
def decide(visit: Visit) -> Done:
    """Many at once, since the page that follows searches every record again."""
    choices = _by_record(visit, "mention-")
    theirs, others = ([id for id in choices if choices[id] == each] for each in ("confirm", "dismiss"))
    if not (theirs or others):
        raise InvalidInput("say of at least one mention whom it is about")
    if theirs:
        visit.memory.privacy.confirm(visit.id, theirs)
    if others:
        visit.memory.privacy.dismiss(visit.id, others)
    return Done(f"The request now reaches {counted(len(theirs), 'more record')}. Dismissed: {len(others)}.")


@section.action("/{id}/records/{record}", "Correcting the record")
def correct(visit: Visit) -> Done:
    try:
        metadata = json.loads(visit.typed("metadata") or "{}")
    except (ValueError, RecursionError):
        raise InvalidInput('the metadata must be JSON, such as {"born": "1980-04-12"}') from None
    visit.memory.correct(
        visit.path["record"],
        visit.required("text"),
        metadata=metadata,
        occurred_at=visit.typed("occurred_at"),
        reason=visit.required("reason"),
        expected_version=visit.number("version"),
    )
    return Done("The record is corrected. Its earlier version stays in its history.")


def _preview(visit: Visit, request: PrivacyRequest) -> Preview | None:
    if request.kind != "erasure" or request.subject is None:
        return None
    if request.named_records:
        return visit.memory.retention.preview(records=request.named_records)
    return visit.memory.retention.preview(subject=request.subject, scope=request.scope)


def _seen(request: PrivacyRequest, preview: Preview | None) -> str:
    erased = preview and (preview.records, preview.held, preview.subjects)
    return fingerprint(request.id, erased, request.matched_grants)


@section.page("/{id}/answer")
def answer(visit: Visit) -> View:
    """Records are read, and so logged as read, only for the kinds whose answer shows them."""
    about, privacy = _about(visit), visit.memory.privacy
    request = about["request"]
    records: tuple[Record, ...] = ()
    if request.kind in _SHOWING_RECORDS or request.state not in ("open", "extended"):
        review = privacy.review(visit.id)  # It refuses a request that has been answered.
        records, mentions = review.records, len(review.mentions)
    else:
        mentions = len(privacy.search(request.subject)) if request.subject else 0
    preview = _preview(visit, request)
    return View(
        "officer/requests/answer",
        **about,
        records=records,
        listed=records[:MAX_LINKS],
        mentions=mentions,
        preview=preview,
        seen=_seen(request, preview),
    )


@section.action("/{id}/answer", "Answering the request")
def fulfil(visit: Visit) -> Done:
    privacy = visit.memory.privacy
    request = privacy.request(visit.id)
    visit.require_seen(_seen(request, _preview(visit, request)))
    request = privacy.fulfil(
        visit.id, note=visit.typed("note"), reason=visit.typed("reason"), refused=_by_record(visit, "reason-")
    )
    waits = " What a hold keeps is erased when the hold is released." if request.state == "held" else ""
    return Done(f"The request is answered.{waits}", _address(visit, visit.id))


@section.page("/{id}/package", ("POST",))
def package(visit: Visit) -> Download:
    made = visit.memory.privacy.package(
        visit.id,
        release=tuple(visit.form.getlist("release")),
        reasons=_by_record(visit, "reason-"),
        language=visit.required("language"),
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(package_files.PAGE, package_files.page(made.package))
        archive.writestr(package_files.DATA, made.package.model_dump_json(indent=1) + "\n")
    return Download(f"package-{made.package.request}.zip", "application/zip", packed.getvalue())


@section.page("/{id}/letter", ("POST",))
def letter(visit: Visit) -> Download:
    language, addressee = visit.required("language"), visit.typed("addressee")
    made = visit.memory.privacy.letter(visit.id, language=language, addressee=addressee)
    return Download(f"letter-{made.request}.html", "text/html", made.html.encode())


@section.page("/{id}/lift")
def lifting(visit: Visit) -> View:
    return View("officer/requests/lifting", **_about(visit), seen=visit.id)


@section.action("/{id}/lift", "Lifting the restriction")
def lift(visit: Visit) -> Done:
    visit.require_seen(visit.id)
    visit.memory.privacy.lift(visit.id)
    return Done("It is lifted, so the person's records can be used again.", _address(visit, visit.id))
