"""The model-labelled cases that the judge was not trained on, each as one subject of a store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from attestmem import Found, LabelledQuestion, Memory
from attestmem.memory import scratch_store
from attestmem.models.inference import Models
from training.cases import Case, Request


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
            }
            for case in cases
            for number, record in enumerate(case.records)
        )
        yield memory


def labelled(cases: Sequence[Case]) -> list[LabelledQuestion]:
    return [
        LabelledQuestion(
            question=request.text,
            answerable=bool(request.records),
            subject=subject_of(cases, case),
            kind=request.kind,
            evidence=tuple(map(str, request.records)),
        )
        for case in cases
        for request in case.requests
    ]


def _given(result: object) -> list[int]:
    return [int(each.record.ref or 0) for each in result.evidence] if isinstance(result, Found) else []


def figures(cases: Sequence[Case], memory: Memory, profile: str) -> dict[str, object]:
    """A request is answered if some of the evidence given is right, and fully if that holds for each part."""
    asked: list[tuple[Request, list[int]]] = [
        (request, _given(memory.recall(request.text, subject=subject_of(cases, case), profile=profile)))  # type: ignore[arg-type]
        for case in cases
        for request in case.requests
    ]
    good, bad = ([(r, given) for r, given in asked if bool(r.records) is side] for side in (True, False))

    def right(request: Request, given: list[int]) -> bool:
        return not set(request.records).isdisjoint(given)

    shares = {
        f"Answered with the right evidence, of {len(good)}": [right(*each) for each in good],
        f"Evidence given, of {len(bad)} unanswerable": [bool(given) for _, given in bad],
        "Records given that are right": [each in r.records for r, given in good for each in given],
        "Parts with their evidence": [right(p, given) for r, given in good for p in r.parts if p.records],
        "The newest value first": [
            given[0] == r.records[0] for r, given in good if r.kind == "latest" and given
        ],
    }
    for kind in sorted({request.kind for request, _ in good}):
        shares[f"Answered: {kind}"] = [right(r, given) for r, given in good if r.kind == kind]
    for kind in sorted({request.kind for request, _ in bad}):
        shares[f"Evidence given: {kind}"] = [bool(given) for r, given in bad if r.kind == kind]
    return {name: sum(each) / len(each) for name, each in shares.items() if each}
