"""Names in English text, and whether two of them can be the same person's."""

import re
from dataclasses import dataclass

from attestmem.projections.index.stopwords import ENGLISH
from attestmem.projections.index.terms import UNSPACED, fold
from attestmem.recall.gate.text.dates import MONTHS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


RELATIVES = _set(
    """mother mom mum father dad parent parents sister brother sibling wife husband spouse partner son
    daughter child children kid kids grandmother grandma grandfather grandpa grandson granddaughter
    aunt uncle cousin niece nephew friend neighbour neighbor colleague coworker boss girlfriend
    boyfriend fiance fiancee roommate"""
)
TITLES = _set("mr mrs ms miss mx dr prof professor sir")
ROLES = _set(
    "dr doctor gp nurse manager adviser advisor agent broker solicitor lawyer contact kin by with to"
)
# Words that open a sentence with a capital and are no part of the name that follows them.
_OPENERS = _set(
    """today yesterday tomorrow patient customer client member employee tenant student policyholder
    claimant user name note thanks thank hi hello dear yes okay ok sorry please last next tell list
    show give find describe monday tuesday wednesday thursday friday saturday sunday according based"""
)
# Words that open a note as a name would: "Rent is due", "Anna is due".
_NOTE_OPENERS = _set(
    """account address balance blood budget card charge claim contract cost credit date debit delivery
    deposit diagnosis dose email fee income interest invoice limit loan order password phone plan
    policy premium price rate reason refund rent salary service status terms test ticket total weight
    work denies drinks drives likes lives needs owns pays prefers reports smokes takes uses wants works"""
)
_COMMON_ENDINGS = ("ed", "ing", "lly", "tly", "tion", "sion", "ment", "ments", "ness", "ure", "age", "ancy")
_NOT_NAMES = (ENGLISH - {"don", "will"}) | TITLES | _OPENERS | RELATIVES
_STOPS = frozenset(".!?:\n")
_TOKEN = re.compile(rf"[^\W\d_{UNSPACED}]+")
_VERB = re.compile(
    r"['’]s\b| (?:is|was|has|had|will|can|does|did|[a-z]{2,}(?:ed|s)|took|got|went|paid|said|lost)\b"
)


@dataclass(frozen=True, slots=True)
class PersonName:
    """A run of capitalised words, folded, with its place and the word before it."""

    parts: tuple[str, ...]
    start: int
    end: int
    after: str = ""
    opens: bool = False

    def agrees(self, other: tuple[str, ...]) -> bool | None:
        """Maria Keller agrees with Keller, and disagrees with Anna Keller. None if nothing is shared."""
        mine, theirs = {_singular(p) for p in self.parts}, {_singular(p) for p in other}
        if not mine & theirs:
            return None
        return mine <= theirs or theirs <= mine or len(mine & theirs) > 1


def names(text: str) -> list[PersonName]:
    found: list[PersonName] = []
    tokens = list(_TOKEN.finditer(text))
    for place, match in enumerate(tokens):
        written = match[0]
        if not written[0].isupper() or len(written) < 2 or (word := fold(written)) in _NOT_NAMES:
            continue
        previous, previous_end = (tokens[place - 1][0].lower(), tokens[place - 1].end()) if place else ("", 0)
        gap = text[previous_end : match.start()]
        opens = not previous or (previous not in TITLES and not _STOPS.isdisjoint(gap))
        if found and found[-1].end == previous_end and gap in (" ", "-"):
            last = found.pop()
            found.append(PersonName((*last.parts, word), last.start, match.end(), last.after, last.opens))
        elif not (opens and _is_ordinary(word, text[match.end() : match.end() + 3])):
            found.append(PersonName((word,), *match.span(), "" if opens else previous, opens))
    return [name for name in found if not (len(name.parts) == 1 and name.parts[0] in MONTHS)]


def protagonist(text: str, found: list[PersonName]) -> PersonName | None:
    """The name that a note is about, if it has one: the first that owns or does something."""
    for name in found:
        if name.after in ROLES or name.after in RELATIVES or name.after in ("the", "a", "an", "at", "in"):
            continue
        if _VERB.match(text, name.end) or (len(name.parts) > 1 and (name.opens or name.after in _OPENERS)):
            return name
    return None


def _is_ordinary(word: str, following: str) -> bool:
    if word in ("will", "don"):
        return not re.match(r" [A-Z]", following) or word == "will"
    return is_common(word)


def is_common(word: str) -> bool:
    """Whether a folded word is unlikely to be a name, wherever it stands."""
    return word in _NOTE_OPENERS or (len(word) > 6 and word.endswith(_COMMON_ENDINGS))


def _singular(part: str) -> str:
    return part.removesuffix("s") if len(part) > 5 else part
