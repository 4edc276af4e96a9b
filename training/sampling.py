"""Draws the labelled pairs to train on. A CPU has time for few, so they are the ones that teach most."""

import random
from collections.abc import Sequence
from dataclasses import replace

from attestmem.models.wording import word_request
from training.negatives import Rules
from training.noise import disturb
from training.pairs import Pair, Task, stems

_MOST_POSITIVES = 3
# A request gets this many of the records most like it, and one more for each size that its case exceeds.
_NEAREST, _LARGER = 2, (20, 70)
_BY_WORDS = 25
_PASSAGE_SIZE = 480
_AFTER_TALK = 0.1


def draw(
    tasks: Sequence[Task], likeness: Sequence[Sequence[float]], chance: random.Random
) -> list[list[Pair]]:
    """For each task: records that answer, the others that are most like the request, and one made by rule."""
    languages = {task.case.language for task in tasks}
    rules = {each: Rules([task for task in tasks if task.case.language == each]) for each in languages}
    drawn: list[list[Pair]] = []
    before: Task | None = None
    for task, like in zip(tasks, likeness, strict=True):
        answering, others = _answering(task), sorted(_not_answering(task), key=lambda i: -like[i])
        chosen = answering[:1] + chance.sample(answering[1:], min(len(answering[1:]), _MOST_POSITIVES - 1))
        count = _NEAREST + sum(len(task.passages) > size for size in _LARGER)
        nearest, rest = others[:count], others[count:]
        # The search also goes by words, and so brings others than the embedder does.
        shared = {i: len(stems(task.request.text) & stems(task.bare[i].text)) for i in rest[:_BY_WORDS]}
        if (wordy := max(shared, key=shared.__getitem__, default=None)) is not None and shared[wordy] > 1:
            nearest.append(wordy)
            rest.remove(wordy)
        # The turn after an answer is shown with that answer before it, and must not pass for it.
        echoes = [i + 1 for i in chosen if i + 1 in rest and task.passages[i + 1] != task.bare[i + 1]]
        if rest and chance.random() < (0.6 if echoes else 0.2):
            nearest.append(chance.choice(echoes or rest))
        pairs = [replace(_pair(task, i, chance), weight=1.5 / len(chosen) ** 0.5) for i in chosen]
        pairs += [_pair(task, i, chance) for i in nearest]
        if not task.request.conversation and (made := rules[task.case.language].apply(task, chance)):
            pairs.append(replace(chance.choice(made), needs=()))
        pairs = [disturb(pair, task.case.language, chance) for pair in pairs]
        if before and before.case is task.case and chance.random() < _AFTER_TALK:
            pairs = _after(before, task, pairs)
        drawn.append(pairs)
        before = task
    return drawn


def _answering(task: Task) -> list[int]:
    """The second record of two, and an amendment that is far from what it amends, do not answer alone."""
    if task.request.kind == "bridge":
        return list(task.request.records[:1])
    apart = {
        later for kind, later, earlier in task.case.relations if kind == "amends" and later > earlier + 1
    }
    if task.request.answer and not task.pair(task.request.records[0]).span:
        apart.add(task.request.records[0])
    return [index for index in task.listed if index not in apart]


def _not_answering(task: Task) -> list[int]:
    """A record that repeats or changes an answer is arguable."""
    tied = {
        each
        for kind, *both in task.case.relations
        if set(both) & set(task.listed)
        and (
            kind in ("repeats", "amends")
            or (kind == "replaces" and both[1] in task.request.outdated)
            or (kind == "replaces" and task.request.kind == "past")
        )
        for each in both
    }
    return sorted(set(range(len(task.passages))) - set(task.listed) - tied)


def _after(before: Task, task: Task, pairs: list[Pair]) -> list[Pair]:
    """The same pairs after talk of something else, whose own answer is then no answer."""
    request = before.request
    if task.request.conversation or not request.answer or task.request.parts:
        return pairs
    talk = (request.text, f"{request.answer[0].upper()}{request.answer[1:]}.")
    if request.records[0] not in task.listed:
        pairs = [*pairs, task.pair(request.records[0])]
    return [replace(pair, question=word_request(pair.question, talk)) for pair in pairs]


def hardest(pairs: Sequence[Pair], logits: Sequence[float]) -> list[Pair]:
    """Of one task's pairs, a few that answer, and the negatives that a weaker model nearly took."""
    ranked = sorted(zip(pairs, logits, strict=True), key=lambda each: -each[1])
    positives = [pair for pair in pairs if pair.answers][: 3 if pairs and pairs[0].head else 2]
    negatives = [(pair, logit) for pair, logit in ranked if not pair.answers]
    # A task with no answer keeps its hardest negative, however easy.
    return positives + [
        pair
        for place, (pair, logit) in enumerate(negatives[:2])
        if logit > (-0.8 if place else -1.8) or not (place or positives or pair.head)
    ]


def fewest(pairs: Sequence[Pair]) -> list[Pair]:
    """Of one task's pairs, up to two that answer, the other that is most like the request, and the last."""
    negatives = [pair for pair in pairs if not pair.answers]
    made = [pair for pair in negatives[1:][-1:] if not pair.needs and not pair.head and pairs[0].answers]
    return [pair for pair in pairs if pair.answers][:2] + negatives[:1] + made


def _pair(task: Task, index: int, chance: random.Random) -> Pair:
    """Records are short, so some are joined to neighbours that do not answer, as in a long document."""
    pair = task.pair(index, bare=chance.random() < (0.1 if task.case.raw else 0.4))
    named = task.case.subject.split()[0]
    if not task.case.records[index].speaker and named in pair.question.split() and named not in pair.passage:
        # Recall puts the name before a note that is in that person's file.
        shift = len(named) + 2
        span = pair.span and (pair.span[0] + shift, pair.span[1] + shift)
        return replace(pair, passage=f"{named}: {pair.passage}", span=span)
    if (
        task.case.raw
        or task.case.records[index].speaker
        or chance.random() > (0.4 if "prose" in task.case.trade else 0.03)
    ):
        return pair
    for other in (index - 1, index + 1):
        if other in range(len(task.passages)) and other not in task.listed:
            text = task.passages[other].text
            if len(pair.passage) + len(text) >= _PASSAGE_SIZE:
                break
            if other > index:
                return replace(pair, passage=f"{pair.passage} {text}")
            span = pair.span and (pair.span[0] + len(text) + 1, pair.span[1] + len(text) + 1)
            pair = replace(pair, passage=f"{text} {pair.passage}", span=span)
    return pair
