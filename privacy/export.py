"""Putting a package together: the person's data, and no one else's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from gettext import NullTranslations
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import func, select

from attestmem.access.lineage import Lineage, Record
from attestmem.access.schedules.dated_events import marks_of
from attestmem.access.schedules.deadline import EVENT
from attestmem.access.sight import Sight, acting, limits
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RequestExported
from attestmem.ledger.events.settings import Schedule
from attestmem.ledger.storage.database import chunks
from attestmem.privacy import mentions
from attestmem.privacy.coverage import logged_at, sealed_reasons
from attestmem.privacy.disclosures import disclosure_list, expired_before
from attestmem.privacy.languages import Language, duration, translations
from attestmem.privacy.package import (
    AccessPackage,
    Assessment,
    Concern,
    Export,
    Permission,
    PortableRecord,
    ReviewItem,
)
from attestmem.privacy.requests import row_of
from attestmem.privacy.review import log_given, officer, person_of, still_open
from attestmem.privacy.third_parties import registered_in
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force
from attestmem.projections.tables.people import person
from attestmem.projections.tables.reads import kept_queries
from attestmem.projections.tables.record_tables import RecordRow, opinions
from attestmem.projections.tables.records import by_ids
from attestmem.records import processing_register
from attestmem.records.people.labels import texts_in
from attestmem.records.people.mask import Mask
from attestmem.records.people.register import Identity, Person, describe, identities, merged
from attestmem.retention.erasure.extent import touching
from attestmem.retention.expiry import policy_versions

Shown = TypeVar("Shown", bound=BaseModel)

# The free text of a record, an assessment, a disclosure and a permission.
_MASKED = frozenset({*mentions.FIELDS, "reason", "purpose", "user"})


@dataclass(frozen=True, slots=True)
class Choices:
    """The officer's, for one package. The records are given by id."""

    withhold: set[str]
    release: set[str]
    reasons: Mapping[str, str]
    language: Language


def _withheld(
    sight: Sight, subjects: Collection[str], rows: Sequence[RecordRow], release: Collection[str]
) -> dict[str, Concern]:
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
        elif row.id not in theirs_alone and row.id not in release:
            found[row.id] = "derived_from_others"
    return found


def _free_text(item: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in item if name in _MASKED}


def _mask(
    reading: Reading,
    who: Person,
    subjects: Sequence[str],
    rows: Sequence[RecordRow],
    items: Sequence[BaseModel],
    words: NullTranslations,
) -> Mask:
    """For the people whom the rows are known to concern, and the registered people whom the items name."""
    sources = by_ids(reading.connection, [source for row in rows for source in row.sources.split()]).values()
    concerned = {each for row in (*rows, *sources) for each in (row.subject, *row.mentions.split())}
    others = {each for handle in concerned.difference(subjects) for each in person(reading, handle)}
    keys = {names.reveal(reading, handle) for handle in others}
    # A hold can keep a record that mentions someone whose name is erased.
    keys.update(name for item in items if isinstance(item, Record) for name in item.mentions)
    own = Identity(names=(*who.names, *who.subjects), identifiers=who.identifiers)
    texts = (text for item in items for text in texts_in(list(_free_text(item).values())))
    known = Identity(names=tuple(key for key in keys.difference(who.subjects) if key))
    named = registered_in(reading, texts, own, subjects)
    called = merged([known, named, *identities(reading, others).values()])
    return Mask(called, own, words.gettext("[another person]"))


def _masked(item: Shown, mask: Mask) -> Shown:
    return item.model_copy(update={name: mask(value) for name, value in _free_text(item).items()})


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


def _permissions(reading: Reading, subjects: Sequence[str], scopes: Collection[str]) -> list[Permission]:
    """Without the grants that an objection or a restriction of part has taken the person out of."""
    excluded = limits(reading).exclusions
    covering = grants.c.subject.in_(subjects) | grants.c.subject.is_(None)
    wanted = select(grants).where(covering, grants.c.read, in_force(grants)).order_by(grants.c.began)
    return [
        Permission(
            recipient=names.principal_name(reading, row.principal),
            scope=row.scope and names.reveal(reading, row.scope),
            purpose=reading.ledger.text(reading.connection, row.began),
            expires_at=None if row.expires_at is None else from_micros(row.expires_at),
        )
        for row in reading.connection.execute(wanted).all()
        if scopes
        and (row.scope is None or row.scope in scopes)
        and (row.expires_at is None or reading.now < row.expires_at)
        and (
            row.emergency
            or not all(
                excluded.bars(subjects[0], each, row.id) for each in ([row.scope] if row.scope else scopes)
            )
        )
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
    reading: Reading,
    sight: Sight,
    request: str,
    subjects: Sequence[str],
    choices: Choices,
) -> tuple[Export, list[Record]]:
    """The export, and the versions in it."""
    who = (describe(reading, subjects[0]) if subjects else None) or Person(subject="", subjects=())
    whole = sight.widened()
    reached = list(filter(whole.sees, touching(reading, subjects)))
    asked = logged_at(reading, row_of(reading, request).position)
    rows = list(filter(asked.covers, reached))
    own = [row for row in rows if row.subject in subjects]
    withheld = _withheld(sight, subjects, reached, choices.release)
    withheld = {row.id: withheld[row.id] for row in rows if row.id in withheld}
    # A reason may also be given for a record that is left out anyway.
    chosen = {*choices.withhold.difference(withheld.keys() & choices.reasons), *choices.release}
    if chosen - {row.id for row in own}:
        raise InvalidInput("an id to withhold or release is not that of one of this subject's records")
    withheld.update((record, "by_officer") for record in choices.withhold & chosen)
    given = [row for row in rows if row.id not in withheld]
    written = Lineage(reading, whole).records(given, slice(None))
    words = translations(choices.language)
    assessments = [*_corrections(written), *_assessments(reading, [row.id for row in given])]
    disclosures = disclosure_list(reading, subjects, words=words)
    permissions = _permissions(reading, subjects, {row.scope for row in own})
    mask = _mask(reading, who, subjects, reached, [*written, *assessments, *disclosures, *permissions], words)
    versions = [_portable(_masked(record, mask), record) for record in written]
    current = {version.id: version for version in versions}
    mentioning = {row.id for row in given if set(row.mentions.split()).difference(subjects)}
    masked = {
        record.id: None
        for record, shown in zip(written, versions, strict=True)
        if record.id in mentioning or shown != _portable(record, record)
    }
    policy, processing = policy_versions.in_force(reading).policy, processing_register.in_force(reading)
    scopes = dict.fromkeys(each.scope for each in current.values())
    queries = select(func.count(kept_queries.c.slot.distinct())).where(kept_queries.c.subject.in_(subjects))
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
        assessments=tuple(_masked(each, mask) for each in assessments),
        disclosures=tuple(_masked(each, mask) for each in disclosures),
        disclosures_since=expired_before(reading),
        permissions=tuple(_masked(each, mask) for each in permissions),
        kept_for={scope: policy.ages(scope).max_age for scope in scopes},
        schedules={
            scope: _in_words(schedule, choices.language)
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
        reasons_withheld=dict(choices.reasons),
        language=choices.language,
        partial=asked.partial,
        queries_kept=reading.connection.scalar(queries) or 0,
        unreviewed=len(mentions.unreviewed(reading, sight, subjects)),
        controller=processing.document.controller if processing else None,
        processing={scope: each for scope, each in processing.document.scopes.items() if scope in scopes}
        if processing
        else {},
    )
    review = [ReviewItem(record=record, concern="names_masked", included=True) for record in masked]
    review += [ReviewItem(record=record, concern=why, included=False) for record, why in withheld.items()]
    return Export(package=package, review=tuple(review)), written


def export(store: Store, principal: str, request: str, choices: Choices) -> Export:
    """The package is made outside the append lock, and again if something in it was withdrawn meanwhile."""
    while True:
        with store.reading() as reading:
            sight, subjects = officer(reading, principal), person_of(reading, request)
            made, written = _assemble(reading, sight, request, subjects, choices)
        ids = [each.id for each in made.package.records]
        with store.writing() as writing:
            sight = acting(writing, principal)
            if person_of(writing, request) == subjects and len(still_open(writing, sight, ids)) == len(ids):
                log_given(writing, sight, "export", request, written)
                counts = {"records": len(ids), "withheld": made.package.records_withheld}
                reasons = sealed_reasons(writing, row_of(writing, request), choices.reasons)
                writing.append(
                    RequestExported(request=request, by=sight.principal, **counts), reasons=reasons
                )
                return made
