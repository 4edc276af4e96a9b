"""A cheap stand-in for the real models, for tests that are not about recall quality."""

import re
import zlib

import numpy as np

from attestmem.models.heads import ENTAILMENTS, RELATIONS
from attestmem.models.inference import Models, ReaderAnswer, Relevance
from attestmem.projections.index.terms import terms

DIMENSIONS = 384


class StandInModels(Models):
    """Scores by shared words. It reports the default digests, except those given by role in `digests`."""

    def __init__(self, digests=None):
        super().__init__()
        self._digests.update(digests or {})

    def load(self, profile="careful"):
        pass

    def embed(self, texts):
        rows = np.zeros((len(texts), DIMENSIONS), np.float32)
        for row, text in zip(rows, texts, strict=True):
            # Dense, like a real vector, so that a scan for its bytes cannot match by chance.
            for term in sorted(set(terms(text))) or [text]:
                row += np.random.default_rng(zlib.crc32(term.encode(errors="replace"))).standard_normal(
                    DIMENSIONS
                )
            row /= np.linalg.norm(row)
        return rows

    def rarity(self, words):
        """By length, so that the names of drugs are rare enough to be checked."""
        return [min(1.0, len(word) / 10) for word in words]

    def rerank(self, pairs):
        """It is never sure of the request's needs, so the reader is asked about any likely answer."""
        return [Relevance(20 * _fit(*pair) - 11, _new_word(*pair), {"another": -2.25}) for pair in pairs]

    def read(self, pairs):
        return [
            ReaderAnswer(30 * _fit(question, passage) - 15, _new_word(question, passage))
            for question, passage in pairs
        ]

    def is_trained(self, role):
        return True

    def relate(self, pairs, role):
        """A record is unrelated, unless it has the name of a relation in it, as in "replaces: 7 mg"."""
        said = [
            next((kind for kind in RELATIONS if f"{kind}:" in passage.rpartition(") ")[2]), "unrelated")
            for _, passage in pairs
        ]
        return [{kind: float(kind == own) for kind in RELATIONS} for own in said]

    def entail(self, pairs):
        """Supported if the evidence has most of its words, and contradicted if only one says "not"."""
        verdicts = [_verdict(evidence, claim) for evidence, claim in pairs]
        return [{each: 6.0 if each == own else -6.0 for each in ENTAILMENTS} for own in verdicts]


class CredulousModels(StandInModels):
    """To these, every passage answers every question. Only an exact check can refuse one."""

    def rerank(self, pairs):
        return [Relevance(12.0) for _ in pairs]

    def read(self, pairs):
        return [ReaderAnswer(12.0) for _ in pairs]


def _fit(query, passage):
    """High if the passage has half of the query's words. Names are left to the gate's exact checks.

    The statements of earlier turns, in brackets, are neither the query's own nor the passage's.
    """
    query = re.sub(r"^[(].*[)] ", "", query)
    held = set(terms(re.sub(r"^\((?:(?!\?\) ).)*?[^?]\) ", "", passage)))
    names = set(terms(" ".join(re.findall(r"(?<= )[A-Z][\w-]*", query))))
    topic = set(terms(query)) - names or names
    share = len(topic & held) / len(topic) if topic else 0.0
    return 0.7 + 0.3 * share if share >= 0.5 else 0.3 * share


def _new_word(question, passage):
    asked = set(terms(question))
    spans = [word.span() for word in re.finditer(r"\w+", passage) if set(terms(word[0])) - asked]
    return spans[-1] if spans else (0, len(passage))


def _verdict(evidence, claim):
    claimed = set(terms(claim))
    if len(claimed & set(terms(evidence))) < 0.7 * len(claimed) or not claimed:
        return "silent"
    return "supported" if (" not " in evidence) == (" not " in claim) else "contradicted"
