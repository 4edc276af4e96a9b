"""Privacy requests: the list, intake, and the steps to an answer."""

import io
import json
import zipfile
from typing import Any, get_args

from attestmem.access.lineage import Record
from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.context import Context, Done, Download, View, fingerprint
from attestmem.console.web.sections import Section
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


def _address(context: Context, request: str) -> str:
    return context.link(f"/requests/{request}")


def _about(context: Context) -> dict[str, Any]:
    request = context.memory.privacy.request(context.id)
    return {"request": request, "person": finder.person_of(context, request.subject), "languages": _LANGUAGES}


def _by_record(context: Context, prefix: str) -> dict[str, str]:
    """What was filled into the fields that are named by this prefix and a record's id."""
    fields = (name for name in context.form if name.startswith(prefix) and context.typed(name))
    return {name.removeprefix(prefix): context.typed(name) for name in fields}


@section.page()
def listing(context: Context) -> View:
    finding, shown = finder.whom(context), context.view.get("shown")
    page = context.memory.privacy.requests_page(
        subject=finding.subject, closed=shown == "all", overdue=shown == "overdue", **context.paging
    )
    names = finder.names_of(context, (each.subject for each in page.items))
    return View("officer/requests/list", page=page, finding=finding, names=names)


@section.page("/new")
def intake(context: Context) -> View:
    person = finder.person_of(context, context.view.get("subject"))
    return View(
        "officer/requests/intake",
        person=person,
        matches=finder.matches_of(context),
        kinds=get_args(RequestKind),
    )


@section.action("/new", "Logging the request")
def receive(context: Context) -> Done:
    request = context.memory.privacy.receive(
        context.required("kind"),
        subject=context.chosen("subject"),
        received_on=context.typed("received_on"),
        note=context.typed("note"),
        scope=context.typed("scope"),
        purpose=context.typed("purpose"),
        records=context.lines("records") or None,
    )
    missed = request.warning if request.near_matches else None  # Its page has the warning alone.
    return finder.warned(
        "The request is logged.", _address(context, request.id), missed, request.near_matches
    )


@section.page("/{id}")
def overview(context: Context) -> View:
    return View("officer/requests/overview", **_about(context))


@section.action("/{id}/extend", "Extending the deadline")
def extend(context: Context) -> Done:
    context.memory.privacy.extend(
        context.id, reason=context.required("reason"), months=context.number("months")
    )
    return Done("The deadline is extended. Send the person the letter, which says why.")


@section.page("/{id}/refuse")
def refusal(context: Context) -> View:
    return View(
        "officer/requests/refusal", **_about(context), grounds=get_args(RefusalGround), seen=context.id
    )


@section.action("/{id}/refuse", "Refusing the request")
def refuse(context: Context) -> Done:
    context.require_seen(context.id)
    context.memory.privacy.refuse(
        context.id, ground=context.required("ground"), reason=context.required("reason")
    )
    return Done("The request is refused. Send the person the letter.", _address(context, context.id))


@section.page("/{id}/records")
def records(context: Context) -> View:
    review, wanted = context.memory.privacy.review(context.id), context.view.get("text", "").casefold()
    found = [each for each in review.records if wanted in f"{each.text}\n{each.scope}".casefold()]
    return View(
        "officer/requests/records",
        **_about(context),
        review=review,
        page=context.paged(found, _RECORDS_A_PAGE),
    )


@section.action("/{id}/mentions", "Recording the decisions")
def decide(context: Context) -> Done:
    """Many at once, since the page that follows searches every record again."""
    choices = _by_record(context, "mention-")
    theirs, others = ([id for id in choices if choices[id] == each] for each in ("confirm", "dismiss"))
    if not (theirs or others):
        raise InvalidInput("say of at least one mention whom it is about")
    if theirs:
        context.memory.privacy.confirm(context.id, theirs)
    if others:
        context.memory.privacy.dismiss(context.id, others)
    return Done(f"The request now reaches {counted(len(theirs), 'more record')}. Dismissed: {len(others)}.")


@section.action("/{id}/records/{record}", "Correcting the record")
def correct(context: Context) -> Done:
    try:
        metadata = json.loads(context.typed("metadata") or "{}")
    except (ValueError, RecursionError):
        raise InvalidInput('the metadata must be JSON, such as {"born": "1980-04-12"}') from None
    context.memory.correct(
        context.path["record"],
        context.required("text"),
        metadata=metadata,
        occurred_at=context.typed("occurred_at"),
        reason=context.required("reason"),
        expected_version=context.number("version"),
    )
    return Done("The record is corrected. Its earlier version stays in its history.")


def _preview(context: Context, request: PrivacyRequest) -> Preview | None:
    if request.kind != "erasure" or request.subject is None:
        return None
    if request.named_records:
        return context.memory.retention.preview(records=request.named_records)
    return context.memory.retention.preview(subject=request.subject, scope=request.scope)


def _seen(request: PrivacyRequest, preview: Preview | None) -> str:
    return preview.effect.digest if preview else fingerprint(request.id, request.matched_grants)


@section.page("/{id}/answer")
def answer(context: Context) -> View:
    """Records are read, and so logged as read, only for the kinds whose answer shows them."""
    about, privacy = _about(context), context.memory.privacy
    request = about["request"]
    records: tuple[Record, ...] = ()
    if request.kind in _SHOWING_RECORDS or request.state not in ("open", "extended"):
        review = privacy.review(context.id)  # It refuses a request that has been answered.
        records, mentions = review.records, len(review.mentions)
    else:
        mentions = len(privacy.search(request.subject)) if request.subject else 0
    preview = _preview(context, request)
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
def fulfil(context: Context) -> Done:
    privacy = context.memory.privacy
    request = privacy.request(context.id)
    erasing = request.kind == "erasure" and request.subject is not None
    if not erasing:
        context.require_seen(_seen(request, None))
    request = privacy.fulfil(
        context.id,
        note=context.typed("note"),
        reason=context.typed("reason"),
        refused=_by_record(context, "reason-"),
        expect=context.confirmed() if erasing else None,
    )
    waits = " What a hold keeps is erased when the hold is released." if request.state == "held" else ""
    return Done(f"The request is answered.{waits}", _address(context, context.id))


@section.page("/{id}/package", ("POST",))
def package(context: Context) -> Download:
    made = context.memory.privacy.package(
        context.id,
        release=tuple(context.form.getlist("release")),
        reasons=_by_record(context, "reason-"),
        language=context.required("language"),
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(package_files.PAGE, package_files.page(made.package))
        archive.writestr(package_files.DATA, made.package.model_dump_json(indent=1) + "\n")
    return Download(f"package-{made.package.request}.zip", "application/zip", packed.getvalue())


@section.page("/{id}/letter", ("POST",))
def letter(context: Context) -> Download:
    language, addressee = context.required("language"), context.typed("addressee")
    made = context.memory.privacy.letter(context.id, language=language, addressee=addressee)
    return Download(f"letter-{made.request}.html", "text/html", made.html.encode())


@section.page("/{id}/lift")
def lifting(context: Context) -> View:
    effect = context.memory.privacy.lift(context.id, dry_run=True).effect
    return View("officer/requests/lifting", **_about(context), effect=effect)


@section.action("/{id}/lift", "Lifting the restriction")
def lift(context: Context) -> Done:
    context.memory.privacy.lift(context.id, expect=context.confirmed())
    return Done("It is lifted, so the person's records can be used again.", _address(context, context.id))
