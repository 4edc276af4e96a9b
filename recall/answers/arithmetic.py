"""Sums and counts that no record states, but that the evidence bears out.

A sum must be of all the amounts in its unit that some passages have, and a count of all the records that
name the thing. So a total that leaves one out is not borne out. Whether those are the things that the claim
speaks of is left to the reader, which is shown the passages and the result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from attestmem.projections.index.terms import term
from attestmem.recall.answers.claims import Statement
from attestmem.recall.answers.quantities import Amount, amounts
from attestmem.recall.answers.sources import Source
from attestmem.recall.answers.vocabulary import word_class
from attestmem.recall.gate.text.tokens import Text

# The reader could not take in more records than this at once.
_MOST_MEMBERS = 8


@dataclass(frozen=True, slots=True)
class Worked:
    """`result` is the sum or the count in a sentence, and `sources` are what it was worked out from."""

    result: str
    sources: Sequence[Source] = ()


def worked_out(amount: Amount, claim: Statement, sources: Sequence[Source], best: Source) -> Worked | None:
    """`best` is the passage that is most like the claim."""
    text = claim.text
    if word_class(text.language, "totals").intersection(token.word for token in text.tokens):
        for group in ([], *_groups(text, sources), [best], sources):
            parts = [each for source in group for each in source.amounts] if group else list(amounts(text))
            parts = [each for each in parts if each.unit == amount.unit and each != amount]
            values = [each.value for each in parts if isinstance(each.value, Decimal)]
            members = [source for source in group if any(each in parts for each in source.amounts)]
            if len(values) > 1 and len(members) <= _MOST_MEMBERS and sum(values) == amount.value:
                return Worked(f"That is {_written(amount, text)} in total.", members)
    return None if amount.unit else _counted(amount, claim, sources, best)


def _groups(text: Text, sources: Sequence[Source]) -> Iterator[list[Source]]:
    """For each word of the claim, the passages that have it."""
    for token in text.content:
        if group := [each for each in sources if term(token.word, text.language) in each.terms]:
            yield group


def _written(amount: Amount, text: Text) -> str:
    before = text.written[amount.start - 1 : amount.start]
    number = text.written[amount.start : amount.end]
    return f"{before}{number}" if before == amount.unit else f"{number} {amount.unit or ''}".strip()


def _counted(amount: Amount, claim: Statement, sources: Sequence[Source], best: Source) -> Worked | None:
    text = claim.text
    things = [
        token
        for token in text.tokens[amount.after : amount.after + 2]
        if token.gap == " " and token in text.content
    ]
    result = f"That makes {text.written[amount.start : things[-1].end if things else amount.end]} in all."
    if amount.value in (claim.items, _listed(text, text.written[amount.end :].partition(":")[2])):
        return Worked(result)
    for token in things:
        naming = {each.record: each for each in sources if term(token.word, text.language) in each.terms}
        if amount.value == len(naming) <= _MOST_MEMBERS:
            return Worked(result, list(naming.values()))
    # A list in the claim or in one record: "three medicines" for "A, B and C".
    lists = (
        _listed(best.said, best.text.rpartition(":")[2]),
        _listed(text, text.written[amount.end :].partition(",")[2]),
    )
    return Worked(result, [best]) if things and amount.value in lists else None


def _listed(text: Text, written: str) -> int | None:
    """How many items a list has, if this is one."""
    tokens = Text(written, text.language).tokens
    joined = {at for at in range(1, len(tokens)) if Text(written, text.language).is_a(at, "and")}
    breaks = joined | {at for at, token in enumerate(tokens) if at and token.gap.startswith((",", ";"))}
    return len(breaks) + 1 if breaks else None
