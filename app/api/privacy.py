"""`memory.privacy`: requests from intake to answer."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import partial
from typing import Annotated, cast

from pydantic import BeforeValidator, Field

from attestmem.api.audit import Until
from attestmem.api.consumers import NoticeCalls
from attestmem.api.operation import OFFICERS, composite, operation
from attestmem.audit.folder import as_path
from attestmem.inputs.arguments import MAX_LINKS, Links, Name, Names, Note, Time
from attestmem.ledger.clock import to_fact
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.packages import PackageAction
from attestmem.ledger.events.reads import AuditRead
from attestmem.ledger.events.requests import RefusalGround, RequestKind
from attestmem.privacy import answers, editing, export, readers, requests, restriction, review
from attestmem.privacy.deadlines import MOST_EXTRA_MONTHS, read_day
from attestmem.privacy.decisions import Decision
from attestmem.privacy.disclosures import Disclosure, DisclosurePage, disclosure_page
from attestmem.privacy.editing import Wish
from attestmem.privacy.languages import Language
from attestmem.privacy.mentions import Mention
from attestmem.privacy.package import Export, Letter, PackageDraft
from attestmem.privacy.readers import Reader
from attestmem.privacy.requests import PrivacyRequest
from attestmem.privacy.review import Review
from attestmem.projections import retirement
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.records.pages import Limit, Page, everything
from attestmem.retention.expiry.changes import changing
from attestmem.retention.misses import with_near_matches

Day = Annotated[date, BeforeValidator(read_day)]
Reasons = Annotated[Mapping[Name, Note], Field(max_length=MAX_LINKS)]


class Privacy(NoticeCalls):
    """A call on a request raises `NotFound` for an unknown `id`.

    One that changes a request gives it as it then stands, and raises `InvalidInput` if its kind or its
    state does not allow the step.
    """

    def _described(self, id: str) -> PrivacyRequest:
        with self._store.reading() as reading:
            return requests.describe(reading, id)

    @operation("privacy.receive", OFFICERS, any_time=True)
    def receive(
        self,
        kind: RequestKind,
        *,
        subject: Name,
        received_on: Day | None = None,
        note: Note | None = None,
        scope: Name | None = None,
        purpose: Note | None = None,
        records: Links | None = None,
    ) -> PrivacyRequest:
        """Log a request. It is due one calendar month after the day of receipt, by default today in UTC.

        It is about all the person's data, or only about a `scope`, some `records` (ids) and, for an objection
        or a restriction, the grants with a `purpose`. A withdrawal of consent is logged as an objection.
        """
        if records is not None and not records:
            raise InvalidInput("records must not be empty; leave it out for a request about all of them")
        with self._store.writing() as writing:
            by = self._by(writing)
            request = requests.receive(
                writing,
                by,
                kind,
                subject,
                received_on,
                note,
                scope=scope,
                purpose=purpose,
                records=records or (),
            )
        found = self._described(request)
        return with_near_matches(
            self._store, self._principal, found, found.warning, subject, "privacy.receive"
        )

    @operation("privacy.request", OFFICERS, repeatable=True, log_read=True, any_time=True)
    def request(self, id: Name) -> PrivacyRequest:
        """One request, with its history."""
        answers.settle(self._store, self._principal)
        return self._described(id)

    @operation("privacy.requests", OFFICERS, repeatable=True, log_read=True)
    def requests_page(
        self,
        *,
        subject: Name | None = None,
        closed: bool = False,
        overdue: bool = False,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> Page[PrivacyRequest]:
        """One page of the pending requests, earliest deadline first: `closed` ones too, or only `overdue`."""
        answers.settle(self._store, self._principal)
        with self._store.reading() as reading:
            handle = None if subject is None else names.handle(reading, "subject", subject)
            return requests.listed(reading, handle, cursor, limit, closed=closed, overdue=overdue)

    @composite
    def requests(
        self, *, subject: str | None = None, closed: bool = False, overdue: bool = False
    ) -> list[PrivacyRequest]:
        """All the requests that `requests_page` gives."""
        found = everything(partial(self.requests_page, subject=subject, closed=closed, overdue=overdue))
        # One that is extended between two pages comes again, under its new deadline.
        return sorted({each.id: each for each in found}.values(), key=lambda each: each.due_on)

    @operation("privacy.extend", OFFICERS)
    def extend(
        self,
        id: Name,
        *,
        reason: Note,
        months: Annotated[int, Field(strict=True, ge=1, le=MOST_EXTRA_MONTHS)] = MOST_EXTRA_MONTHS,
    ) -> PrivacyRequest:
        """Put the deadline back. This is possible in the first month, and by two months in all."""
        with self._store.writing() as writing:
            requests.extend(writing, self._by(writing), id, months, reason)
        return self._described(id)

    @operation("privacy.refuse", OFFICERS)
    def refuse(self, id: Name, *, ground: RefusalGround, reason: Note) -> PrivacyRequest:
        """Close a request without doing what it asks."""
        with self._store.writing() as writing:
            spent = requests.refuse(writing, self._by(writing), id, ground, reason)
        retirement.destroy(self._store, spent)
        return self._described(id)

    @operation("privacy.search", OFFICERS, repeatable=True, any_time=True)
    def search(self, subject: Name) -> list[Mention]:
        """Other subjects' records that seem to name the person without listing them in `mentions`.

        Gives each one's id and why, closest first, but no text. Those that were reviewed are left out.
        """
        return review.search(self._store, self._runtime.recogniser, self._principal, subject)

    @operation("privacy.review", OFFICERS, repeatable=True)
    def review(self, request: Name) -> Review:
        """The records of an unanswered request's person, with their history, and the mentions to review.

        Each record is logged as read by the officer.
        """
        return review.review(self._store, self._runtime.recogniser, self._principal, request)

    @operation("privacy.confirm", OFFICERS, repeatable=True)
    def confirm(self, request: Name, records: Links) -> None:
        """Say that these mentions do name the request's person, so that erasures and holds reach them.

        Raises `InvalidInput` for a record that was not proposed. `dismiss` takes the decision back.
        """
        with self._store.writing() as writing:
            review.decide(writing, self._acting(writing), request, records, confirmed=True)

    @operation("privacy.dismiss", OFFICERS, repeatable=True)
    def dismiss(self, request: Name, records: Links) -> None:
        """Say that these mentions are not of the request's person. One is proposed again if it is corrected.

        Raises `InvalidInput` for a record that was not proposed.
        """
        with changing(self._store, self._principal) as change:
            sight = self._acting(change.writing)
            change.make(
                "dismiss", partial(review.decide, change.writing, sight, request, records, confirmed=False)
            )

    @operation("privacy.draft", OFFICERS, repeatable=True)
    def draft(self, id: Name, *, language: Language = "en") -> PackageDraft:
        """The package as it would go now, with where each text is masked and the decisions that stand.

        It does not count as the request's package. Each record is logged as read by the officer.
        """
        return export.make(self._store, self._runtime.recogniser, self._principal, id, language, final=False)

    @operation("privacy.decide", OFFICERS, log_read=True)
    def decide(
        self,
        id: Name,
        action: PackageAction,
        *,
        record: Name | None = None,
        passage: Note | None = None,
        reason: Note | None = None,
    ) -> list[Decision]:
        """Withhold or release a `record`, or mask or unmask a `passage`, in every package of this request.

        A passage is looked for in the `record`, or without one wherever the package has it now. The person is
        told the `reason` for withholding. Gives the decisions that stand.
        """
        return editing.decide(self._store, self._principal, id, [Wish(action, record, passage, reason)])

    @operation("privacy.undo", OFFICERS, repeatable=True, log_read=True)
    def undo(self, id: Name, decision: Name) -> list[Decision]:
        """Take back a decision about the request's package, by its id. Gives those that stand."""
        with self._store.writing() as writing:
            return editing.undo(writing, self._by(writing), id, decision)

    @operation("privacy.package", OFFICERS)
    def package(
        self,
        id: Name,
        *,
        withhold: Names = (),
        release: Names = (),
        reasons: Reasons | None = None,
        language: Language = "en",
    ) -> Export:
        """The data of an unanswered request's person, and the records that the officer should review.

        Records in `withhold` are left out, and so are those in `reasons`, which says by id what the person is
        told of why. Those in `release` go out although they derive from someone else's. These are kept as
        `decide` keeps them. Other people's names, addresses and numbers are masked. `language` is that of the
        package's own words. Raises `ServiceUnavailable` if the model that finds names cannot be loaded.
        """
        why = {**dict.fromkeys(withhold), **(reasons or {})}
        wishes = [Wish("release", record) for record in release if record not in why]
        wishes += [Wish("withhold", record, reason=reason) for record, reason in why.items()]
        if wishes:
            editing.decide(self._store, self._principal, id, wishes)
        made = export.make(self._store, self._runtime.recogniser, self._principal, id, language, final=True)
        return Export(package=made.package, review=made.review, warnings=made.warnings)

    @composite
    def export(
        self,
        id: str,
        folder: str | os.PathLike[str],
        *,
        withhold: Sequence[str] = (),
        release: Sequence[str] = (),
        reasons: Mapping[str, str] | None = None,
        language: Language = "en",
    ) -> Export:
        """Write the package as package.html and package.json, on this machine. The request stays open."""
        from attestmem.privacy.documents import package_files

        out = as_path(folder, "folder")
        package_files.check_folder(out, self.request(id).id)
        made = self.package(
            id, withhold=tuple(withhold), release=tuple(release), reasons=reasons, language=language
        )
        package_files.write(made.package, out)
        return made

    @operation("privacy.letter", OFFICERS, repeatable=True, log_read=True)
    def letter(self, id: Name, *, language: Language = "en", addressee: Name | None = None) -> Letter:
        """The letter that tells the person where a request stands: received, extended, refused or answered.

        It greets `addressee`, or else the person's first registered name, which an erasure has taken. The
        controller's details come from the register of processing. Nothing is stored or sent.
        """
        from attestmem.privacy.documents import letter

        answers.settle(self._store, self._principal)
        with self._store.reading() as reading:
            return letter.write(reading, id, language, addressee)

    @operation("privacy.fulfil", OFFICERS, erases=True, any_time=True)
    def fulfil(
        self,
        id: Name,
        *,
        note: Note | None = None,
        refused: Reasons | None = None,
        reason: Note | None = None,
        expect: Name | None = None,
    ) -> PrivacyRequest:
        """Stop a use or erase; or close a request whose package or corrections have been made.

        A rectification that names records closes only if each was corrected, or `refused` says by id why it
        was not. An erasure takes a `reason` and an `expect` as `erase` does, and is refused as that is. The
        answer's `unreviewed` counts the mentions that were neither confirmed nor dismissed. A package that
        is out of date closes the request only with a `note`, and the letter then says so.
        """
        with self._store.reading() as reading:
            sight, subjects = review.officer(reading, self._principal), review.person_of(reading, id)
            outside = review.left_out(reading, self._runtime.recogniser, sight, subjects)
        with self._store.writing() as writing:
            by = self._by(writing)
            spent = answers.act_on(
                writing, by, id, note, outside, refused=refused or {}, reason=reason, expect=expect
            )
            erasing = requests.row_of(writing, id).kind == "erasure"
        retirement.destroy(self._store, spent)
        if erasing:
            self._runtime.eraser.finish()
            answers.settle(self._store, self._principal)
        return self._described(id)

    @operation("privacy.lift", OFFICERS, erases=True, repeatable=True, log_read=True)
    def lift(self, id: Name, *, dry_run: bool = False, expect: Name | None = None) -> PrivacyRequest:
        """End the restriction or the objection that a request brought about, also after the person's erasure.

        The answer's `effect` has what expires because of it. `dry_run` and `expect` are as for
        `retention.release`.
        """
        with changing(self._store, self._principal, dry_run, expect) as change:
            effect = restriction.lift(change, id)
        if not dry_run:
            self._runtime.eraser.finish()
        return self._described(id).model_copy(update={"effect": effect})

    @operation("privacy.readers", OFFICERS, repeatable=True, log_read=True)
    def readers(self, subject: Name) -> list[Reader]:
        """Who, besides the owners, can read the person's records now, and for which purposes."""
        with self._store.reading() as reading:
            return list(readers.readers(reading, person(reading, names.handle(reading, "subject", subject))))

    @operation("privacy.disclosures", OFFICERS, repeatable=True)
    def disclosures_page(
        self,
        subject: Name,
        *,
        since: Time | None = None,
        until: Until | None = None,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> DisclosurePage:
        """One page of the reads that gave out the person's records, with recipient and purpose."""
        if since and until and since >= until:
            raise InvalidInput("since must be before until")
        with self._store.writing() as writing:
            by = self._by(writing)
            known = names.find(writing, "subject", subject)
            handle = known.handle if known else None
            writing.append(AuditRead(by=by, operation="privacy.disclosures", subject=handle))
        with self._store.reading() as reading:
            start, end = to_fact(since) if since else 0, to_fact(until) if until else None
            return disclosure_page(
                reading, person(reading, handle) if handle else [], start, end, cursor, limit
            )

    @composite
    def disclosures(
        self,
        subject: str,
        *,
        since: datetime | date | str | None = None,
        until: datetime | date | str | None = None,
    ) -> list[Disclosure]:
        """Every read that gave out the person's records, oldest first, as far back as audit facts go."""
        return everything(
            partial(self.disclosures_page, subject, since=cast(datetime, since), until=cast(datetime, until))
        )
