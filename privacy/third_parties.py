"""The registered people whom a record names, who are masked before it is handed to its subject."""

from collections.abc import Collection, Iterable, Iterator

from attestmem.projections.session import Reading
from attestmem.records.people import lookup, spelling
from attestmem.records.people.keys import identity_keys
from attestmem.records.people.register import Identity, identities, merged

_MOST_BEARERS = 20


def _telling_keys(text: str) -> Iterator[str]:
    """Those that can point at one of many people, as a lone small word or a short number cannot."""
    parts = spelling.words(text)
    for first, word in enumerate(parts):
        for key, last in spelling.phrases(parts, first):
            code = "".join(each.plain for each in parts[first : last + 1])
            small_word = first == last and word.written.islower() and code.isalpha()
            short_number = code.isdigit() and len(code) < spelling.PHONE_DIGITS
            if not (key.startswith(spelling.PART) or small_word or short_number):
                yield key


def registered_in(
    reading: Reading, texts: Iterable[str], own: Identity, subjects: Collection[str]
) -> Identity:
    """What the registered people, other than `subjects`, are called whom the texts name."""
    # A namesake is not named by the person's own name.
    keys = {key for text in set(texts) for key in _telling_keys(text)}.difference(identity_keys(own))
    found = identities(reading, set(lookup.candidates(reading, keys)).difference(subjects))
    return merged([each for each in found.values() if not keys.isdisjoint(identity_keys(each))])


def is_part_of_a_name(reading: Reading, word: str) -> bool:
    """Whether anyone in the register has this word in a name."""
    keys = set(spelling.part_keys(word))
    bearers = identities(reading, lookup.candidates(reading, keys)[:_MOST_BEARERS]).values()
    return any(not keys.isdisjoint(identity_keys(each)) for each in bearers)
