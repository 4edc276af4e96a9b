"""A labelled question, as calibration and evaluation take it."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from attestmem.ledger.errors import InvalidInput


class Question(BaseModel):
    """`evidence` lists the `ref`s of every record that answers."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    question: str
    answerable: bool
    id: str | None = None
    subject: str | None = None
    kind: str | None = None
    evidence: tuple[str, ...] = ()

    @property
    def wording(self) -> str:
        """Equal for two rows that ask the same thing of the same subject."""
        return f"{self.subject or ''}\0{' '.join(self.question.casefold().split()).rstrip('?. ')}"


def distinct(questions: Iterable[Question]) -> list[Question]:
    """Each question once, with all its evidence: a repeat is no new trial, and would inflate a bound."""
    kept: dict[str, tuple[int, Question]] = {}
    for number, question in enumerate(questions, 1):
        first, earlier = kept.setdefault(question.wording, (number, question))
        if earlier.answerable != question.answerable:
            raise InvalidInput(f"Questions {first} and {number} are the same, and only one is answerable.")
        evidence = tuple(dict.fromkeys(earlier.evidence + question.evidence))
        kept[question.wording] = first, earlier.model_copy(update={"evidence": evidence})
    return [question for _, question in kept.values()]
