"""Putting a package together: the person's data, and no one else's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from gettext import NullTranslations

from sqlalchemy import func, select

from attestmem.access.lineage import Lineage, Record
from attestmem.access.schedules.dated_events import marks_of
from attestmem.access.schedules.deadline import EVENT
from attestmem.access.sight import Sight, acting
from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.requests import RequestExported
from attestmem.ledger.events.settings import Schedule
from attestmem.ledger.storage.database import chunks
from attestmem.models.entities import is_readable
from attestmem.models.recogniser import Recogniser
from attestmem.privacy import decisions
from attestmem.privacy.coverage import logged_at, sealed_reasons
from attestmem.privacy.decisions import Decision
from attestmem.privacy.disclosures import Disclosure, disclosure_list, expired_before
from attestmem.privacy.languages import ENGLISH, Language, duration, translations
from attestmem.privacy.masking import FreeText, Masking, free_texts
from attestmem.privacy.package import (
    NO_SENDER,
    AccessPackage,
    Assessment,
    Concern,
    PackageDraft,
    Permission,
    PortableRecord,
    ReviewItem,
)
from attestmem.privacy.readers import in_words, readers
from attestmem.privacy.requests import note_on, row_of, steps_of
from attestmem.privacy.review import left_out, log_given, officer, person_of, still_open
from attestmem.privacy.third_parties import is_part_of_a_name, registered_in
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.projections.tables.reads import kept_queries
from attestmem.projections.tables.record_tables import RecordRow, opinions
from attestmem.projections.tables.records import by_ids
from attestmem.records import processing_register
from attestmem.records.people.mask import Mask
from attestmem.records.people.register import Identity, Person, describe, identities, merged
from attestmem.retention.erasure.extent import touching
from attestmem.retention.expiry import policy_versions

_RELEASABLE = ("by_officer", "derived_from_others", "unreadable")
_UNLINKED = "Subjects that are called as the person is, have records, and are not linked to them: {:,}."
_NO_WORD_ON_DECISIONS = (
    "It does not say whether automated decisions are made. Set automated_decisions in the "
    "register of processing."
)


def _concerns(sight: Sight, subjects: Collection[str], rows: Sequence[RecordRow]) -> dict[str, Concern]:
    """The rows are in order of writing, so a source is judged before what derives from it."""
    found: dict[str, Concern] = {}
    theirs_alone: set[str] = set()
    for row in rows:
        if row.subject in subjects and theirs_alone.issuperset(row.sources.split()):
            theirs_alone.add(row.id)
        if row.erasure is not None and not sight.is_owner:
            found[row.id] = "erasure_held"
        elif row.subject not in subjects:
            found[row.id] = "about_someone_else"
        elif row.id not in theirs_alone:
            found[row.id] = "derived_from_others"
    return found


class Material:
    """All that a request's package is made from, before anything is masked."""

    def __init__(
        self, reading: Reading, sight: Sight, request: str, words: NullTranslations = ENGLISH
    ) -> None:
        self.subjects = subjects = person_of(reading, request)
        self.request, steps = row_of(reading, request), steps_of(reading, request)
        self.asked, whole = logged_at(reading, self.request.position), sight.widened()
        self.basis = decisions.basis(reading, self.request, steps)
        self.decisions = decisions.standing(reading, steps)
        self.reached = list(filter(whole.sees, touching(reading, subjects)))
        self.rows = {row.id: row for row in self.reached if self.asked.covers(row)}
        concerns = _concerns(sight, subjects, self.reached)
        self.withheld = {id: concerns[id] for id in self.rows if id in concerns}
        opened = [row for row in self.rows.values() if self.withheld.get(row.id, "by_officer") in _RELEASABLE]
        self.versions = Lineage(reading, whole).records(opened, slice(None))
        for version in self.versions:
            if not is_readable(version.text):
                self.withheld.setdefault(version.id, "unreadable")
        self.reasons: dict[str, str] = {}
        for id, decision in decisions.by_record(self.decisions).items():
            if id in self.rows:
                self._follow(id, decision)
        self.assessments = [*_corrections(self.versions), *_assessments(reading, [row.id for row in opened])]
        self.disclosures = disclosure_list(reading, subjects, words=words)
        scopes = {names.reveal(reading, row.scope) for row in self.rows.values() if row.subject in subjects}
        self.permissions = [
            Permission(
                recipient=each.principal,
                scope=each.scope,
                purpose=each.purpose if each.grant else words.gettext("Legal advice"),
                expires_at=each.expires_at,
            )
            for each in readers(reading, subjects)
            if scopes and each.scope in (None, *scopes)
        ]

    def _follow(self, record: str, decision: Decision) -> None:
        if decision.action == "withhold":
            self.withheld.setdefault(record, "by_officer")
            self.reasons |= {record: decision.reason} if decision.reason else {}
        elif self.withheld.get(record) in _RELEASABLE:
            del self.withheld[record]

    def texts(self) -> list[FreeText]:
        return free_texts([*self.versions, *self.assessments, *self.disclosures, *self.permissions])


def _masking(reading: Reading, recogniser: Recogniser, who: Person, material: Material, mark: str) -> Masking:
    """It knows the people whom the records concern, and the registered people whom the texts name."""
    rows, subjects = material.reached, material.subjects
    texts = [each for each in material.texts() if each.record not in material.withheld]
    sources = by_ids(reading.connection, [source for row in rows for source in row.sources.split()]).values()
    concerned = {each for row in (*rows, *sources) for each in (row.subject, *row.mentions.split())}
    others = {each for handle in concerned.difference(subjects) for each in person(reading, handle)}
    keys = {names.reveal(reading, handle) for handle in others}
    # A hold can keep a record that mentions someone whose name is erased.
    keys.update(name for version in material.versions for name in version.mentions)
    own = Identity(names=(*who.names, *who.subjects), identifiers=who.identifiers)
    known = Identity(names=tuple(key for key in keys.difference(who.subjects) if key))
    named = registered_in(reading, (each.text for each in texts), own, subjects)
    mask = Mask(merged([known, named, *identities(reading, others).values()]), own, mark)
    return Masking(texts, mask, recogniser, partial(is_part_of_a_name, reading), material.decisions)


def _portable(shown: Record, written: Record) -> PortableRecord:
    fields = {name: getattr(shown, name) for name in PortableRecord.model_fields}
    # Two refs could be masked alike, which an import would refuse.
    return PortableRecord(**fields | {"ref": shown.ref if shown.ref == written.ref else None})


def _assessments(reading: Reading, ids: Sequence[str]) -> list[Assessment]:
    stated = select(opinions).where(opinions.c.stance != "overrule")
    rows = sorted(
        row
        for chunk in chunks(ids)
        for row in reading.connection.execute(stated.where(opinions.c.record.in_(chunk)))
    )
    notes = reading.ledger.parts(reading.connection, "note", [row.position for row in rows])
    return [
        Assessment(
            record=row.record,
            version=row.version,
            time=from_micros(row.time),
            stance=row.stance,
            reason=notes[row.position].decode() if row.position in notes else None,
        )
        for row in rows
    ]


def _corrections(written: Sequence[Record]) -> list[Assessment]:
    return [
        Assessment(
            record=each.id, version=each.version, time=each.recorded_at, stance="correct", reason=each.reason
        )
        for each in written
        if each.reason
    ]


def _in_words(schedule: Schedule, language: Language) -> tuple[str, ...]:
    _ = translations(language).gettext
    starts = {
        "logged": _("%(length)s after it was recorded"),
        "occurred": _("%(length)s after it happened"),
        "last_record": _("%(length)s after your last record in this category"),
    }
    rules = dict.fromkeys(
        starts.get(rule.start, _("%(length)s after the event “%(event)s”"))
        % {"length": duration(rule.length, language), "event": rule.start.removeprefix(EVENT)}
        for rule in schedule.rules
    )
    return (
        *rules,
        *([_("The latest of these applies.")] if len(rules) > 1 else []),
        *([_("The period runs on to the end of that year.")] if schedule.year_end else []),
    )


def _assemble(
    reading: Reading, recogniser: Recogniser, sight: Sight, request: str, language: Language
) -> tuple[PackageDraft, Material]:
    words = translations(language)
    material = Material(reading, sight, request, words)
    subjects, withheld = material.subjects, material.withheld
    who = (describe(reading, subjects[0]) if subjects else None) or Person(subject="", subjects=())
    masking = _masking(reading, recogniser, who, material, words.gettext("[another person]"))
    masked = masking.applied
    written = [each for each in material.versions if each.id not in withheld]
    versions = [_portable(masked(record), record) for record in written]
    current = {version.id: version for version in versions}
    policy, logged = policy_versions.in_force(reading).policy, processing_register.in_force(reading)
    register = logged.document if logged else None
    scopes = dict.fromkeys(each.scope for each in current.values())
    queries = select(func.count(kept_queries.c.slot.distinct())).where(kept_queries.c.subject.in_(subjects))
    outside = left_out(reading, recogniser, sight, subjects)
    told: list[Disclosure | Permission] = [*material.disclosures, *material.permissions]
    purposes: defaultdict[str, list[str]] = defaultdict(list)
    for each in material.permissions:
        purposes[each.recipient] += filter(None, [masked(each).purpose])
    recipients: dict[str, dict[str, None]] = {}
    for principal, item in {each.recipient: each for each in told}.items():
        called = in_words(reading, principal, purposes[principal], register, words)
        recipients.setdefault(masked(item).recipient, {})[called] = None
    package = AccessPackage(
        request=request,
        **dict(who),
        created_at=from_micros(reading.now),
        records=tuple(current.values()),
        earlier_versions=tuple(each for each in versions if each is not current[each.id]),
        derived_from={
            record.id: sources
            for record in written
            if (sources := tuple(each for each in record.derived_from if each in current))
        },
        assessments=tuple(masked(each) for each in material.assessments if each.record not in withheld),
        disclosures=tuple(map(masked, material.disclosures)),
        disclosures_since=expired_before(reading),
        permissions=tuple(map(masked, material.permissions)),
        recipients={account: "; ".join(called) for account, called in recipients.items()},
        kept_for={scope: policy.ages(scope).max_age for scope in scopes},
        schedules={
            scope: _in_words(schedule, language)
            for scope in scopes
            if (schedule := sight.limits.policy.schedule_of(names.handle(reading, "scope", scope)))
            and not schedule.forever
        },
        events={
            name: events
            for subject in subjects
            if (name := names.reveal(reading, subject)) and (events := marks_of(reading, subject))
        },
        records_withheld=len(withheld),
        reasons_withheld=material.reasons,
        language=language,
        partial=material.asked.partial,
        queries_kept=reading.connection.scalar(queries) or 0,
        unreviewed=len(outside.unreviewed),
        automated_decisions=register.automated_decisions if register else None,
        controller=register.controller if register else None,
        processing={key: each for key, each in register.scopes.items() if key in scopes} if register else {},
    )
    texts = masking.marked()
    touched = {each.record for each in texts if each.masks}
    touched.update(id for id in current if set(material.rows[id].mentions.split()).difference(subjects))
    review = [ReviewItem(record=id, concern="names_masked", included=True) for id in current if id in touched]
    review += [ReviewItem(record=record, concern=why, included=False) for record, why in withheld.items()]
    warnings = {
        NO_SENDER: register is None,
        _NO_WORD_ON_DECISIONS: register is not None and not register.automated_decisions,
        _UNLINKED.format(outside.unlinked): outside.unlinked,
    }
    draft = PackageDraft(
        package=package,
        review=tuple(review),
        warnings=tuple(warning for warning, applies in warnings.items() if applies),
        texts=texts,
        decisions=tuple(material.decisions),
        withheld=tuple({each.id: each for each in material.versions if each.id in withheld}.values()),
    )
    return draft, material


def make(
    store: Store, recogniser: Recogniser, principal: str, request: str, language: Language, *, final: bool
) -> PackageDraft:
    """It is made outside the append lock, and again if something in it was withdrawn meanwhile.

    Only the `final` one is a step of the request. A draft is logged as the officer's reading.
    """
    while True:
        with store.reading() as reading:
            made, material = _assemble(reading, recogniser, officer(reading, principal), request, language)
        given = [each for each in material.versions if not (final and each.id in material.withheld)]
        ids = list({each.id: None for each in given})
        with store.writing() as writing:
            sight = acting(writing, principal)
            if person_of(writing, request) != material.subjects or still_open(writing, sight, ids) != set(
                ids
            ):
                continue
            log_given(writing, sight, "export" if final else "review", request, given)
            if final:
                row, counts = material.request, {"records": len(ids), "withheld": len(material.withheld)}
                writing.append(
                    RequestExported(request=request, by=sight.principal, **counts),
                    reasons=sealed_reasons(writing, row, material.reasons),
                    basis=note_on(writing, row, material.basis),
                )
            return made
