"""Matches by the letter, which need no model to confirm them, in any language and script."""

import re
from functools import cache

from attestmem.inputs.words import fold, words
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.gate.checks import only_asks
from attestmem.recall.gate.query import Query
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.text.names import is_caseless
from attestmem.recall.gate.text.tokens import Text, grammar

_OTHER = "other scripts"


def quotes(request: Text, text: Text) -> bool:
    """Whether the request repeats the passage, or much of it. A repeated question is not its answer."""
    if request.is_question and len(request.sentences) == 1:
        return False
    asked, told = (f" {' '.join(token.word for token in each.tokens)} " for each in (request, text))
    long = (len(request.tokens) >= 6 and asked in told) or (len(text.tokens) >= 30 and told in asked)
    return request.written.split() == text.written.split() or (bool(text.tokens) and (asked == told or long))


def has_every_word(query: Query, candidate: Candidate, corpus: VisibleCorpus) -> bool:
    """For a candidate that has met the exact checks, which see to the names, identifiers and dates."""
    passage = candidate.passage
    held = {term.word for term in query.terms if passage.id in term.holders and not is_caseless(term.word)}
    asked = " ".join(term.word for term in query.terms if term.word not in held)
    wanted = [each for each in _particles().sub(" ", asked).split() if each not in grammar(_OTHER, "spaced")]
    whole = fold(" ".join([passage.text, passage.speaker or "", *corpus.labels(passage)]))
    found = all(word in (whole if is_caseless(word) else words(whole)) for word in wanted)
    identified = any(passage.id in holders for holders in query.identifiers.values())
    return found and bool(held or wanted or identified) and not only_asks(query, candidate.text)


@cache
def _particles() -> re.Pattern[str]:
    """With no spaces to go by, question words are cut out wherever they stand."""
    return re.compile("|".join(sorted(grammar(_OTHER, "unspaced"), key=lambda word: (-len(word), word))))
