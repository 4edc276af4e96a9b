"""The letter that tells a person where their request stands: received, extended, refused or answered.

Each sentence comes from the request's events, or from what can be read now. None claims more than was done.
"""

from collections.abc import Iterable, Iterator
from datetime import date

from attestmem.privacy import readers
from attestmem.privacy.deadlines import day_of
from attestmem.privacy.documents import pages
from attestmem.privacy.languages import Language, translations
from attestmem.privacy.package import NO_SENDER, Letter
from attestmem.privacy.requests import PrivacyRequest, describe, row_of
from attestmem.projections.session import Reading
from attestmem.projections.tables.people import person
from attestmem.records import processing_register
from attestmem.records.people.register import identities, merged
from attestmem.records.processing_register import Register


class _Wording:
    def __init__(
        self, reading: Reading, request: PrivacyRequest, processing: Register | None, language: Language
    ) -> None:
        self.request, self.language, self._reading, self._register = request, language, reading, processing
        self.subjects = person(reading, row_of(reading, request.id).subject)
        self.gettext = translations(language).gettext
        self._scopes = processing.scopes if processing else {}

    def _day(self, day: date) -> str:
        return pages.day(day, self.language)

    def _category(self, scope: str) -> str:
        return self._scopes[scope].label if scope in self._scopes else scope

    def _called(self, principal: str) -> str:
        purposes = readers.ever_granted_for(self._reading, principal, self.subjects)
        return readers.in_words(
            self._reading, principal, purposes, self._register, translations(self.language)
        )

    def _is_answered(self) -> bool:
        """The letter that goes with a package is written before the request closes."""
        request = self.request
        last = [step.action for step in request.steps if step.action in ("extended", "exported")][-1:]
        has_package = request.kind in ("access", "portability") and last == ["exported"]
        return request.answered_at is not None or (has_package and not request.package_outdated)

    def _note(self, action: str) -> Iterator[str]:
        notes = [step.note for step in self.request.steps if step.action == action and step.note]
        if notes:
            yield self.gettext("Reason: %(reason)s") % {"reason": notes[-1]}

    def _reasons(self) -> Iterator[str]:
        for record, reason in self.request.reasons.items():
            yield self.gettext("Record %(record)s: %(reason)s") % {"record": record, "reason": reason}

    def title(self) -> str:
        _ = self.gettext
        return {
            "access": _("Your request for access to your personal data (Article 15 GDPR)"),
            "rectification": _("Your request for rectification of your personal data (Article 16 GDPR)"),
            "erasure": _("Your request for erasure of your personal data (Article 17 GDPR)"),
            "restriction": _("Your request for restriction of processing (Article 18 GDPR)"),
            "portability": _("Your request for data portability (Article 20 GDPR)"),
            "objection": _("Your objection or withdrawal of consent (Articles 21 and 7 GDPR)"),
        }[self.request.kind]

    def paragraphs(self) -> Iterator[str]:
        _, request = self.gettext, self.request
        yield _("We received your request on %(day)s.") % {"day": self._day(request.received_on)}
        if request.scope:
            yield _("It concerns this category of data: %(category)s.") % {
                "category": self._category(request.scope)
            }
        if request.purpose:
            yield _("It concerns this purpose: %(purpose)s.") % {"purpose": request.purpose}
        if request.named_records:
            yield _("It concerns these records: %(records)s.") % {"records": ", ".join(request.named_records)}
        if request.refusal:
            yield from self._refusal()
        elif not self._is_answered():
            yield from self._pending()
        else:
            yield from self._answer()
            yield from self._recipients()
        yield _(
            "You have the right to complain to a data protection authority, and to seek a judicial remedy."
        )

    def _pending(self) -> Iterator[str]:
        _ = self.gettext
        if self.request.state == "extended":
            yield _("We need more time, and have extended the deadline under Article 12(3) GDPR.")
            yield from self._note("extended")
        yield _("We will answer by %(day)s.") % {"day": self._day(self.request.due_on)}

    def _refusal(self) -> Iterator[str]:
        _ = self.gettext
        yield {
            "identity_not_shown": _("We cannot act on it, because we could not confirm your identity."),
            "unfounded": _("We will not act on it, because it is manifestly unfounded."),
            "excessive": _("We will not act on it, because it is excessive."),
            "legal_exception": _("We will not act on it, because a legal exception applies."),
            "withdrawn": _("We have closed it, because you withdrew it."),
        }[str(self.request.refusal)]
        yield from self._note("refused")

    def _answer(self) -> Iterator[str]:
        _, request = self.gettext, self.request
        count = {"count": request.records}
        if request.kind in ("access", "portability"):
            yield (_("Our answer is in the enclosed files. Records in them: %(count)s.") % count)
            if request.package_outdated:
                made = [step.time for step in request.steps if step.action == "exported"][-1]
                line = _("They show your data as it was when we made them, on %(day)s. It has changed since.")
                yield line % {"day": self._day(made.date())}
            if request.reasons:
                yield _("We have left out these records:")
        elif any(step.action == "lifted" for step in request.steps):
            yield _("The limit that we placed on the use of your data no longer applies.")
            if request.still_limited:
                yield _("A limit from another of your requests still applies.")
        elif request.restricted or request.outlives_erasure:
            yield from self._stopped()
        elif request.state == "completed" and not (request.records or request.names_corrected):
            yield _("We found no records in this system to which your request applies.")
        elif request.kind == "rectification":
            if request.names_corrected:
                yield _("We have corrected the names and identifiers by which we know you.")
            if request.records:
                yield _("We have corrected your data. Records corrected: %(count)s.") % count
            if request.reasons:
                yield _("We have left these records unchanged:")
        elif request.kind == "erasure":
            yield from self._erasure()
        else:
            yield _("The limit that we placed on the use of your data no longer applies.")
        if request.unlinked:
            yield _("This answer does not cover data under another name or identifier that may be yours.")
        if request.later_records_stay:
            yield _(
                "Data that was recorded after we acted on your request has not been erased, nor has your "
                "name."
            )
        yield from self._reasons()
        if request.unreviewed:
            yield _(
                "Records about other people that may name you, and that were not reviewed for this answer: "
                "%(count)s."
            ) % {"count": request.unreviewed}

    def _stopped(self) -> Iterator[str]:
        _, request = self.gettext, self.request
        some_records = bool(request.scope or request.named_records)
        if request.nothing_stopped:
            yield _(
                "Your request matched no use of your data, so none was stopped. We have recorded it, and it "
                "binds any such use in future."
            )
        else:
            yield (
                _("We have stopped the use to which you objected.")
                if request.kind == "objection"
                else _(
                    "We have restricted the use of this data. We will tell you before we lift the "
                    "restriction."
                )
            )
            if some_records and request.purpose:
                yield _(
                    "This covers every use of the data named above, and any use of your data for that "
                    "purpose."
                )
            elif some_records or request.purpose:
                yield _("Other uses of your data are not affected.")
        if request.subject and (going_on := readers.purposes(self._reading, self.subjects)):
            yield _("Your data can still be read for: %(purposes)s.") % {"purposes": "; ".join(going_on)}
        if not request.nothing_stopped:
            yield _("In an emergency your data can still be read. Each such access is logged.")

    def _erasure(self) -> Iterator[str]:
        _, request = self.gettext, self.request
        if request.state == "completed" and (request.scope or request.named_records or request.unlinked):
            line = _("We have erased the data that this answer covers. Records erased: %(count)s.")
            yield line % {"count": request.records}
        elif request.state == "completed":
            yield _("We have erased your data. Records erased: %(count)s.") % {"count": request.records}
        elif request.state == "erasing":
            yield _("Your data can no longer be read, and its erasure is being completed.")
        else:
            yield _(
                "We must keep some of your data for now (Article 17(3) GDPR). Its use is restricted, and it "
                "will be erased when the ground for keeping it ends. Any other data that you asked us to "
                "erase has been erased."
            )
        grounds = {
            "legal_claims": _("legal claims"),
            "legal_obligation": _("a legal obligation"),
            "public_health": _("public health"),
            "research": _("archiving, research or statistics"),
            "expression": _("freedom of expression and information"),
        }
        for kept in request.kept:
            line = _("Records kept: %(count)s. Ground: %(ground)s.")
            line %= {"count": len(kept.records), "ground": grounds[kept.ground]}
            yield f"{self._category(kept.scope)} – {line}" if kept.scope else line
        if request.spared:
            line = _("Records about other people that name you, and that we must keep for now: %(count)s.")
            yield line % {"count": len(request.spared)}
        for certificate in request.certificates:
            yield _("The certificate of erasure has the number %(id)s.") % {"id": certificate}

    def _systems(self, consumers: Iterable[str]) -> str:
        return "; ".join(f"{self._called(each)} ({each})" for each in consumers)

    def _recipients(self) -> Iterator[str]:
        _, request = self.gettext, self.request
        waiting = {each.consumer for each in request.notices if each.state != "confirmed"}
        if request.notify and not request.nothing_stopped:
            yield _("These recipients had received the data: %(names)s.") % {
                "names": "; ".join(dict.fromkeys(map(self._called, request.notify)))
            }
        if confirmed := sorted({each.consumer for each in request.notices} - waiting):
            yield _("These systems have confirmed our notice of it: %(names)s.") % {
                "names": self._systems(confirmed)
            }
        if waiting:
            names = {"names": self._systems(sorted(waiting))}
            yield _("These systems have not yet confirmed our notice of it: %(names)s.") % names


def write(reading: Reading, request: str, language: Language, addressee: str | None) -> Letter:
    found, version = describe(reading, request), processing_register.in_force(reading)
    processing = version.document if version else None
    wording, _ = _Wording(reading, found, processing, language), translations(language).gettext
    registered = merged(identities(reading, wording.subjects).values()).names if found.subject else ()
    name = addressee or next(iter(registered), None)
    sender = pages.contacts(processing.controller, language) if processing else []
    heading = [
        (_("Date"), pages.day(day_of(reading.now), language)),
        (_("Our reference"), found.id),
    ]
    body = [
        _("Dear %(name)s,") % {"name": name} if name else _("Dear Sir or Madam,"),
        *wording.paragraphs(),
        _("Yours sincerely,"),
        *([processing.controller.name] if processing else []),
    ]
    head = "\n".join(f"{label}: {value}" for label, value in (*sender, *heading))
    return Letter(
        request=found.id,
        language=language,
        title=wording.title(),
        text="\n\n".join([head, wording.title(), *body]) + "\n",
        html=pages.render("letter", language, title=wording.title(), facts=[*sender, *heading], body=body),
        warning=None if processing else NO_SENDER,
    )
