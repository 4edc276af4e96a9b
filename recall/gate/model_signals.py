"""Signals from the re-ranker and the reader. Hinges let a linear sum bend where the models' scales do."""

import math

from attestmem.models.inference import ReaderAnswer, Relevance
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.signals import Inspection, Signals

# Above this cosine, the re-ranker treats two tokens as the same word.
_SAME = 0.8
_LAYERS = 3


def of_relevance(query: Query, wording: str, inspection: Inspection, relevance: Relevance) -> Signals:
    """`wording` is the query as the re-ranker saw it."""
    logit = relevance.logit / 4
    if inspection.literal:
        return {"literal_relevance": logit}
    signals = {
        "relevance": logit,
        "high_relevance": max(0.0, logit),
        "top_relevance": max(0.0, logit - 1),
        # A short query gets a high logit from anything on its topic.
        "long_query_relevance": logit * (math.log1p(min(8, sum(not t.light for t in query.terms))) - 1.3),
        "unread": 1.0,
        **_echoes(query, wording, inspection, relevance),
    }
    if query.form != "open":
        signals[f"{query.form}_relevance"] = logit
    if query.wants == "time":
        signals["time_relevance"] = logit
    return signals


def of_reading(query: Query, reading: ReaderAnswer, known: Signals, *, inside: bool) -> Signals:
    """`inside` is whether the span is in the passage itself, and not in the context around it."""
    margin = max(-15.0, min(15.0, reading.margin)) / 6
    signals = {
        "reader": margin,
        "high_reader": max(0.0, margin),
        "models_agree": min(margin, known["relevance"]),
        "answer_in_context": float(not inside and query.wants != "time"),
    }
    if query.form != "open":
        signals[f"{query.form}_reader"] = margin
    return signals


def _echoes(query: Query, wording: str, inspection: Inspection, relevance: Relevance) -> Signals:
    """How far the passage is from saying, in other words, the topic words that it lacks."""
    total = sum(term.weight for term in query.terms) or 1.0
    signals = dict.fromkeys((f"unechoed{layer}" for layer in range(_LAYERS)), 0.0)
    for term in inspection.missing:
        start = wording.find(query.text[term.start : term.end])
        found = [echo for at, echo in relevance.echoes if 0 <= start <= at < start + term.end - term.start]
        for layer, cosines in enumerate(zip(*found, strict=True)):
            gap = max(0.0, _SAME - sum(cosines) / len(cosines))
            signals[f"unechoed{layer}"] += 4 * gap * term.weight / total
    return signals
