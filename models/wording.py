"""Words a passage as the trained judge saw passages in training: with its speaker and what it replies to."""

import re
from dataclasses import dataclass

# A sentence that ends in a question mark, in any script that has one.
_QUESTION = re.compile(r"(?:[^.!?。！？؟]|[.!](?=\S))*[?？؟]+")
_LONGEST_LABEL = 60
_LONGEST_PROMPT = 160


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


def word_passage(text: str, *, label: str | None = None, previous: str | None = None) -> Wording:
    """`label` is the speaker, or a fact's key as words. `previous` is the turn before, if another spoke it.

    Only the questions of `previous` are kept, since its statements would pass for this passage's own.
    """
    questions = _QUESTION.findall((previous or "")[-2 * _LONGEST_PROMPT :])
    asked = " ".join(question.strip() for question in questions[-2:])[-_LONGEST_PROMPT:]
    lead = (f"({asked}) " if asked else "") + (f"{label[:_LONGEST_LABEL]}: " if label else "")
    return Wording(lead + text, len(lead))
