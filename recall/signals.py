"""The signals of one candidate that need no model: its words, its dates, and whose story it tells."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from attestmem.projections import terms as index
from attestmem.projections.stopwords import ENGLISH
from attestmem.recall import dates, languages
from attestmem.recall.answers import AMOUNT
from attestmem.recall.identity import whole_text
from attestmem.recall.names import RELATIVES
from attestmem.recall.query import Query, Term
from attestmem.recall.rendering import SENTENCE, prompt
from attestmem.recall.retrieval import Candidate

Signals = dict[str, float]

_FIRST_PERSON = frozenset(("i", "my", "me", "mine", "myself", "we", "our", "us"))
_SECOND_PERSON = frozenset(("you", "your", "yours", "yourself", "ya"))
_SPECULATION = frozenset(("would", "might", "likely", "could", "probably"))
_PREPOSITIONS = frozenset(("of", "to", "for", "in", "at", "from", "with", "on"))
_NEGATIONS = frozenset(("not", "no", "never", "t", "without", "cannot", "neither", "none"))
_RELATIVE_STEMS = frozenset(index.stem(word) for word in RELATIVES)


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
    wrong_number: bool = False
    date_in_text: bool = False


def inspect(query: Query, candidate: Candidate, rarity: Mapping[str, float]) -> Inspection:
    """`rarity` says of each of the query's terms how rare it is in the language."""
    passage = candidate.passage
    sentences = [(text, index.words(text)) for text in SENTENCE.findall(passage.text)] or [("", [])]
    words = [word for _, found in sentences for word in found]
    if query.foreign or (not languages.is_english(query.words) and languages.is_foreign(words)):
        return Inspection(_literal(query, candidate), [], literal=True)
    if _quotes(query, words):
        return Inspection(_complete(candidate), [], literal=True, quoted=True)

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
        "matched_words": math.log1p(sum(not t.light for t in query.terms if t not in missing)),
        "missing_words": math.log1p(sum(not term.verb for term in needed)),
        "said_elsewhere": math.log1p(sum(bool(term.postings) for term in needed)),
        "missing_rarity": max((rarity[term.stem] for term in needed), default=0.0),
        "matched_rarity": math.log1p(sum(rarity[term.stem] for term in query.terms if term not in missing)),
        "missing_verbs": math.log1p(sum(term.verb for term in needed)),
        "asked_for_missing": float(any(term.asked and not term.light for term in unheard)),
        "speculative": float(bool(_SPECULATION.intersection(query.words))),
        "missing_name": float(any(term.proper for term in unheard)),
        "missing_number": float(any(term.stem[0].isdigit() for term in unheard)),
        "swapped_word": _swapped(query, [t for t in unheard if not t.light and not t.asked], flat),
        "swapped_object": max((rarity[t.stem] for t in needed if _displaced(query, t, flat)), default=0.0),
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
        **_relatives(query, focus_words, flat),
    }
    written = dates.mentions(passage.text) if query.dates or query.wants == "time" else []
    if query.wants == "time":
        told = bool(written) or dates.tells_when(passage.text, words)
        signals["time_given" if told else "time_lacking"] = 1.0
    if query.wants == "amount":
        signals["amount_lacking"] = float(not AMOUNT.search(passage.text))
    date = _date(query, candidate, written)
    voice = _voice(query, candidate, focus_words)
    # A few words that are all there need no model to confirm them.
    plain = date in (None, "date_stated") and voice in (None, "own_story") and not signals["only_asks"]
    if query.form == "keywords" and plain and not missing and not signals["negated_query"] and coverage > 0:
        return Inspection(_complete(candidate), [], literal=True, searched=True)
    signals.update({name: 1.0 for name in (date, voice) if name})
    if passage.speaker and (before or after):
        signals["turn"] = 1.0
        holders = [len(term.postings) for term in query.terms if term not in missing and not term.light]
        signals["seldom_said"] = 2 / (1 + min(holders)) ** 0.5 if holders else 0.0
        signals["first_person"] = float(bool(_FIRST_PERSON.intersection(focus_words)))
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
        wrong_number=_renumbered(missing, flat),
        wrong_date=date == "date_differs" and query.form != "yes_no" and any(d.month for d in query.dates),
        date_in_text=date == "date_stated" or not passage.occurred_at,
    )


def _quotes(query: Query, words: list[str]) -> bool:
    """Whether the query repeats the passage, or a long part of it. A repeated question is not its answer."""
    if query.text.endswith("?") and len(SENTENCE.findall(query.text)) == 1:
        return False
    asked, told = (f" {' '.join(each)} " for each in (query.words, words))
    return bool(words) and (
        asked == told or (len(query.words) >= 6 and asked in told) or (len(words) >= 30 and told in asked)
    )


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


def _swapped(query: Query, needed: list[Term], stems: list[str]) -> float:
    """Whether the passage has "liver panel" where the query has "kidney panel"."""
    own = {term.stem for term in query.terms}
    for left, right in pairwise(query.terms):
        if right.start - left.end == 1 and left in needed and right not in needed:
            modifiers = [first for first, second in pairwise(stems) if second == right.stem]
            if any(word not in ENGLISH and word not in own for word in modifiers):
                return 1.0
    return 0.0


def _renumbered(missing: list[Term], stems: list[str]) -> bool:
    """Whether the passage has "parcel 3" where the query has "parcel 39"."""
    labels = {index.stem(t.after) for t in missing if t.stem[0].isdigit() and t.after.isalpha()} - ENGLISH
    return bool(labels) and any(first in labels and second[0].isdigit() for first, second in pairwise(stems))


def _displaced(query: Query, term: Term, stems: list[str]) -> bool:
    """Whether the passage has "to Oslo" where the query has "to Rome"."""
    own = query.stems
    objects = (second for first, second in pairwise(stems) if first == term.after)
    return term.after in _PREPOSITIONS and any(
        w.isalpha() and w not in ENGLISH and w not in own for w in objects
    )


def _phrase(query: Query, stems: list[str]) -> float:
    """The share of the query's neighbouring topic words that are neighbours in the passage too."""
    pairs = set(pairwise(stem for stem in stems if stem not in ENGLISH))
    asked = [(left.stem, right.stem) for left, right in pairwise(query.terms)]
    return sum(pair in pairs for pair in asked) / len(asked) if asked else 0.0


def _relatives(query: Query, focus: list[str], stems: list[str]) -> Signals:
    asked = {term.stem for term in query.terms} & _RELATIVE_STEMS
    # "Her mother had a stroke" is not about her.
    opening = focus[:6]
    theirs = any(
        word in RELATIVES
        and (i == 0 or opening[i - 1] in ("s", "my", "his", "her", "their"))
        and "and" not in opening[i : i + 2]
        for i, word in enumerate(opening)
    )
    return {
        "about_relative": float(
            theirs and not asked and "who" not in query.words and "family" not in query.words
        ),
        "missing_relative": float(bool(asked) and not asked.intersection(stems)),
    }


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


def _voice(query: Query, candidate: Candidate, focus: list[str]) -> str | None:
    """Whose story a turn tells, when the query names one of the speakers."""
    passage = candidate.passage
    if not query.speakers or not passage.speaker:
        return None
    first, second = (bool(group.intersection(focus)) for group in (_FIRST_PERSON, _SECOND_PERSON))
    party, *others = query.speakers
    if passage.id in party.spoke:
        return "speaks_of_listener" if second and not first and not others else "own_story"
    if any(passage.id in other.spoke for other in others):
        return "second_speaker"
    # A name set off by punctuation only addresses its bearer.
    mentioned = any(
        index.fold(word) in party.name.parts for word in re.findall(r"\w+(?=['’]s\b| [a-z])", passage.text)
    )
    if second or mentioned:
        return "told_by_other"
    return "other_speakers_story" if first else "other_speaker"
