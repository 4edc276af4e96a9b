"""Draws pairs that teach whether evidence bears a claim out. Needs no torch."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from attestmem.models.wording import word_claim
from training import relations
from training.cases import rows_of
from training.pairs import Pair, Task, stems

_SUPPORTED, _SILENT, _NOT_SUPPORTED = ("supported",), ("silent",), ("contradicted", "silent")
_LABELS = {"supported": _SUPPORTED, "contradicted": ("contradicted",), "unsupported": _SILENT}
_LONGEST_DIALOGUE, _LONGEST_EVIDENCE = 330, 560
_VALUES = (re.compile(r"\b\d+(?:[.,:]\d+)*\b"), re.compile(r"(?<=[a-z] )[A-Z][a-z]{3,}\b"))


def draw(tasks: Sequence[Task], chance: random.Random) -> list[Pair]:
    """Each agent's reply beside its records; and some with a value changed, or joined to another."""
    pairs: list[Pair] = []
    last: dict[int, tuple[str, tuple[int, ...]]] = {}
    for task in tasks:
        pairs += relations.of_replies(task, chance)
        for reply in task.request.replies:
            records = reply.records or task.request.records[:1]
            if reply.verdict == "outdated":
                pairs += _outdated(task, reply.text, records, chance)
                continue
            # The check shows the reader the passages most like the claim, whether or not they bear on it.
            like = _most_like(task, reply.text, records)
            shown = [*records, *like[: chance.choice((0, 0, 1, 1, 2)) + (not records)]]
            while len(shown) > max(1, len(records)) and len(_evidence(task, shown)) > _LONGEST_EVIDENCE:
                shown.pop()
            pairs.append(_pair(reply.text, evidence := _evidence(task, shown), _LABELS[reply.verdict]))
            if reply.verdict == "supported" and records:
                if chance.random() < 0.25 and (changed := _other_value(reply.text, evidence, chance)):
                    pairs.append(_pair(changed, evidence, _NOT_SUPPORTED))
                before = last.get(id(task.case))
                if before and set(before[1]).isdisjoint(records) and chance.random() < 0.25:
                    pairs.append(_joined(task, before, (reply.text, records), chance))
                last[id(task.case)] = reply.text, records
    return pairs


def _outdated(task: Task, claim: str, records: Sequence[int], chance: random.Random) -> list[Pair]:
    """The old record alone bears the claim out. Beside the new one it does not."""
    old = [each for each in records if each in task.request.outdated] or sorted(records)[:1]
    if not 0 < len(old) < len(records):
        return []
    alone = [_pair(claim, _evidence(task, old), _SUPPORTED)] if chance.random() < 0.4 else []
    shown = records if chance.random() < 0.7 else sorted(set(records) - set(old))
    return [_pair(claim, _evidence(task, shown), _NOT_SUPPORTED), *alone]


def _most_like(task: Task, claim: str, records: Sequence[int]) -> list[int]:
    """The other records, by the words that they share with the claim. None has a say on the verdict."""
    tied = relations.tied_to(task.case, records)
    said, others = stems(claim), set(range(len(task.bare))) - {*records, *tied}
    return sorted(sorted(others), key=lambda each: -len(said & stems(task.bare[each].text)))


def _other_value(claim: str, evidence: str, chance: random.Random) -> str | None:
    """The claim with a number or a name swapped for another that the evidence has."""
    for pattern in chance.sample(_VALUES, len(_VALUES)):
        told = set(pattern.findall(evidence))
        own = [each for each in pattern.finditer(claim) if each[0] in told]
        if own and (others := sorted(each for each in told if each not in claim)):
            old = chance.choice(own)
            new = min(others, key=lambda each: abs(len(each) - len(old[0])) + chance.random())
            return claim[: old.start()] + new + claim[old.end() :]
    return None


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
