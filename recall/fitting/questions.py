"""A labelled question, as calibration and evaluation take it."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from attestmem.inputs.arguments import Name, Names, QueryText
from attestmem.recall.question import MOST_TURNS, Turn, said_in


class LabelledQuestion(BaseModel):
    """`evidence` lists the `ref`s, or the ids, of every record that answers. `conversation` precedes it."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    question: QueryText
    answerable: bool
    id: Name | None = None
    subject: Name | None = None
    kind: Name | None = None
    evidence: Names = ()
    conversation: Annotated[tuple[Turn, ...], Field(max_length=MOST_TURNS)] = ()

    @property
    def wording(self) -> str:
        """Equal for two rows that ask the same thing of the same subject."""
        said = " ".join((*said_in(self.conversation, self.question), self.question))
        return f"{self.subject or ''}\0{' '.join(said.casefold().split()).rstrip('?. ')}"


def distinct(questions: Iterable[LabelledQuestion]) -> dict[int, LabelledQuestion]:
    """Each question once, by its place from 1, with all its evidence. A repeat would inflate a bound.

    One that is labelled both ways is left out.
    """
    rows: dict[str, list[tuple[int, LabelledQuestion]]] = {}
    for number, question in enumerate(questions, 1):
        rows.setdefault(question.wording, []).append((number, question))
    kept = {}
    for (number, first), *repeats in rows.values():
        if all(each.answerable == first.answerable for _, each in repeats):
            evidence = dict.fromkeys(
                [*first.evidence, *(ref for _, each in repeats for ref in each.evidence)]
            )
            kept[number] = first.model_copy(update={"evidence": tuple(evidence)})
    return kept
