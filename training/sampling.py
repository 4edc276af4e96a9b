"""Draws the labelled pairs to train on. A CPU has time for few, so they are the ones that teach most."""

import random
from collections.abc import Sequence
from dataclasses import replace

from training.negatives import Rules
from training.noise import disturb
from training.pairs import Pair, Task

_MOST_POSITIVES = 3
_NEAREST = 2
_PASSAGE_SIZE = 480


def draw(
    tasks: Sequence[Task], likeness: Sequence[Sequence[float]], chance: random.Random
) -> list[list[Pair]]:
    """For each task: records that answer, the others that are most like the request, and one made by rule."""
    languages = {task.case.language for task in tasks}
    rules = {each: Rules([task for task in tasks if task.case.language == each]) for each in languages}
    drawn = []
    for task, like in zip(tasks, likeness, strict=True):
        answering = task.request.records
        chosen = chance.sample(answering, min(len(answering), _MOST_POSITIVES))
        others = sorted(set(range(len(task.passages))) - set(answering), key=lambda i: -like[i])
        nearest, rest = others[:_NEAREST], others[_NEAREST:]
        if rest and chance.random() < 0.3:
            nearest.append(chance.choice(rest))
        pairs = [replace(_pair(task, i, chance), weight=1.5 / len(chosen) ** 0.5) for i in chosen]
        pairs += [_pair(task, i, chance) for i in nearest]
        if made := rules[task.case.language].apply(task, chance):
            pairs.append(chance.choice(made))
        drawn.append([disturb(pair, task.case.language, chance) for pair in pairs])
    return drawn


def hardest(pairs: Sequence[Pair], logits: Sequence[float]) -> list[Pair]:
    """Of one task's pairs, up to two that answer, and the negatives that a weaker model nearly took."""
    positives = [pair for pair in pairs if pair.answers][:2]
    ranked = sorted(zip(pairs, logits, strict=True), key=lambda each: -each[1])
    negatives = [(pair, logit) for pair, logit in ranked if not pair.answers]
    # A task with no answer keeps its hardest negative, however easy.
    return positives + [
        pair
        for place, (pair, logit) in enumerate(negatives[:2])
        if logit > (-0.2 if place else -1.2) or not (place or positives)
    ]


def fewest(pairs: Sequence[Pair], chance: random.Random) -> list[Pair]:
    """Of one task's pairs, an answer and at times the last drawn, or else the one most like the request."""
    first, last = replace(pairs[0], weight=1.0), pairs[-1]
    return [first, last] if first.answers and not last.answers and chance.random() < 0.4 else [first]


def _pair(task: Task, index: int, chance: random.Random) -> Pair:
    """Records are short, so some are joined to neighbours that do not answer, as in a long document."""
    pair = task.pair(index)
    if task.case.records[index].speaker or chance.random() > (0.4 if "prose" in task.case.trade else 0.03):
        return pair
    for other in (index - 1, index + 1):
        if other in range(len(task.passages)) and other not in task.request.records:
            text = task.passages[other].text
            if len(pair.passage) + len(text) >= _PASSAGE_SIZE:
                break
            if other > index:
                return replace(pair, passage=f"{pair.passage} {text}")
            span = pair.span and (pair.span[0] + len(text) + 1, pair.span[1] + len(text) + 1)
            pair = replace(pair, passage=f"{text} {pair.passage}", span=span)
    return pair
