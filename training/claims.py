"""Draws pairs that teach whether evidence bears a claim out. Needs no torch."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from attestmem.models.wording import word_claim
from training.cases import rows_of
from training.pairs import Pair, Task

_SUPPORTED, _SILENT, _NOT_SUPPORTED = ("supported",), ("silent",), ("contradicted", "silent")
_LONGEST_DIALOGUE = 330


def draw(tasks: Sequence[Task], chance: random.Random) -> list[Pair]:
    """Each agent's reply beside its records; and some with a record taken away, or joined to another."""
    pairs: list[Pair] = []
    last: dict[int, tuple[str, tuple[int, ...]]] = {}
    for task in tasks:
        for reply in task.request.replies:
            records = reply.records or task.request.records[:1]
            if reply.verdict == "outdated":
                new, old = (
                    [each for each in records if (each in task.request.outdated) is side]
                    for side in (False, True)
                )
                pairs += [_pair(reply.text, _evidence(task, new), _NOT_SUPPORTED)] if new and old else []
            elif records:
                labels = {"supported": _SUPPORTED, "contradicted": ("contradicted",)}.get(
                    reply.verdict, _SILENT
                )
                extra = [chance.randrange(len(task.passages))] if chance.random() < 0.15 else []
                extra = [] if reply.verdict != "supported" else extra
                pairs.append(_pair(reply.text, _evidence(task, [*records, *extra]), labels))
            if reply.verdict == "supported" and records:
                before = last.get(id(task.case))
                if before and set(before[1]).isdisjoint(records) and chance.random() < 0.4:
                    pairs.append(_joined(task, before, (reply.text, records), chance))
                last[id(task.case)] = reply.text, records
    return pairs


def summaries(table: Path, count: int, chance: random.Random) -> Iterator[Pair]:
    """What clinicians wrote of MTS-Dialog's short dialogues, at times with a sentence about another's."""
    rows = [row for row in rows_of(table) if len(row["dialogue"]) < _LONGEST_DIALOGUE]
    rows = [row for row in rows if 25 < len(row["section_text"]) < 0.7 * len(row["dialogue"])]
    for row in chance.sample(rows, min(count, len(rows))):
        evidence, claim = " ".join(row["dialogue"].split()), " ".join(row["section_text"].split())
        other = chance.choice(
            [each for each in rows if each is not row and each["section_header"] == row["section_header"]]
            or rows
        )
        added = re.split(r"(?<=\.)\s+", other["section_text"].strip())[-1]
        unsaid = set(re.findall(r"[a-z]{6,}", added.lower())) - set(re.findall(r"\w+", evidence.lower()))
        if len(unsaid - {"patient", "history", "denies"}) > 1 and chance.random() < 0.6:
            yield _pair(_both(*chance.sample([claim, added], 2)), evidence, _NOT_SUPPORTED)
        else:
            yield _pair(claim, evidence, _SUPPORTED)


def _joined(
    task: Task, one: tuple[str, tuple[int, ...]], two: tuple[str, tuple[int, ...]], chance: random.Random
) -> Pair:
    """Two supported claims as one, with the evidence for both or for only one."""
    claim, records = _both(one[0], two[0]), [*one[1], *two[1]]
    if chance.random() < 0.35 and len(_evidence(task, records)) < 500:
        return _pair(claim, _evidence(task, records), _SUPPORTED)
    return _pair(claim, _evidence(task, chance.choice((one[1], two[1]))), _SILENT)


def _both(first: str, second: str) -> str:
    return f"{first.rstrip('.')}, and {second[0].lower()}{second[1:]}"


def _evidence(task: Task, records: Sequence[int]) -> str:
    ordered = sorted(set(records))
    return "\n".join((task.bare if each - 1 in ordered else task.passages)[each].text for each in ordered)


def _pair(claim: str, evidence: str, labels: tuple[str, ...]) -> Pair:
    return Pair(word_claim(claim), evidence, labels == _SUPPORTED, head="entailment", labels=labels)
