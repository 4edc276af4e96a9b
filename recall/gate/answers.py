"""Whether the span that the reader chose is the sort of thing that the question asks for."""

import re

from attestmem.projections.index.terms import terms
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.rendering import SENTENCE
from attestmem.recall.gate.text import dates
from attestmem.recall.gate.text.names import RELATIVES

AMOUNT = re.compile(
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|hundred|thousand|million|half|once|twice|dozen|couple|few|several|daily|weekly|monthly|every)\b",
    re.IGNORECASE,
)
_PERIOD = r"(?:second|minute|hour|day|night|week|weekend|month|quarter|year|decade|centur)"
_NAME = rf"[A-Z]|\b(?:{'|'.join(sorted(RELATIVES))})"
_NUMBER = f"(?i:{AMOUNT.pattern})"
_LENGTH = r"\d ?(?:[ck]?m\b|ft|in\b|['′\"])|met(?:er|re)|feet|foot|inch|mile"
# What a question asks for, what such an answer has in it, and the signal if not. The first match applies.
_SORTS = [
    (re.compile(asks, re.IGNORECASE), re.compile(has), signal)
    for signal, sorts in {
        "measure_misfits": (
            (r"\bhow (?:tall|wide|deep|far)\b", rf"{_LENGTH}|{_PERIOD}"),
            (
                r"\bhow long\b",
                rf"^(?!once|twice).*(?:{_PERIOD}|{_LENGTH}|\d ?(?:h|min)\b|\d{{4}}|since|until)",
            ),
            (r"\bhow often\b", rf"{_PERIOD}|once|twice|times|every|ly\b|morning|evening"),
            (r"\bhow much\b.*\bweigh", r"\d ?(?:k?g|lbs?|t|oz)\b|kilo|gram|pound|stone|ton"),
            (r"\bhow (?:many|much|old)\b", _NUMBER),
        ),
        "answer_misfits": (
            (
                r"^what(?: is| was|['’]s)\b.*\b(?:number|dose|rate|price|cost|fee|amount|balance|limit)\b",
                _NUMBER,
            ),
            (r"^\W*(?:who|whom)\b|\bnames? of\b|['’]s name\b|\b(?:called|named)\?", _NAME),
        ),
    }.items()
    for asks, has in sorts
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
        timed = (
            dates.mentions(answer)
            or dates.RELATIVE_TIME.search(answer)
            or re.search(rf"\d|{_PERIOD}", answer)
        )
        signals["answer_fits" if timed else "answer_misfits"] = 1.0
    elif sort := next((sort for sort in _SORTS if sort[0].search(query.text)), None):
        signals["answer_fits" if sort[1].search(answer) else sort[2]] = 1.0
    return signals
