"""Which names an auditor is not shown: those that would identify a subject."""

from attestmem.projections import tombstones
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.records.people import lookup, spelling
from attestmem.records.people.register import identities


def is_a_subject(reading: Reading, principal: str) -> bool:
    """As a user of their own memory is, or was until their erasure."""
    return bool(names.find(reading, "subject", principal)) or tombstones.stands(
        reading, [("subject", principal)]
    )


def names_a_subject(reading: Reading, text: str) -> bool:
    """Whether an end user or a purpose holds a subject, or a registered name or identifier, whole."""
    said = tombstones.phrases(text) | {tombstones.spoken(text)}
    handles = lookup.candidates(reading, {spelling.CODE + spelling.compact(each) for each in said})
    called = [name for handle in handles if (name := names.reveal(reading, handle))]
    called += [
        label for each in identities(reading, handles).values() for label in (*each.names, *each.identifiers)
    ]
    return not said.isdisjoint(map(tombstones.spoken, called)) or tombstones.stands(
        reading, [("spoken subject", each) for each in said]
    )
