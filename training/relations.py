"""Draws pairs that teach how another record bears on an answer. A label is about one request alone.

A record that gives a card's number and an address is replaced, for the number, by news of another card, and
is left as it is for the address.
"""

import random
from collections.abc import Iterator, Sequence

from attestmem.models.wording import Distance, word_answer
from attestmem.recall.gate.changes import CHANGES
from training.cases import Case
from training.pairs import Pair, Task, stems

_HARMLESS = ("unrelated", "repeats", "adds")
_MOST_OF_A_KIND = 2
# The rare kinds count for more.
_WEIGHTS = {"amends": 1.5, "retracts": 2.0, "disputes": 1.5, "completes": 1.5, "repeats": 0.7, "adds": 0.7}


def draw(task: Task, like: Sequence[float], chance: random.Random) -> list[Pair]:
    """The labelled relations of the task's answers, and look-alikes that change nothing."""
    if not task.listed or task.request.parts or task.request.kind in ("past", "topic", "part"):
        return []
    if task.request.kind == "bridge" and len(task.request.records) > 1:
        answer, other = task.request.records[:2]
        rivals = sorted(set(range(len(like))) - set(task.listed), key=lambda i: -like[i])[:2]
        labelled = [(other, "completes"), *((each, "unrelated") for each in rivals)]
        return [_pair(task, task.question, each, answer, (label,), "besides") for each, label in labelled]
    by_label: dict[tuple[str, ...], list[Pair]] = {}
    for later, earlier, labels in _labelled(task):
        by_label.setdefault(labels, []).append(_pair(task, task.question, later, earlier, labels))
    pairs = [pair for own in by_label.values() for pair in chance.sample(own, min(len(own), _MOST_OF_A_KIND))]
    earlier = chance.choice(task.listed)
    tied = tied_to(task.case, task.listed)
    newer = [i for i in range(earlier + 1, len(like)) if i not in tied and i not in task.listed]
    changing = [later for kind, later, _ in task.case.relations if kind in CHANGES and later in newer]
    others = {*sorted(newer, key=lambda i: -like[i])[:1], *chance.sample(changing, min(1, len(changing)))}
    others |= set(newer[:1] if chance.random() < 0.4 else ())
    pairs += [_pair(task, task.question, later, earlier, ("unrelated", "adds")) for later in sorted(others)]
    if chance.random() < 0.08 and (rest := sorted(set(range(len(like))) - set(task.listed))):
        pairs.append(
            _pair(task, task.question, max(rest, key=like.__getitem__), earlier, ("unrelated",), "besides")
        )
    return pairs


def look_alike(task: Task, chance: random.Random) -> list[Pair]:
    """The newer record that shares most words with an answer and does nothing to it, a change if any is."""
    if not task.listed or task.request.parts or task.request.kind in ("past", "topic", "part", "bridge"):
        return []
    earlier = chance.choice(task.listed)
    tied = tied_to(task.case, task.listed)
    changing = {later for kind, later, _ in task.case.relations if kind in CHANGES}
    newer = [i for i in range(earlier + 1, len(task.passages)) if i not in tied and i not in task.listed]
    own = stems(task.bare[earlier].text)
    newer.sort(key=lambda i: len(own & stems(task.bare[i].text)) + 1.5 * (i in changing) + chance.random())
    return [_pair(task, task.question, later, earlier, ("unrelated", "adds")) for later in newer[-1:]]


def of_replies(task: Task, chance: random.Random) -> Iterator[Pair]:
    """With an agent's reply in the request's place: what outdates it, and newer records that only seem to."""
    stated = {(later, earlier): kind for kind, later, earlier in task.case.relations if kind in CHANGES}
    for reply in task.request.replies:
        if reply.verdict == "outdated" and len(reply.records) > 1:
            later, earlier = max(reply.records), min(reply.records)
            yield _pair(task, reply.text, later, earlier, (stated.get((later, earlier), "replaces"),))
        elif reply.verdict == "supported" and reply.records:
            earlier = max(reply.records)
            own, changing = stems(reply.text) | stems(task.bare[earlier].text), {each for each, _ in stated}
            likeness = {
                later: len(own & stems(task.bare[later].text)) + (later in changing) + chance.random()
                for later in range(earlier + 1, len(task.bare))
            }
            for later in sorted(likeness, key=likeness.__getitem__)[-1:]:
                yield _pair(task, reply.text, later, earlier, _HARMLESS)


def tied_to(case: Case, records: Sequence[int]) -> set[int]:
    """Both ends of each relation that one of the records has."""
    return {each for _, *both in case.relations if set(both) & set(records) for each in both}


def _labelled(task: Task) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    request = task.request
    holds, gone = request.records, request.outdated
    if request.kind == "latest" and not task.case.raw:
        holds, gone = holds[:1], holds[1:]
    stated = {(later, earlier): kind for kind, later, earlier in task.case.relations}
    for earlier in task.listed:
        for later in range(earlier + 1, len(task.passages)):
            kind, listed = stated.get((later, earlier)), later in task.listed
            if kind in ("repeats", "adds"):
                yield later, earlier, (kind,) if listed else _HARMLESS
            elif kind and earlier in holds and not listed:
                if kind != "disputes":
                    yield later, earlier, _HARMLESS
            elif kind == "replaces" and earlier in holds and request.kind != "latest":
                continue
            elif kind:
                yield later, earlier, (kind,)
            elif earlier in gone and later in holds and request.kind != "set":
                if not _is_disputed(task.case, earlier):
                    yield later, earlier, ("replaces",)
            elif earlier in holds and later in holds and request.kind != "latest":
                yield later, earlier, ("adds",) if request.kind == "set" else ("repeats", "adds")


def _is_disputed(case: Case, index: int) -> bool:
    return any(kind == "disputes" and index in both for kind, *both in case.relations)


def _pair(
    task: Task,
    question: str,
    other: int,
    answer: int,
    labels: tuple[str, ...],
    distance: Distance | None = None,
) -> Pair:
    distance = distance or ("just before" if other - answer <= 2 else "earlier")
    passage = (task.bare if other == answer + 1 or distance == "besides" else task.passages)[other]
    asked = word_answer(question, task.bare[answer].text, distance)
    weight = _WEIGHTS.get(labels[0], 1.0)
    return Pair(asked, passage.text, labels[0] != "unrelated", None, weight, "relation", labels)
