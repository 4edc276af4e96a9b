"""Privacy requests: the list, intake, and the steps to an answer."""

import json
from collections.abc import Callable
from typing import Any, get_args

from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.context import Context, Done, Download, View, fingerprint
from attestmem.console.web.sections import Section, Show
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RefusalGround, RequestKind
from attestmem.privacy.package import NO_SENDER
from attestmem.privacy.requests import PrivacyRequest
from attestmem.projections.tables.requests import UNANSWERED
from attestmem.retention.erasure.preview import Preview

section = Section("Requests", "/requests", ("privacy_officer",))

_RECORDS_A_PAGE = 200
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


def while_unanswered(show: Callable[[Context, dict[str, Any]], View]) -> Show:
    """For a page that is gone once the request is answered. It is given the request and its person."""

    def page(context: Context) -> View | Done:
        if (about := _about(context))["request"].state in UNANSWERED:
            return show(context, about)
        return Done("This request has been answered.", _address(context, context.id))

    return page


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
    readers = context.memory.privacy.readers(context.view["subject"]) if "subject" in context.view else []
    return View(
        "officer/requests/intake",
        person=person,
        matches=finder.matches_of(context),
        kinds=get_args(RequestKind),
        purposes={each.purpose: each.purpose for each in readers if each.purpose and not each.emergency},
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
    lacks = None if context.memory.audit.register() else NO_SENDER
    return View("officer/requests/overview", **_about(context), letter_lacks=lacks)


@section.action("/{id}/extend", "Extending the deadline")
def extend(context: Context) -> Done:
    context.memory.privacy.extend(
        context.id, reason=context.required("reason"), months=context.number("months")
    )
    return Done("The deadline is extended. Send the person the letter, which says why.")


@section.page("/{id}/refuse")
@while_unanswered
def refusal(context: Context, about: dict[str, Any]) -> View:
    return View("officer/requests/refusal", **about, grounds=get_args(RefusalGround), seen=context.id)


@section.action("/{id}/refuse", "Refusing the request")
def refuse(context: Context) -> Done:
    context.require_seen(context.id)
    context.memory.privacy.refuse(
        context.id, ground=context.required("ground"), reason=context.required("reason")
    )
    return Done("The request is refused. Send the person the letter.", _address(context, context.id))


@section.page("/{id}/records")
@while_unanswered
def records(context: Context, about: dict[str, Any]) -> View:
    review, wanted = context.memory.privacy.review(context.id), context.view.get("text", "").casefold()
    found = [each for each in review.records if wanted in f"{each.text}\n{each.scope}".casefold()]
    return View(
        "officer/requests/records",
        **about,
        review=review,
        page=context.paged(found, _RECORDS_A_PAGE),
    )


@section.action("/{id}/mentions", "Recording the decisions")
def decide(context: Context) -> Done:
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
@while_unanswered
def answer(context: Context, about: dict[str, Any]) -> View:
    """Records are read, and so logged as read, only where the answer shows them."""
    request, memory = about["request"], context.memory
    preview, named = _preview(context, request), request.kind == "rectification" and request.named_records
    alike = memory.people.alike(request.subject) if request.subject else []
    return View(
        "officer/requests/answer",
        **about,
        records=memory.privacy.review(context.id).records if named else (),
        mentions=len(memory.privacy.search(request.subject)) if request.subject else 0,
        alike=[each for each in alike if each.why != "name"],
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


@section.page("/{id}/letter", ("POST",))
def letter(context: Context) -> Download:
    language, addressee = context.required("language"), context.typed("addressee")
    made = context.memory.privacy.letter(context.id, language=language, addressee=addressee)
    return Download(f"letter-{made.request}.html", "text/html", made.html.encode())


@section.page("/{id}/lift")
def lifting(context: Context) -> View | Done:
    request = (about := _about(context))["request"]
    if not (request.restricted or request.outlives_erasure):
        return Done("This request limits no use.", _address(context, context.id))
    effect = context.memory.privacy.lift(context.id, dry_run=True).effect
    return View("officer/requests/lifting", **about, effect=effect)


@section.action("/{id}/lift", "Lifting the restriction")
def lift(context: Context) -> Done:
    context.memory.privacy.lift(context.id, expect=context.confirmed())
    return Done("It is lifted.", _address(context, context.id))
