"""The embedder, the re-ranker and the reader. Each is loaded on first use, and none remembers its input."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from attestmem.ledger.errors import ModelMismatch, ServiceUnavailable
from attestmem.models import files
from attestmem.models.cores import Cores
from attestmem.models.heads import ENTAILMENTS, NEEDS, RELATIONS, Entailment, Need, Relation
from attestmem.models.layout import MOST_TOKENS
from attestmem.models.pins import DEFAULT_EMBEDDER, DEFAULT_READER, DEFAULT_RERANKER
from attestmem.models.roles import ModelRole
from attestmem.models.wording import word_claim

if TYPE_CHECKING:
    from tokenizers import Encoding

    from attestmem.models.encoder import Encoder


_In = TypeVar("_In")
_Out = TypeVar("_Out")
_LONGEST_ANSWER = 40
_SPANS = np.tri(MOST_TOKENS, k=_LONGEST_ANSWER, dtype=bool) & ~np.tri(MOST_TOKENS, k=-1, dtype=bool)
"""By first and last token, whether they can bound an answer."""
# The reader is mostly given one pair at a time, so it spreads that over this many cores.
_READER_THREADS = 4
# The first sixteenth of a vocabulary is letters, marks and the commonest words.
_RANK_RANGE = math.log(16)


Judge = Literal["reranker", "reader"]


@dataclass(frozen=True, slots=True)
class Relevance:
    """The re-ranker's log-odds that the passage answers. A trained one has a span and `needs` as well."""

    logit: float
    span: tuple[int, int] | None = None
    needs: Mapping[Need, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ReaderAnswer:
    """The reader's best span, by how many logits "it answers" beats "no answer", and `needs`."""

    margin: float
    span: tuple[int, int] | None = None
    needs: Mapping[Need, float] = field(default_factory=dict)


class Scoring(Protocol):
    """What the gate asks of the models."""

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]: ...

    def rarity(self, words: Sequence[str]) -> list[float]: ...

    def is_trained(self, role: Judge) -> bool: ...

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]: ...

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[ReaderAnswer]: ...

    def relate(self, pairs: Sequence[tuple[str, str]], role: Judge) -> list[dict[Relation, float]]: ...


class Models:
    """Each model is a hub name or a folder. Safe to share between threads."""

    def __init__(
        self,
        embedder: str = DEFAULT_EMBEDDER,
        reranker: str = DEFAULT_RERANKER,
        reader: str = DEFAULT_READER,
        threads: int | None = None,
    ) -> None:
        self._names: dict[ModelRole, str] = {
            "embedder": str(embedder),
            "reranker": str(reranker),
            "reader": str(reader),
        }
        self._digests: dict[ModelRole, str] = {}
        self._encoders: dict[ModelRole, Encoder] = {}
        self._loading = {role: threading.Lock() for role in self._names}
        self._cores = Cores(threads)

    @property
    def embedder_id(self) -> str:
        """Names the vector space. The same files give the same id, from the hub or from a folder."""
        return self._digest("embedder")

    def digests(self, profile: str) -> dict[str, str]:
        """The digest of each model that the profile uses, by role."""
        return {role: self._digest(role) for role in _roles(profile)}

    def load(self, profile: str = "careful") -> None:
        for role in _roles(profile):
            self._encoder(role)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit row for each text."""
        if not texts:
            return np.zeros((0, 0), np.float32)
        return np.stack(self._each("embedder", _embed, texts))

    def rarity(self, words: Sequence[str]) -> list[float]:
        """How rare each word is in the language at large, from 0 to 1. A small store cannot tell."""
        encoder = self._encoder("embedder")
        return [max(0.0, 1 + math.log(max(encoder.rank(word), 1e-9)) / _RANK_RANGE) for word in words]

    def rerank(self, pairs: Sequence[tuple[str, str]]) -> list[Relevance]:
        """Scores each (query, passage)."""
        return self._each("reranker", _rerank, pairs)

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[ReaderAnswer]:
        """Looks for the answer in each (question, passage)."""
        return self._each("reader", _read, pairs)

    def is_trained(self, role: Judge) -> bool:
        """Whether the model is one of the shipped judges. Any other only says whether a passage answers."""
        return "relation" in self._encoder(role).outputs

    def relate(self, pairs: Sequence[tuple[str, str]], role: Judge) -> list[dict[Relation, float]]:
        """For each (`word_answer`, passage), the probability of each relation. The model must be trained."""
        rows = self._each(role, lambda encoder, pair: _run(encoder, pair)[1]["relation"][0], pairs)
        return [dict(zip(RELATIONS, _shares(row).tolist(), strict=True)) for row in rows]

    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[dict[Entailment, float]]:
        """For each (evidence, claim), the log-odds of each verdict against the other two."""
        if "entailment" not in self._encoder("reader").outputs:
            raise ModelMismatch("the configured reader cannot check claims. Use the default one")
        worded = [(word_claim(claim), evidence) for evidence, claim in pairs]
        rows = self._each("reader", lambda encoder, pair: _run(encoder, pair)[1]["entailment"][0], worded)
        odds = (np.log(shares / (1 - shares)) for shares in map(_shares, rows))
        return [dict(zip(ENTAILMENTS, row.tolist(), strict=True)) for row in odds]

    def _each(
        self, role: ModelRole, work: "Callable[[Encoder, _In], _Out]", items: Sequence[_In]
    ) -> list[_Out]:
        if not items:
            return []
        encoder = self._encoder(role)
        try:
            return self._cores.map(partial(work, encoder), items)
        except Exception as error:
            # The library's own message may quote the text.
            raise ServiceUnavailable(f"The {role} failed ({type(error).__name__}).") from None

    def _digest(self, role: ModelRole) -> str:
        if role not in self._digests:
            self._digests[role] = files.digest(self._names[role], role)
        return self._digests[role]

    def _encoder(self, role: ModelRole) -> "Encoder":
        name = self._names[role]
        with self._loading[role]:
            if role not in self._encoders:
                try:
                    from attestmem.models.encoder import Encoder

                    threads = min(self._cores.count, _READER_THREADS) if role == "reader" else 1
                    self._encoders[role] = Encoder(files.converted(name, role, self._digest(role)), threads)
                except ServiceUnavailable:
                    raise
                except Exception as error:
                    raise ServiceUnavailable(f"The {role} {name} could not be loaded: {error}") from error
            return self._encoders[role]


def _roles(profile: str) -> tuple[ModelRole, ...]:
    return ("embedder", "reranker") if profile == "fast" else ("embedder", "reranker", "reader")


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    if not np.isfinite(rows).all():
        raise FloatingPointError
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12), np.float32)


def _embed(encoder: "Encoder", text: str) -> NDArray[np.float32]:
    states = encoder.run(text)[1]["states"]
    return _unit(states[0] if encoder.first_token_pooling else states.mean(axis=0))


def _shares(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    odds = np.exp(np.maximum(logits.astype(np.float64) - logits.max(), -30))
    return np.asarray(odds / odds.sum())


def _run(encoder: "Encoder", pair: tuple[str, str]) -> "tuple[Encoding, dict[str, NDArray[np.float32]]]":
    encoding, outputs = encoder.run(*pair)
    if not np.isfinite(np.concatenate(list(outputs.values()), axis=None)).all():
        raise FloatingPointError
    return encoding, outputs


def _rerank(encoder: "Encoder", pair: tuple[str, str]) -> Relevance:
    answer = _read(encoder, pair)
    return Relevance(answer.margin, answer.span, answer.needs)


def _read(encoder: "Encoder", pair: tuple[str, str]) -> ReaderAnswer:
    encoding, outputs = _run(encoder, pair)
    if (ends := outputs.get("ends")) is None:
        return ReaderAnswer(float(outputs["logit"][0, -1]))
    sides = encoding.sequence_ids
    if not (length := sides.count(encoder.passage_side)):
        return ReaderAnswer(-20.0)
    opening = sides.index(encoder.passage_side)
    told = ends[opening : opening + length]
    spans = told[:, :1] + told[:, 1]
    first, last = divmod(int(np.where(_SPANS[:length, :length], spans, -np.inf).argmax()), length)
    margin = outputs["logit"][0, -1] if "logit" in outputs else spans[first, last] - ends[0].sum()
    margin += encoder.span_share * spans.max()
    offsets = encoding.offsets[opening:]
    start, end = offsets[first][0], offsets[last][1]
    needs = dict(zip(NEEDS, outputs["needs"][0].tolist(), strict=True)) if "needs" in outputs else {}
    # Some tokenizers count the space before a word as part of it.
    return ReaderAnswer(float(margin), (end - len(pair[1][start:end].lstrip()), end), needs)
