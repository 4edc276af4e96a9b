"""The plainest possible `Corpus`, held in memory."""

from collections import defaultdict
from copy import copy
from datetime import datetime

import numpy as np

from attestmem.models.passages import embedding_text, split
from attestmem.projections.index.terms import term_weights
from attestmem.recall.gate.passages import Neighbours, Passage


class ListCorpus:
    """Rows are those of an import, or bare texts. A record's id is its `ref`, or else its row number."""

    def __init__(self, rows, models, ids=None):
        self.all, self._terms, self._threads = {}, defaultdict(dict), defaultdict(list)
        ids = iter(ids or range(10**9))
        for number, row in enumerate(rows):
            row = {"text": row, "subject": "someone"} if isinstance(row, str) else row
            when = row.get("occurred_at")
            fields = {name: row.get(name) for name in ("subject", "speaker", "key")}
            fields["occurred_at"] = datetime.fromisoformat(when) if isinstance(when, str) else when
            for start, end in split(row["text"]):
                text, record = row["text"][start:end], row.get("ref", str(number))
                passage = Passage(
                    next(ids), record, text=text, start=start, thread=row.get("thread"), **fields
                )
                self.all[passage.id] = passage
                for term, weight in term_weights(text, **fields).items():
                    self._terms[term][passage.id] = weight
                if passage.thread:
                    self._threads[passage.subject, passage.thread].append(passage.id)
        texts = [embedding_text(p.text, speaker=p.speaker, key=p.key) for p in self.all.values()]
        self._vectors = dict(zip(self.all, models.embed(texts), strict=True))

    def where(self, keep):
        """A view with only the passages that pass the test."""
        view = copy(self)
        view.all = {id: passage for id, passage in self.all.items() if keep(passage)}
        return view

    def size(self):
        return len(self.all)

    def nearest(self, vector, limit):
        ids = list(self.all)
        cosines = (np.array([self._vectors[id] for id in ids]) * vector).sum(axis=1)
        return [(ids[i], float(cosines[i])) for i in np.argsort(-cosines, kind="stable")[:limit]]

    def postings(self, terms):
        return {t: {id: w for id, w in self._terms.get(t, {}).items() if id in self.all} for t in terms}

    def passages(self, ids):
        return {id: self.all[id] for id in ids if id in self.all}

    def cosines(self, vector, ids):
        return {id: float((self._vectors[id] * vector).sum()) for id in ids if id in self.all}

    def neighbours(self, ids, reach=1):
        found = {}
        for id in ids:
            passage = self.all[id]
            turns = [p for p in self._threads.get((passage.subject, passage.thread), [id]) if p in self.all]
            at = turns.index(id)
            found[id] = Neighbours(tuple(turns[:at][::-1][:reach]), tuple(turns[at + 1 :][:reach]))
        return found
