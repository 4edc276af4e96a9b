"""Rewrites a passage so that it stands alone for the models: who "I" is, and what question it replies to."""

import re
from collections.abc import Set
from dataclasses import dataclass

from attestmem.models.passages import key_words
from attestmem.projections.index.terms import terms
from attestmem.recall.gate.passages import Passage
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.text.dates import MONTHS

_PRONOUN = re.compile(
    r"\b(I|[Mm]y|[Mm]e|[Mm]ine|[Yy]ou|[Yy]our|[Ww]e|[Oo]ur)\b(?:['’](m|ve|ll|d|re)\b| (am|have|are)\b)?"
)
_VERBS = {
    "m": "is",
    "am": "is",
    "re": "is",
    "are": "is",
    "ve": "has",
    "have": "has",
    "ll": "will",
    "d": "would",
}
SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s|$)|$)", re.DOTALL)
_ADDRESS = re.compile(r"(?:,|(?<=\bHey)|(?<=\bHi)|(?<=\bThanks)) ([A-Z]\w\w+)(?=[,.!?])")
_PLEASANTRIES = frozenset(
    terms("thanks hi hello cool awesome great amazing sounds glad hear congrats nice bye appreciate")
)
_HEADLESS = re.compile(
    r"(?:Is|Was|Has|Had|Can|Cannot|Does|Did|Will|Takes|Took|Uses"
    r"|Wants|Needs|Likes|Loves|Hates|Dislikes|Enjoys|Prefers|Lives|Works|Owns|Pays|Plays|Speaks|Drives"
    r"|Drinks|Smokes|Reports|Denies|Asked|Reported|Declined|Moved) [^?]*$"
)
_LONGEST_NAME = 60
_LONGEST_CONTEXT = 160


@dataclass(frozen=True, slots=True)
class Rendering:
    """Text for a model. `origins` gives each character's offset in the passage, or -1 for context."""

    text: str
    origins: list[int]

    def locate(self, span: tuple[int, int] | None) -> tuple[int, int] | None:
        inside = [origin for origin in self.origins[slice(*span)] if origin >= 0] if span else []
        return (min(inside), max(inside) + 1) if inside else None


def listener(candidate: Candidate) -> str | None:
    other = candidate.previous or candidate.following
    return other.speaker if other and other.speaker != candidate.passage.speaker else None


def render(candidate: Candidate, query: Query, *, about: str | None, dated: bool = False) -> Rendering:
    """`about` is a name that the query gives and the passage leaves unsaid."""
    passage = candidate.passage
    # Someone who asks about "my car" is best matched by "my car".
    speaker = None if query.first_person else passage.speaker
    lead = f"{about}: " if about else ""
    # A note leaves out whom it is about, or calls them "I".
    whom = None if passage.speaker else about or query.role
    if not passage.speaker and not passage.key and _HEADLESS.match(passage.text):
        whom = whom or "The person"
        text = f"{whom} {passage.text[0].lower()}{passage.text[1:]}"
        tail = _day(passage) if dated else ""
        return Rendering(text + tail, [-1] * (len(whom) + 1) + [*range(len(passage.text))] + [-1] * len(tail))
    if passage.key:
        lead += f"{key_words(passage.key)[:_LONGEST_NAME]}: "
    if (previous := candidate.previous) and (asked := prompt(candidate)):
        asked = "".join(asked[i] for i in _unaddressed(asked, passage.speaker))
        lead += _in_third_person(asked, speaker and previous.speaker, speaker)[0] + " "
    addressed = listener(candidate)
    kept = _told(passage.text, query.stems, addressed) if addressed else range(len(passage.text))
    if speaker:
        lead += f"{speaker[:_LONGEST_NAME]}: "
    body, origins = _in_third_person("".join(passage.text[i] for i in kept), speaker or whom, addressed)
    tail = _day(passage) if dated else ""
    return Rendering(lead + body + tail, [-1] * len(lead) + [kept[i] for i in origins] + [-1] * len(tail))


def prompt(candidate: Candidate) -> str:
    """The questions that the passage replies to."""
    previous, passage = candidate.previous, candidate.passage
    if (
        not previous
        or previous.record == passage.record
        or (passage.speaker and previous.speaker == passage.speaker)
    ):
        return ""
    questions = [sentence for sentence in SENTENCE.findall(previous.text) if sentence.endswith("?")]
    return " ".join(questions[-2:])[-_LONGEST_CONTEXT:]


def _told(text: str, topic: Set[str], addressed: str) -> list[int]:
    """The offsets of a turn without its pleasantries and its questions about other things."""
    dropped: set[int] = set()
    for sentence in SENTENCE.finditer(text):
        found = set(terms(sentence[0]))
        idle = found & _PLEASANTRIES and found <= _PLEASANTRIES.union(terms(addressed))
        if (idle or sentence[0].endswith("?")) and topic.isdisjoint(found):
            dropped.update(range(sentence.start(), sentence.end() + 1))
    everything = _unaddressed(text, addressed)
    return [i for i in everything if i not in dropped] or everything


def _unaddressed(text: str, name: str | None) -> list[int]:
    """The offsets of the text without "Hey Sam" or ", Sam!", which the models take for a fact about Sam."""
    dropped: set[int] = set()
    for match in _ADDRESS.finditer(text) if name else ():
        if name and name.startswith(match[1]):
            dropped.update(range(*match.span()))
    return [i for i in range(len(text)) if i not in dropped]


def _day(passage: Passage) -> str:
    when = passage.occurred_at
    return f" (on {when.day} {MONTHS[when.month - 1].title()} {when.year})" if when else ""


def _in_third_person(text: str, speaker: str | None, addressed: str | None) -> tuple[str, list[int]]:
    pieces: list[str] = []
    origins: list[int] = []
    done = 0
    for match in _PRONOUN.finditer(text) if speaker else ():
        pronoun = match[1].lower()
        name = addressed if pronoun.startswith("you") else speaker
        if not name or name == speaker == addressed:
            continue
        name = name[:_LONGEST_NAME]
        written = f"{name}'s" if pronoun in ("my", "mine", "your", "our") else name
        if verb := match[2] or match[3]:
            written += f" {_VERBS[verb]}"
        pieces += [text[done : match.start()], written]
        origins += [*range(done, match.start()), match.start(), *[match.end() - 1] * (len(written) - 1)]
        done = match.end()
    return "".join([*pieces, text[done:]]), [*origins, *range(done, len(text))]
