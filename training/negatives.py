"""Makes hard negatives by rule: each changes one thing in a pair that answers, so that it no longer does."""

import calendar
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from training.pairs import Pair, Task

_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"\d+")
_CLAUSE = re.compile(r".+?(?:[.;!?,]\s+|$)")
_DONE = re.compile(r"\b(?:was|were|has been|have been|has now been) (?=(?:\w+ed|paid|sent|done|given)\b)")
_NOT_YET = ("might be ", "could perhaps be ", "is still waiting to be ", "was offered to be ")
_MONTHS = tuple(calendar.month_name[1:])
# A yes/no question about another number or thing is often still settled, as a no.
_OPEN_KINDS = ("fact", "time", "latest", "part")
_RARE = 4
_ENDING = 3


class Rules:
    """Takes the names and rare words that it swaps in from the tasks of one language."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        cases = {id(task.case): task.case for task in tasks}.values()
        self._counts = Counter(
            word
            for case in cases
            for word in {w for r in case.records for w in _WORD.findall(r.text.lower())}
        )
        speakers = {record.speaker for case in cases for record in case.records if record.speaker}
        self._names = sorted({word for name in speakers for word in name.split() if self._is_name(word)})
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for word, count in sorted(self._counts.items()):
            if count <= _RARE and len(word) > 5:
                self._by_ending[word[-_ENDING:]].append(word)

    def apply(self, task: Task, chance: random.Random) -> list[Pair]:
        """A negative from each rule that fits the task's first answering record."""
        if not task.request.records or task.request.parts:
            return []
        pair = task.pair(task.request.records[0])
        made = [self._swap_speaker(task, pair, chance), self._swap_name(task, pair, chance)]
        if task.request.kind in _OPEN_KINDS:
            made += [_swap_number(pair, chance), _swap_month(pair, chance), self._swap_thing(pair, chance)]
            made.append(_drop_detail(pair, task.passages[task.request.records[0]].start))
        if task.request.kind in ("yesno", "time"):
            made.append(_undo(pair, chance))
        return [replace(changed, answers=False, span=None) for changed in made if changed]

    def _is_name(self, word: str) -> bool:
        return word.istitle() and word.isalpha() and len(word) > 2 and self._counts[word.lower()] <= _RARE

    def _swap_speaker(self, task: Task, pair: Pair, chance: random.Random) -> Pair | None:
        """Asks for one speaker's own story about another speaker."""
        record = task.case.records[task.request.records[0]]
        asked = set(_WORD.findall(pair.question))
        own = [word for word in (record.speaker or "").split() if word in asked and self._is_name(word)]
        speakers = {
            r.speaker.split()[0] for r in task.case.records if r.speaker and r.speaker != record.speaker
        }
        others = sorted(filter(self._is_name, speakers))
        if (
            len(own) != 1
            or not others
            or asked & speakers
            or re.search(r"\b(?:[Ww]e|us|[Oo]ur)\b", record.text)
        ):
            return None
        return replace(pair, question=_swap(pair.question, own[0], chance.choice(others)))

    def _swap_name(self, task: Task, pair: Pair, chance: random.Random) -> Pair | None:
        """Changes a name that the request and the record share."""
        told = set(_WORD.findall(task.case.records[task.request.records[0]].text))
        shared = [word for word in _WORD.findall(pair.question)[1:] if word in told and self._is_name(word)]
        if not shared or not self._names or task.case.language == "de":
            return None
        name = chance.choice(self._names)
        return (
            None if name in pair.passage else replace(pair, question=_swap(pair.question, shared[-1], name))
        )

    def _swap_thing(self, pair: Pair, chance: random.Random) -> Pair | None:
        """Changes a rare shared word for one that ends alike, which keeps a drug a drug and a verb a verb."""
        told = set(_WORD.findall(pair.passage.lower()))
        shared = [w for w in _WORD.findall(pair.question) if w in told and w in self._by_ending[w[-_ENDING:]]]
        if not shared:
            return None
        word = min(shared, key=self._counts.__getitem__)
        others = [other for other in self._by_ending[word[-_ENDING:]] if other not in told]
        return replace(pair, question=_swap(pair.question, word, chance.choice(others))) if others else None


def _swap(text: str, old: str, new: str) -> str:
    return re.sub(rf"\b{re.escape(old)}\b", new, text)


def _swap_number(pair: Pair, chance: random.Random) -> Pair | None:
    told = _NUMBER.findall(pair.passage)
    shared = next((number for number in _NUMBER.finditer(pair.question) if number[0] in told), None)
    if not shared:
        return None
    other = shared[0][:-1] + chance.choice("123456789")
    question = pair.question[: shared.start()] + other + pair.question[shared.end() :]
    return None if other in told else replace(pair, question=question)


def _swap_month(pair: Pair, chance: random.Random) -> Pair | None:
    shared = [
        month for month in _MONTHS if month in _WORD.findall(pair.question) and month[:3] in pair.passage
    ]
    other = chance.choice(_MONTHS)
    if not shared or other[:3] in pair.passage:
        return None
    return replace(pair, question=_swap(pair.question, shared[0], other))


def _drop_detail(pair: Pair, start: int) -> Pair | None:
    """Cuts out the clauses that hold the answer, and keeps the rest of the record."""
    if not pair.span:
        return None
    first, last = pair.span
    clauses = _CLAUSE.finditer(pair.passage, start)
    rest = "".join(c[0] for c in clauses if c.end() <= first or c.start() >= last).rstrip(" ,;")
    if len(rest) < 20 or pair.passage[first:last] in rest:
        return None
    ended = rest if rest[-1] in ".!?" else f"{rest}."
    return replace(pair, passage=pair.passage[:start] + ended[0].upper() + ended[1:])


def _undo(pair: Pair, chance: random.Random) -> Pair | None:
    """Turns what was done into what may be, if the request asks in the past tense about that very deed."""
    done = _DONE.search(pair.passage)
    if not done or not re.match(r"(?i)(?:when )?(?:was|were|has|have|did)\b", pair.question):
        return None
    if len(_CLAUSE.findall(pair.passage)) > 1 and pair.passage[done.end() :][:4] not in pair.question:
        return None
    return replace(pair, passage=_DONE.sub(chance.choice(_NOT_YET), pair.passage, 1))
