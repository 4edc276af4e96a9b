"""Among like sections, such as each plan's dental cover, the request picks by the words of their headings.

To a model they answer equally well, and the later looks like an update of the earlier.
"""

from collections.abc import Iterable

from attestmem.projections.index.terms import terms
from attestmem.recall.corpus import Passage
from attestmem.recall.gate.text.tokens import Text

# Two texts that share this much of their words say the same thing of something else.
_ALIKE = 0.5


def are_other_sections(one: Passage, other: Passage) -> bool:
    """A turn's heading is only its thread's subject, and rows of different times are events."""
    headed = one.heading and other.heading and not (one.speaker or other.speaker)
    return bool(headed) and one.heading != other.heading and one.occurred_at == other.occurred_at


def _words(text: str) -> set[str]:
    return {each for each in terms(text) if not each[0].isdigit()}


def _are_alike(one: Passage, other: Passage) -> bool:
    titles = {(each.heading or "").rpartition(" > ")[2] for each in (one, other)}
    mine, theirs = _words(one.text), _words(other.text)
    return len(titles) == 1 or len(mine & theirs) >= _ALIKE * len(mine | theirs)


def passed_over(request: Text, passages: Iterable[Passage]) -> set[Passage]:
    """Those with a like section whose heading has all that theirs has of the request, and more."""
    asked = set(terms(request.written, request.language))
    named = {each: asked & set(terms(each.heading, request.language)) for each in passages if each.heading}
    return {
        one
        for one in named
        for other in named
        if named[one] < named[other]
        and named[other] - named[one] - set(terms(one.text, request.language))
        and are_other_sections(one, other)
        and _are_alike(one, other)
    }
