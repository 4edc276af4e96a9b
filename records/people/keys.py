"""The keys and words under which a subject or a registered identity is looked up."""

from collections.abc import Iterator

from attestmem.records.people import spelling
from attestmem.records.people.register import Identity


def subject_keys(subject: str) -> list[str]:
    return spelling.name_keys(subject) if spelling.is_wordy(subject) else spelling.identifier_keys(subject)


def full_name_keys(name: str) -> list[str]:
    """Keys that no longer name shares, so that a limit on results never cuts off the closest."""
    return [f"full {key}" for key in spelling.name_keys(name)[:1]]


def identity_keys(identity: Identity) -> Iterator[str]:
    for name in identity.names:
        yield from full_name_keys(name)
        yield from (*spelling.name_keys(name), *spelling.short_name_keys(name), *spelling.part_keys(name))
    for identifier in identity.identifiers:
        yield from spelling.identifier_keys(identifier)


def words_of(name: str) -> set[str]:
    """The words by which a name is found when it is misspelt or cut short."""
    return {form for word in spelling.main_words(name) for form in (word.plain, spelling.stem(word.plain))}
