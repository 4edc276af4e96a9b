"""Turning records into vectors."""

from collections.abc import Sequence

from attestmem.inputs.outline import heading_at
from attestmem.ledger.errors import ModelMismatch
from attestmem.ledger.events.settings import EmbedderSet
from attestmem.models.inference import Models
from attestmem.models.passages import embedding_text, split
from attestmem.projections import settings
from attestmem.projections.content import Content, Vectors
from attestmem.projections.session import Reading, Writing

Spans = Sequence[Sequence[int]]


def embed(models: Models, records: Sequence[Content], spans: Sequence[Spans] | None = None) -> list[Vectors]:
    spans = spans or [split(record.text) for record in records]
    rows = models.embed(
        [
            embedding_text(
                record.text[start:end], key=record.key, heading=heading_at(record.text, start, record.heading)
            )
            for record, own in zip(records, spans, strict=True)
            for start, end in own
        ]
    )
    embedded, done = [], 0
    for own in spans:
        embedded.append(Vectors(models.embedder_id, own, rows[done : done + len(own)]))
        done += len(own)
    return embedded


def require_same_embedder(reading: Reading, models: Models) -> None:
    stored = settings.embedder(reading)
    if stored is not None and stored.embedder != models.embedder_id:
        raise ModelMismatch(
            "the store's vectors come from another embedder than the one configured. Run `attestmem reembed` "
            "and then `attestmem calibrate QUESTIONS`, or configure the earlier embedder again"
        )


def claim_embedder(writing: Writing, models: Models, by: str) -> None:
    """The first write fixes the store's embedder, and every later one must use it."""
    if settings.embedder(writing) is None:
        writing.append(EmbedderSet(by=by, version=1, embedder=models.embedder_id))
    require_same_embedder(writing, models)
