"""Turns labelled questions into examples to fit on, with a hard negative for each that names its evidence."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from attestmem.access.lineage import Lineage
from attestmem.access.sight import sight_of
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.models.heads import Relation
from attestmem.models.inference import Judge, ReaderAnswer, Relevance, Scoring
from attestmem.projections.index.protocol import Moved
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.recall.calibration.parameters import Languages, Profile
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.fitting.questions import LabelledQuestion
from attestmem.recall.fitting.weights import Example
from attestmem.recall.gate.gate import EFFORTS, Assessed, assess
from attestmem.recall.gate.plan import plan
from attestmem.recall.gate.query import look_up
from attestmem.recall.gate.retrieval import shortlist
from attestmem.recall.question import said_in
from attestmem.records.read import visible_rows

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_ATTEMPTS = 6
_PAGE = 256


def make_examples(
    store: Store,
    models: Scoring,
    principal: str,
    questions: Mapping[int, LabelledQuestion],
    profile: Profile,
    languages: Languages,
    progress: Callable[[int, int], None] | None = None,
) -> list[Example]:
    """`questions` are by their number, which errors give. Nothing is logged, since nothing is disclosed."""
    evidence = evidence_ids(store, principal, questions)
    examples = []
    for done, (number, question) in enumerate(questions.items(), 1):
        once, answers = _Once(models), evidence[number]
        found = _assess(store, once, principal, question, profile, languages, frozenset())
        examples.append(Example(found, question.answerable, answers, question.wording))
        if answers:
            left = _assess(store, once, principal, question, profile, languages, answers)
            examples.append(Example(left, False, group=question.wording, hard_negative=True))
        if progress:
            progress(done, len(questions))
    return examples


def evidence_ids(
    store: Store, principal: str, questions: Mapping[int, LabelledQuestion]
) -> dict[int, frozenset[str]]:
    """The ids of each question's evidence. An unanswerable question has none, whatever its row lists."""
    wanted = {(q.subject, ref) for q in questions.values() if q.answerable for ref in q.evidence}
    subjects = {subject for subject, _ in wanted}
    found: dict[tuple[str | None, str | None], set[str]] = {}
    with store.reading() as reading:
        sight = sight_of(reading, principal)
        for subject in [None] if None in subjects else subjects:
            rows = visible_rows(reading, sight, subject and names.handle(reading, "subject", subject))
            while page := list(islice(rows, _PAGE)):
                for record in Lineage(reading, sight).records(page):
                    for name in ((s, ref) for s in (None, record.subject) for ref in (record.ref, record.id)):
                        if name in wanted:
                            found.setdefault(name, set()).add(record.id)
    ids = {}
    for number, question in questions.items():
        refs = question.evidence if question.answerable else ()
        if any((question.subject, ref) not in found for ref in refs):
            raise InvalidInput(
                f"Question {number} names evidence that is not the ref or id of a record"
                f"{' of its subject' if question.subject else ''}. Import the records, or correct it."
            )
        ids[number] = frozenset(each for ref in refs for each in found[question.subject, ref])
    return ids


def _assess(
    store: Store,
    models: Scoring,
    principal: str,
    question: LabelledQuestion,
    profile: Profile,
    languages: Languages,
    left_out: frozenset[str],
) -> list[Assessed]:
    for _ in range(_ATTEMPTS):
        with suppress(Moved), store.reading() as reading:
            sight = replace(sight_of(reading, principal), left_out=left_out)
            subject = [names.handle(reading, "subject", question.subject)] if question.subject else None
            corpus = VisibleCorpus(reading, store.index, sight, subject)
            planned = plan(question.question, said_in(question.conversation, question.question))
            effort, assessed = EFFORTS[profile], []
            for part in planned.parts if corpus.size() else ():
                query = look_up(part, planned.request, corpus, None)
                found = shortlist(query, corpus, models, effort.shortlisted)
                assessed += assess(
                    query, planned.request, found, corpus, models, effort, languages
                ).candidates
            return assessed
    raise ServiceUnavailable("Erasures keep changing the index. Calibrate when they have finished.")


class _Once:
    """Runs each input once, for one question. Its hard negative has mostly the same candidates."""

    def __init__(self, models: Scoring) -> None:
        self._models = models
        self._outputs: dict[tuple[str, Any], Any] = {}

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.array(self._run("embed", lambda fresh: list(self._models.embed(fresh)), texts))

    def rarity(self, words: Sequence[str]) -> list[float]:
        return self._models.rarity(words)

    def is_trained(self, role: Judge) -> bool:
        return self._models.is_trained(role)

    def relate(self, pairs: Sequence[tuple[str, str]], role: Judge) -> list[dict[Relation, float]]:
        return self._models.relate(pairs, role)

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        return self._run("rerank", self._models.rerank, pairs)

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[ReaderAnswer]:
        return self._run("read", self._models.read, pairs)

    def _run(
        self, role: str, compute: Callable[[list[_In]], list[_Out]], inputs: Sequence[_In]
    ) -> list[_Out]:
        fresh = [each for each in inputs if (role, each) not in self._outputs]
        self._outputs.update(zip(((role, each) for each in fresh), compute(fresh), strict=True))
        return [self._outputs[role, each] for each in inputs]
