"""Whose story a passage tells. `focus` holds the words of its sentence that is closest to the query."""

import re

from attestmem.projections.index import terms as index
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.text.names import RELATIVES

FIRST_PERSON = frozenset(("i", "my", "me", "mine", "myself", "we", "our", "us"))
_SECOND_PERSON = frozenset(("you", "your", "yours", "yourself", "ya"))
_RELATIVE_STEMS = frozenset(index.stem(word) for word in RELATIVES)
_EVASION = re.compile(
    r"\b(?:i (?:(?:don t|do not|can t|cannot|couldn t) (?:know|remember|recall|find|say|tell)"
    r"|(?:don t|do not) have (?:that|this|any|the|enough) (?:information|record|details)"
    r"|have no (?:idea|record)"
    r"|(?:m|am) not sure|(?:ll|will) (?:have to |need to )?(?:look \w+ up|find out|get back to you))"
    r"|let me (?:check|look|find out))\b"
)
_ABOUT_KNOWING = frozenset(("know", "remember", "recall", "find", "sure", "unsure", "check", "not", "t"))
_LONGEST_EVASION = 25


def evades(query: Query, focus: list[str]) -> bool:
    """Whether all that it says is that its speaker does not know."""
    if len(focus) > _LONGEST_EVASION or not _ABOUT_KNOWING.isdisjoint(query.words):
        return False
    text = " ".join(focus)
    return bool(_EVASION.search(text)) and not re.search(r"\d|(?<!sorry) but\b|\b(?:so|because)\b", text)


def voice_of(query: Query, candidate: Candidate, focus: list[str]) -> str | None:
    """Whose story a turn tells, when the query names one of the speakers."""
    passage = candidate.passage
    if not query.speakers or not passage.speaker:
        return None
    first, second = (bool(group.intersection(focus)) for group in (FIRST_PERSON, _SECOND_PERSON))
    party, *others = query.speakers
    if passage.id in party.spoke:
        return "speaks_of_listener" if second and not first and not others else "own_story"
    if any(passage.id in other.spoke for other in others):
        return "second_speaker"
    # A name set off by punctuation only addresses its bearer.
    mentioned = any(
        index.fold(word) in party.name.parts for word in re.findall(r"\w+(?=['’]s\b| [a-z])", passage.text)
    )
    if second or mentioned:
        return "told_by_other"
    return "other_speakers_story" if first else "other_speaker"


def relatives(query: Query, focus: list[str], stems: list[str]) -> dict[str, float]:
    asked = {term.stem for term in query.terms} & _RELATIVE_STEMS
    # "Her mother had a stroke" is not about her.
    opening = focus[:6]
    theirs = any(
        word in RELATIVES
        and (i == 0 or opening[i - 1] in ("s", "my", "his", "her", "their"))
        and "and" not in opening[i : i + 2]
        for i, word in enumerate(opening)
    )
    return {
        "about_relative": float(
            theirs and not asked and "who" not in query.words and "family" not in query.words
        ),
        "missing_relative": float(bool(asked) and not asked.intersection(stems)),
    }
