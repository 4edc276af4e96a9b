"""Whether the span that the reader chose is the sort of thing that the question asks for."""

import re

from attestmem.projections.terms import terms
from attestmem.recall import dates
from attestmem.recall.names import RELATIVES
from attestmem.recall.query import Query
from attestmem.recall.rendering import SENTENCE

AMOUNT = re.compile(
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|hundred|thousand|million|half|once|twice|dozen|couple|few|several|daily|weekly|monthly|every)\b",
    re.IGNORECASE,
)
_PERIOD = r"(?:second|minute|hour|day|night|week|weekend|month|quarter|year|decade|centur)"
_NAME = rf"[A-Z]|\b(?:{'|'.join(sorted(RELATIVES))})"
# What a question asks for, and what an answer of that sort has in it. The first that matches applies.
_SORTS = [
    (re.compile(asks, re.IGNORECASE), re.compile(has))
    for asks, has in (
        (
            r"\bhow (?:tall|wide|deep|far)\b",
            r"\d ?(?:[ck]?m\b|ft|in|['′\"])|met(?:er|re)|feet|foot|inch|mile|minute|hour",
        ),
        (r"\bhow long\b", rf"{_PERIOD}|\d ?(?:[ck]?m|h|min)\b|\d{{4}}|since|until|while|mile|met(?:er|re)"),
        (r"\bhow often\b", rf"{_PERIOD}|once|twice|times|every|daily|ly\b"),
        (r"\bhow (?:many|much|old)\b", f"(?i:{AMOUNT.pattern})"),
        (
            r"^what(?: is| was|['’]s)\b.*\b(?:number|dose|rate|price|cost|fee|amount|balance|limit)\b",
            f"(?i:{AMOUNT.pattern})",
        ),
        (r"^\W*(?:who|whom)\b|\bnames? of\b|['’]s name\b|\b(?:called|named)\?", _NAME),
    )
]


def answer_signals(query: Query, text: str, span: tuple[int, int] | None) -> dict[str, float]:
    """`span` is in `text`, which is what the reader saw."""
    if not span or query.form == "yes_no":
        return {}
    answer = text[slice(*span)]
    said = set(terms(answer))
    sentence = next((s[0] for s in SENTENCE.finditer(text) if s.end() >= span[1]), text)
    beside = set(terms(sentence))
    total = sum(term.weight for term in query.terms) or 1.0
    signals = {
        "answer_repeats_query": float(said <= set(terms(query.text)) and " or " not in query.text),
        "answer_sentence_coverage": 2 * sum(t.weight for t in query.terms if t.stem in beside) / total - 1,
        "answer_rambles": min(2.0, max(0.0, (len(said) - 4) / 4)),
    }
    if query.wants == "time":
        fits = bool(
            dates.mentions(answer)
            or dates.RELATIVE_TIME.search(answer)
            or re.search(rf"\d|{_PERIOD}", answer)
        )
    elif sort := next((has for asks, has in _SORTS if asks.search(query.text)), None):
        fits = bool(sort.search(answer))
    else:
        return signals
    return {**signals, "answer_fits" if fits else "answer_misfits": 1.0}
