"""The signals of one candidate that need no model: its words, its dates, and whose story it tells."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise

from attestmem.projections.index import terms as index
from attestmem.projections.index.stopwords import ENGLISH
from attestmem.recall.gate import voices
from attestmem.recall.gate.answers import AMOUNT
from attestmem.recall.gate.identity import whole_text
from attestmem.recall.gate.query import Query, Term
from attestmem.recall.gate.rarity import Rarity
from attestmem.recall.gate.rendering import SENTENCE, prompt
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.substitutions import other_drug, renumbered, substitutions
from attestmem.recall.gate.text import dates, languages

Signals = dict[str, float]

_WHAT_IS = re.compile(r"what(?: is|['’]s) ([^?]+)\??", re.IGNORECASE)
_IS_NAMED = re.compile(r"([\w'’ ]{1,60}) is(?: [A-Z][a-z][\w'’-]*){1,3}\.?")
_WHOEVER = frozenset(index.terms("user patient customer client"))
_SPECULATION = frozenset(("would", "might", "likely", "could", "probably"))
_NEGATIONS = frozenset(("not", "no", "never", "t", "without", "cannot", "neither", "none"))


@dataclass(frozen=True, slots=True)
class Inspection:
    """`literal` candidates are judged by their letters alone. `missing` are the topic words they lack.

    The query repeats a `quoted` one. A `searched` one has every word of a keyword query's topic.
    """

    signals: Signals
    missing: list[Term]
    literal: bool = False
    quoted: bool = False
    searched: bool = False
    other_voice: bool = False
    wrong_speaker: bool = False
    wrong_date: bool = False
    wrong_thing: bool = False
    evasive: bool = False
    date_in_text: bool = False


def inspect(query: Query, candidate: Candidate, rarity: Rarity) -> Inspection:
    passage = candidate.passage
    sentences = [(text, index.words(text)) for text in SENTENCE.findall(passage.text)] or [("", [])]
    words = [word for _, found in sentences for word in found]
    if _quotes(query, passage.text, words):
        return Inspection(_complete(candidate), [], literal=True, quoted=True)
    if query.foreign or (not languages.is_english(query.words) and languages.is_foreign(words)):
        return Inspection(_literal(query, candidate), [], literal=True)

    stems = [index.stems(found) for _, found in sentences]
    total = sum(term.weight for term in query.terms) or 1.0
    shares = [sum(term.weight for term in query.terms if term.stem in found) / total for found in stems]
    best = max(range(len(shares)), key=lambda i: (shares[i], not sentences[i][0].endswith("?")))
    focus, focus_words = sentences[best] if shares[best] else (passage.text, words)
    missing = [term for term in query.terms if passage.id not in term.postings]
    before, after = candidate.around.before, candidate.around.after
    unheard = [term for term in missing if not any(p in term.postings for p in (*before, *after[:1]))]
    needed = [term for term in unheard if not term.light and not term.asked]
    coverage = (
        1 - sum(term.weight for term in missing) / total if query.terms else float(bool(query.identifiers))
    )
    flat = [stem for found in stems for stem in found]
    signals = {
        "bias": 1.0,
        "keywords": float(query.form == "keywords"),
        "yes_no": float(query.form == "yes_no"),
        "cosine": 4 * candidate.cosine - 2,
        "retrieval": 2 * candidate.score - 2,
        "coverage": 2 * coverage - 1,
        "sentence_coverage": 2 * shares[best] - 1,
        "context_coverage": 2 * sum(t.weight for t in missing if t not in unheard) / total,
        "complete": float(not needed and coverage > 0),
        "missing_words": math.log1p(sum(not term.verb for term in needed)),
        "said_elsewhere": math.log1p(sum(bool(term.postings) for term in needed)),
        "missing_rarity": max((rarity[term.stem] for term in needed), default=0.0),
        "missing_verbs": math.log1p(sum(term.verb for term in needed)),
        "asked_for_missing": float(any(term.asked and not term.light for term in unheard)),
        "speculative": float(bool(_SPECULATION.intersection(query.words))),
        "missing_name": float(any(term.proper for term in unheard)),
        "missing_number": float(any(term.stem[0].isdigit() for term in unheard)),
        "lone_missing": rarity[needed[0].stem] if len(needed) == 1 and not needed[0].verb else 0.0,
        "phrase": _phrase(query, flat),
        "length": math.log(min(len(words), 60) + 5) - 3.2,
        "only_asks": float(focus.endswith("?") and (shares[best] > 0 or len(sentences) == 1)),
        "negated_query": float(
            bool(_NEGATIONS.intersection(query.words)) and not _NEGATIONS.intersection(words)
        ),
        "negated_passage": float(
            query.form == "open"
            and bool(_NEGATIONS.intersection(focus_words))
            and not _NEGATIONS.intersection(query.words)
        ),
        **substitutions(query, needed, words, flat, rarity),
        **voices.relatives(query, focus_words, flat),
    }
    if query.form != "open":
        signals[f"{query.form}_cosine"] = signals["cosine"]
    if query.form == "yes_no":
        # The reader cannot say yes or no, so the words have to carry more.
        signals["yes_no_unmatched"] = float(all(term.light or term in unheard for term in query.terms))
        signals["yes_no_missing"] = signals["missing_rarity"]
        signals["yes_no_coverage"] = signals["coverage"]
    written = dates.mentions(passage.text) if query.dates or query.wants == "time" else []
    if query.wants == "time":
        told = bool(written) or dates.tells_when(passage.text, words)
        signals["time_given" if told else "time_lacking"] = 1.0
    if query.wants == "amount":
        signals["amount_lacking"] = float(not AMOUNT.search(passage.text))
    date = _date(query, candidate, written)
    voice = voices.voice_of(query, candidate, focus_words)
    # A few words that are all there need no model to confirm them.
    plain = date in (None, "date_stated") and voice in (None, "own_story") and not signals["only_asks"]
    searched = query.form == "keywords" and not missing and not signals["negated_query"] and coverage > 0
    if plain and (searched or _names_it(query, passage.text)):
        return Inspection(_complete(candidate), [], literal=True, searched=True)
    signals.update({name: 1.0 for name in (date, voice) if name})
    if passage.speaker and (before or after):
        signals["turn"] = 1.0
        holders = [len(term.postings) for term in query.terms if term not in missing and not term.light]
        signals["seldom_said"] = 2 / (1 + min(holders)) ** 0.5 if holders else 0.0
        signals["first_person"] = float(bool(voices.FIRST_PERSON.intersection(focus_words)))
        signals["tells_news"] = float(dates.tells_when(passage.text, words))
        signals["replies"] = float(bool(prompt(candidate)))
        if signals["replies"]:
            signals["reply_coverage"] = (
                2 * sum(t.weight for t in query.terms if before[0] in t.postings) / total
            )
    return Inspection(
        signals,
        missing,
        other_voice=voice in ("other_speaker", "other_speakers_story"),
        wrong_speaker=voice == "other_speakers_story",
        wrong_thing=renumbered(missing, flat) or other_drug(query, needed, passage.text, rarity),
        evasive=voices.evades(query, focus_words) or _restates(query, passage.text),
        wrong_date=date == "date_differs" and query.form != "yes_no" and any(d.month for d in query.dates),
        date_in_text=_as_written(query, passage.text) if date == "date_stated" else not passage.occurred_at,
    )


def _quotes(query: Query, text: str, words: list[str]) -> bool:
    """Whether the query repeats the passage, or a long part of it. A repeated question is not its answer."""
    if query.asked.endswith("?") and len(SENTENCE.findall(query.asked)) == 1:
        return False
    if query.asked == " ".join(text.split()):
        return True
    asked, told = (f" {' '.join(each)} " for each in (query.words, words))
    return bool(words) and (
        asked == told or (len(query.words) >= 6 and asked in told) or (len(words) >= 30 and told in asked)
    )


def _names_it(query: Query, text: str) -> bool:
    """Whether the query is "What is the X?" and the text is "X is Bob", which the reader does not believe."""
    asked, told = _WHAT_IS.fullmatch(query.text), _IS_NAMED.fullmatch(text)
    if not asked or not told:
        return False
    wanted, given = (set(index.terms(part)) - _WHOEVER for part in (asked[1], told[1]))
    return bool(wanted) and wanted == given


def _restates(query: Query, text: str) -> bool:
    """Whether the query asks why, and the passage says no more than that it is so."""
    if query.words[:1] != ["why"]:
        return False
    said = set(index.terms(re.sub(r"^(?:[A-Z]\w+ ){2,}", "", text)))
    return bool(said) and said <= set(index.terms(query.text))


def _complete(candidate: Candidate) -> Signals:
    return {
        "literal": 1.0,
        "literal_complete": 1.0,
        "literal_coverage": 1.0,
        "literal_cosine": candidate.cosine,
    }


def _literal(query: Query, candidate: Candidate) -> Signals:
    text = whole_text(candidate.passage)
    if candidate.previous and candidate.previous.text.rstrip().endswith(("?", "？", "؟")):
        text += "\n" + candidate.previous.text
    words = index.words(text)
    wanted = (languages.content(query.words) or query.words)[:64]
    held = [languages.held(word, words) for word in wanted] or [0.0]
    return {
        "literal": 1.0,
        "literal_complete": float(min(held) == 1),
        "literal_coverage": sum(held) / len(held),
        "literal_cosine": candidate.cosine,
    }


def _phrase(query: Query, stems: list[str]) -> float:
    """The share of the query's neighbouring topic words that are neighbours in the passage too."""
    pairs = set(pairwise(stem for stem in stems if stem not in ENGLISH))
    asked = [(left.stem, right.stem) for left, right in pairwise(query.terms)]
    return sum(pair in pairs for pair in asked) / len(asked) if asked else 0.0


def _as_written(query: Query, text: str) -> bool:
    """The models cannot see that 2024-03-05 is 5 March 2024, so they are shown a date only if it is alike."""
    return all(query.text[date.start : date.end] in text for date in query.dates)


def _date(query: Query, candidate: Candidate, written: list[dates.Mention]) -> str | None:
    if not query.dates:
        return None
    passage = candidate.passage
    verdicts = [[asked.agrees(told) for told in written] for asked in query.dates]
    if all(True in row for row in verdicts):
        return "date_stated"
    if passage.occurred_at and any(asked.fits(passage.occurred_at, passage.text) for asked in query.dates):
        return "date_fits"
    if any(d.loose for d in query.dates) or any(told.loose for told in written):
        return "date_open"
    if any(False in row and True not in row for row in verdicts):
        return "date_differs"
    return "date_distant" if passage.occurred_at else "date_lacking"
