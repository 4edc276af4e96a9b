"""Rewrites a passage so that it stands alone for the models: who "I" is, and what question it replies to."""

import re
from dataclasses import dataclass

from attestmem.recall.corpus import Passage
from attestmem.recall.dates import MONTHS
from attestmem.recall.passages import key_words
from attestmem.recall.retrieval import Candidate

_PRONOUN = re.compile(r"\b(I|[Mm]y|[Mm]e|[Mm]ine|[Yy]ou|[Yy]our|[Ww]e|[Oo]ur)\b(?:['’](m|ve|ll|d|re)\b| (am|have|are)\b)?")
_VERBS = {"m": "is", "am": "is", "re": "is", "are": "is", "ve": "has", "have": "has", "ll": "will", "d": "would"}
SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s|$)|$)", re.DOTALL)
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


def render(candidate: Candidate, *, about: str | None, dated: bool = False) -> Rendering:
    """`about` is a name that the query gives and the passage leaves unsaid."""
    passage = candidate.passage
    lead = f"{about}: " if about else ""
    if passage.key:
        lead += f"{key_words(passage.key)[:_LONGEST_NAME]}: "
    if (previous := candidate.previous) and previous.record != passage.record:
        questions = [s for s in SENTENCE.findall(previous.text) if s.endswith("?")]
        if asked := " ".join(questions[-2:])[-_LONGEST_CONTEXT:]:
            lead += _in_third_person(asked, previous.speaker, passage.speaker)[0] + " "
    if passage.speaker:
        lead += f"{passage.speaker[:_LONGEST_NAME]}: "
    body, origins = _in_third_person(passage.text, passage.speaker, listener(candidate))
    tail = _day(passage) if dated else ""
    return Rendering(lead + body + tail, [-1] * len(lead) + origins + [-1] * len(tail))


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
