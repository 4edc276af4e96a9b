"""Whether part of a name in a text may mean its bearer, going by the words beside it.

For Rosa Keller, `Tom Keller` and `Rosa Meier` are other people: another name stands where the rest of hers
would. In `Mrs Keller`, `Schwester Rosa` and `Rosa Kellers Antrag` none does.
"""

from collections.abc import Sequence

from attestmem.inputs.titles import TITLES
from attestmem.records.people import spelling
from attestmem.records.people.labels import Spot
from attestmem.records.people.spelling import Word

_TITLES = {word.plain for titles in TITLES.values() for word in spelling.words(titles)}
_LONGEST_ENDING = 3


def _in_order(name: str) -> list[str]:
    """The name's words, with the given name first even if it is stored as `Keller, Rosa`."""
    family, _, given = name.partition(",")
    return [spelling.stem(word.plain) for word in spelling.words(f"{given} {family}")]


def _is_another_name(word: Word, own: Sequence[str]) -> bool:
    plain = spelling.stem(word.plain)
    inflected = any(plain.startswith(each) and len(plain) - len(each) <= _LONGEST_ENDING for each in own)
    return word.written[0].isupper() and not inflected and word.plain not in _TITLES


def _joined(text: str, left: Word, right: Word) -> bool:
    return text[left.end : right.start] in (" ", "-")


def may_be_theirs(text: str, parts: Sequence[Word], first: int, spot: Spot) -> bool:
    """`spot` is part of a name, and begins at the word `first` of the text's `parts`."""
    if parts[first].written.islower():
        return False
    own, last = _in_order(spot.label), spot.last
    before = first > 0 and _joined(text, parts[first - 1], parts[first]) and parts[first - 1]
    after = last + 1 < len(parts) and _joined(text, parts[last], parts[last + 1]) and parts[last + 1]
    given_name_replaced = (
        before and spelling.stem(parts[first].plain) != own[0] and _is_another_name(before, own)
    )
    surname_replaced = after and spelling.stem(parts[last].plain) != own[-1] and _is_another_name(after, own)
    return not (given_name_replaced or surname_replaced)
