"""Whether part of a name in a text may mean its bearer.

For Rosa Keller, `Tom Keller` and `Rosa Meier` are other people: another name stands where the rest of hers
would. In `Phoned Keller` and `Met Rosa Tuesday` none does. The recogniser tells these apart, and is asked
only where the capitals leave a doubt.
"""

from collections.abc import Callable, Sequence

from attestmem.models.entities import is_unusual
from attestmem.records.people import spelling
from attestmem.records.people.labels import Spot
from attestmem.records.people.numbers import Span
from attestmem.records.people.spelling import Word

_LONGEST_ENDING = 3


def _in_order(name: str) -> list[str]:
    """The name's words, with the given name first even if it is stored as `Keller, Rosa`."""
    family, _, given = name.partition(",")
    return [spelling.stem(word.plain) for word in spelling.words(f"{given} {family}")]


def _could_be_another_name(word: Word, own: Sequence[str]) -> bool:
    plain = spelling.stem(word.plain)
    inflected = any(plain.startswith(each) and len(plain) - len(each) <= _LONGEST_ENDING for each in own)
    return word.written[0].isupper() and not inflected


def may_be_theirs(
    text: str, parts: Sequence[Word], first: int, spot: Spot, names: Callable[[], Sequence[Span]]
) -> bool:
    """`spot` is part of a name, and begins at the word `first` of the text's `parts`."""

    def in_one_name(left: Word, right: Word) -> bool:
        return any(start <= left.start and right.end <= end for start, end in names())

    begins, ends, own = parts[first], parts[spot.last], _in_order(spot.label)
    if begins.written.islower():
        return is_unusual(begins.written) or in_one_name(begins, ends)
    before = parts[first - 1 : first] if spelling.stem(begins.plain) != own[0] else ()
    after = parts[spot.last + 1 : spot.last + 2] if spelling.stem(ends.plain) != own[-1] else ()
    pairs = [*((word, word, begins) for word in before), *((word, ends, word) for word in after)]
    return not any(
        text[left.end : right.start] in (" ", "-")
        and _could_be_another_name(word, own)
        and in_one_name(left, right)
        for word, left, right in pairs
    )
