"""The model-labelled cases that the judge was not trained on, each as one subject of a store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from attestmem import Contested, Found, LabelledQuestion, Memory
from attestmem.memory import scratch_store
from attestmem.models.inference import Models
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.question import Turn
from training.cases import Case, Request

LIMIT = 5


@dataclass(frozen=True)
class Outcome:
    """`given` are the records of the evidence, or of the sides of a dispute, in order."""

    request: Request
    given: list[int]
    complete: bool

    def has(self, records: Sequence[int]) -> bool:
        return not set(records).isdisjoint(self.given)

    @property
    def outdated_first(self) -> bool:
        return bool(self.given) and self.given[0] in self.request.outdated


def subject_of(cases: Sequence[Case], case: Case) -> str:
    """Two cases may have one name, so it is numbered."""
    return f"{case.subject} {cases.index(case)}"


@contextmanager
def stocked(cases: Sequence[Case], models: Models) -> Iterator[Memory]:
    with scratch_store(models) as memory:
        memory.remember_many(
            {
                "text": record.text,
                "subject": subject_of(cases, case),
                "ref": str(number),
                "speaker": record.speaker,
                "thread": record.speaker and "conversation",
                "occurred_at": record.day
                and datetime.combine(record.day, time(9), UTC) + timedelta(minutes=number),
            }
            for case in cases
            for number, record in enumerate(case.records)
        )
        yield memory


def turns(request: Request) -> tuple[Turn, ...]:
    return tuple(
        Turn(role=("user", "assistant")[at % 2], content=said) for at, said in enumerate(request.conversation)
    )


def labelled(cases: Sequence[Case]) -> list[LabelledQuestion]:
    """To the judge an outdated record still answers, since it is for a later stage to see that it is."""
    return [
        LabelledQuestion(
            question=request.text,
            answerable=bool(request.records),
            subject=subject_of(cases, case),
            kind=request.kind,
            evidence=tuple(map(str, request.records + request.outdated)),
            conversation=turns(request),
        )
        for case in cases
        for request in case.requests
        if request.records or not request.outdated
    ]


def outcomes(cases: Sequence[Case], memory: Memory, profile: Profile) -> Iterator[Outcome]:
    for case in cases:
        for request in case.requests:
            subject = subject_of(cases, case)
            result = memory.recall(
                request.text, subject=subject, profile=profile, conversation=turns(request), limit=LIMIT
            )
            given = (
                result.evidence
                if isinstance(result, Found)
                else result.sides
                if isinstance(result, Contested)
                else ()
            )
            yield Outcome(
                request,
                [int(each.record.ref or 0) for each in given],
                isinstance(result, Found) and result.complete,
            )


def figures(asked: Sequence[Outcome]) -> dict[str, object]:
    """A request is answered if some of the evidence is right, and what comes first is not outdated."""
    good, bad = ([each for each in asked if bool(each.request.records) is side] for side in (True, False))
    changed = [each for each in good if each.request.outdated and each.request.kind != "past"]
    lists = [each for each in good if each.request.kind in ("set", "bridge")]

    def right(each: Outcome) -> bool:
        return each.has(each.request.records) and not each.outdated_first

    shares = {
        f"Answered with the right evidence, of {len(good)}": list(map(right, good)),
        f"Evidence given, of {len(bad)} unanswerable": [bool(each.given) for each in bad],
        f"The outdated value first, of {len(changed)} that changed": [
            each.outdated_first for each in changed
        ],
        "An outdated value anywhere in the evidence": [each.has(each.request.outdated) for each in changed],
        f"Lacks a record and says `complete`, of {len(lists)} lists and pairs": [
            each.complete and not set(each.request.records) <= set(each.given) for each in lists
        ],
        "Records given that are right": [one in each.request.records for each in good for one in each.given],
        "Parts with their evidence": [e.has(p.records) for e in good for p in e.request.parts if p.records],
        "The newest value first": [
            each.given[0] == each.request.records[0]
            for each in good
            if each.request.kind == "latest" and each.given
        ],
        "Answered: follow-ups": [right(each) for each in good if each.request.conversation],
    }
    for kind in sorted({each.request.kind for each in good}):
        shares[f"Answered: {kind}"] = [right(each) for each in good if each.request.kind == kind]
    for kind in sorted({each.request.kind for each in bad}):
        shares[f"Evidence given: {kind}"] = [bool(each.given) for each in bad if each.request.kind == kind]
    return {name: sum(each) / len(each) for name, each in shares.items() if each}
