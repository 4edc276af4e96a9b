"""Words the pairs that the trained judge is shown. Training and recall share this, so they cannot drift."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# A sentence, and apart from it its question marks, in any script that has them.
_SENTENCE = re.compile(r"((?:[^.!?。！？؟]+|[.!](?=\S))*)([?？؟]*)")
_LONGEST_LABEL = 60
_LONGEST_PROMPT = 160
_LONGEST_HEADING = 240
_LONGEST_TURN = 130
# A longer passage says for itself what it is about.
_LEANING = 160

Distance = Literal["just before", "earlier", "besides"]
"""Where an answer stands to the record that is set beside it. `besides` asks whether that completes it."""


@dataclass(frozen=True, slots=True)
class Wording:
    """Text for a model. The passage itself is the end of it, from `start`."""

    text: str
    start: int = 0

    def locate(self, span: tuple[int, int] | None) -> tuple[int, int] | None:
        """A span of `text` as offsets in the passage, or None if it lies in what was put before it."""
        if span is None or span[1] <= self.start:
            return None
        return max(0, span[0] - self.start), span[1] - self.start


def word_passage(
    text: str, *, label: str | None = None, previous: str | None = None, heading: str | None = None
) -> Wording:
    """`label` is the speaker, or a fact's key as words. `previous` is the turn before."""
    before = _end(previous, _LONGEST_TURN) if previous and len(text) < _LEANING else questions_in(previous)
    lead = f"{heading[-_LONGEST_HEADING:]}\n" if heading else ""
    lead += (f"({before}) " if before else "") + (f"{label[:_LONGEST_LABEL]}: " if label else "")
    return Wording(lead + text, len(lead))


def questions_in(turn: str | None) -> str:
    """The last two questions of a turn."""
    sentences = _SENTENCE.findall((turn or "")[-2 * _LONGEST_PROMPT :])
    questions = [words + marks for words, marks in sentences if marks]
    return " ".join(question.strip() for question in questions[-2:])[-_LONGEST_PROMPT:]


def word_request(question: str, conversation: Sequence[str] = ()) -> str:
    """The question after the two turns before it. A question ends on its point, and a reply opens on it."""
    if not conversation:
        return question
    *asked, reply = conversation[-2:]
    opening = reply if len(reply) <= _LONGEST_TURN else reply[:_LONGEST_TURN].rsplit(" ", 1)[0]
    return f"({' / '.join([*(_end(each, _LONGEST_TURN) for each in asked), opening])}) {question}"


def word_answer(question: str, answer: str, distance: Distance) -> str:
    """What stands in a question's place when the judge is asked how another passage bears on an answer."""
    return f"{question} | {distance}: {answer}"


def word_claim(claim: str) -> str:
    """What stands in a question's place when the judge is asked whether a passage bears a claim out."""
    return f"Claim: {claim}"


def _end(text: str, most: int) -> str:
    return text if len(text) <= most else text[-most:].split(" ", 1)[-1]
