"""Exact checks, where letters decide: identifier, person, speaker, date and drug.

No model's score can outweigh a failed one.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from difflib import SequenceMatcher
from itertools import pairwise
from os.path import commonprefix
from typing import Literal

from attestmem.inputs.languages import is_inflected
from attestmem.inputs.words import fold, words
from attestmem.models.inference import Scoring
from attestmem.projections.index import terms as index
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.gate.query import TOLD_WITHIN, Party, Query
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.text.dates import periods, weekdays
from attestmem.recall.gate.text.names import Name, as_name, is_caseless, names
from attestmem.recall.gate.text.tokens import Text

Finding = Literal["met", "implied", "doubted", "open", "failed"]
"""An `implied` name is the subject's, and goes unsaid. It is `doubted` if the passage opens with another.

An `open` finding is left to the models.
"""
_WORST_FIRST: tuple[Finding, ...] = ("failed", "open", "doubted", "implied")

# About where the names of drugs begin, on the models' scale of rarity.
SPECIFIC, _SHORTEST_DRUG, _LOOK_ALIKE = 0.8, 6, 0.55
DOSED = re.compile(r"(?:\w+ )?[\d.,]+ ?(?:[mµ]?g|mcg|ml|I\.?[EU])\b(?:(?: \w{1,2})?[ '’]\w+)?")


def identifiers(query: Query, candidate: Candidate, corpus: VisibleCorpus) -> Finding:
    passage = candidate.passage
    shapes = _shapes(passage.text)
    for code, holders in query.identifiers.items():
        fields = (passage.text, passage.key or "", passage.heading or "", *corpus.labels(passage))
        if any(spells(code, field) for field in fields):
            continue
        # A turn may go on about the order that the last one named, and a long record about its heading.
        nearby = not holders.isdisjoint((*candidate.around.before, *corpus.siblings(passage)))
        if not nearby or re.sub(r"\d+", "0", code) in shapes:
            return "failed"
    if not (asked := _numbered(query.part.focus, query)):
        return "met"
    told = _numbered(candidate.text, None)
    said = {token.word for token in candidate.text.tokens}
    renumbered = any(number not in said and label in dict(told) for label, number in asked)
    return "failed" if renumbered else "met"


def _shapes(text: str) -> dict[str, set[str]]:
    """The text's identifiers, by what they look like with their numbers left out."""
    found: dict[str, set[str]] = {}
    for code, _, _ in index.identifiers(text):
        found.setdefault(re.sub(r"\d+", "0", code), set()).add(code)
    return found


def are_different_things(one: str, other: str) -> bool:
    """Whether two texts have identifiers of one kind, and none of that kind in common."""
    mine, theirs = _shapes(one), _shapes(other)
    return bool(shared := mine.keys() & theirs.keys()) and all(
        mine[each].isdisjoint(theirs[each]) for each in shared
    )


def spelt_as_in(text: str, question: str) -> str:
    """The question with each identifier as the text writes it, since to a model `k301` is not `K-301`."""
    told = [(code, text[start:end]) for code, start, end in index.identifiers(text)]
    for code, start, end in reversed(index.identifiers(question)):
        same = (written for other, written in told if code == other or code in words(written))
        question = question[:start] + next(same, question[start:end]) + question[end:]
    return question


def _numbered(text: Text, query: Query | None) -> set[tuple[str, str]]:
    """Each thing with a number of its own, as "parcel 39"."""
    topic = {each.word for each in (query.terms if query else text.content)}
    pairs = [(one.word, two.word) for one, two in pairwise(text.tokens) if two.gap in (" ", " #")]
    return {(label, number) for label, number in pairs if number.isdigit() and {label, number} <= topic}


def spells(code: str, text: str) -> bool:
    if code not in re.sub(r"[\W_]+", "", fold(text)):
        return False
    for other, start, end in index.identifiers(text):
        if code == other or (code.isdigit() and code in words(text[start:end])):
            return True
        if not text[start:end].isdigit():
            text = text[:start] + ";" * (end - start) + text[end:]
    # The same code written with spaces. Words of another code are not free to be joined.
    runs = [words(stretch) for stretch in re.split(r";|,\s", text)]
    return any(
        "".join(run[at : at + n]) == code for run in runs for at in range(len(run)) for n in range(1, 13)
    )


def people(query: Query, candidate: Candidate, corpus: VisibleCorpus) -> Finding:
    """Whether the passage is about whom, or what, the query names."""
    focus, passage = query.part.focus, candidate.passage
    if any(token.word.isascii() and token.word.isalpha() for token in focus.tokens):
        whole = fold(
            " ".join([passage.text, passage.speaker or "", passage.heading or "", *corpus.labels(passage)])
        )
        if any(
            is_caseless(token.word) and token.word.isalpha() and token.word not in whole
            for token in focus.tokens
        ):
            return "failed"
    if not query.parties:
        return "met"
    findings = [_party(party, query, candidate, corpus) for party in query.parties]
    if "elsewhere" in findings:
        # One of two names is enough to go on with: the other may be a doctor, a place or a product.
        anchored = any(
            finding in ("met", "implied", "doubted") and party.required
            for finding, party in zip(findings, query.parties, strict=True)
        )
        findings = [("open" if anchored else "failed") if each == "elsewhere" else each for each in findings]
    return next((each for each in _WORST_FIRST if each in findings), "met")


def _party(
    party: Party, query: Query, candidate: Candidate, corpus: VisibleCorpus
) -> Finding | Literal["elsewhere"]:
    """`elsewhere` is a person whom only other records of the subject name."""
    passage, text, name = candidate.passage, candidate.text, party.name
    languages = {query.part.focus.language, text.language}

    def like(other: Name) -> str | None:
        return name.likeness(other, languages)

    if passage.speaker and like(as_name(passage.speaker)) in ("same", "shorter"):
        return "met"
    if passage.heading and set(name.words) <= set(words(passage.heading)):
        return "met"
    if "same" in (likenesses := set(map(like, told := names(text, told=True)))):
        return "met"
    unasked = [
        n
        for n in told
        if not any(p.name.likeness(n, languages) in ("same", "shorter") for p in query.parties)
    ]
    # A note that opens with somebody else's name is about that person.
    lead = next((n for n in unasked[:1] if not n.place and len(n.words) > 1 and not passage.speaker), None)
    rival = lead and "de" not in languages and not is_inflected(lead.words[0])
    # After a verb, as in "Started Jan Keller on ...", it may also be a product's.
    doubted = lead and "de" not in languages and len(lead.sure) > 1
    labelled = {like(as_name(label)) for label in corpus.labels(passage)}
    if labelled & {"same", "shorter"}:
        if lead and (like(lead) or (rival and party.personal)):
            return "failed"
        return "doubted" if doubted else "implied"
    if "other" in map(like, unasked):
        return "failed"
    if set(name.sure or name.words) <= {token.word for token in text.tokens}:
        return "met"
    if "shorter" in likenesses and (party.holders or not passage.speaker):
        return "met" if party.holders else "open"
    if rival and (party.personal or len(name.sure) > 1 or (party.required and not party.holders)):
        return "failed"
    if not party.required:
        return "met"
    near = (*candidate.around.before, *candidate.around.after, *corpus.siblings(passage))
    if not party.holders.isdisjoint(near) or not party.spoke.isdisjoint(near):
        return "met"
    if not corpus.shares_subject(passage, party.holders | party.spoke):
        # A place has another name in another language.
        return (
            "open" if len(languages) > 1 and not query.part.focus.is_a(name.place - 1, "titles") else "failed"
        )
    if passage.speaker or not party.personal or (doubted and "other" not in labelled):
        return "open"
    if "other" in labelled:
        return "elsewhere"
    introduced = next((n for n in _introduced(passage, corpus) if like(n) or len(n.sure) > 1), None)
    return "implied" if introduced and like(introduced) in ("same", "shorter") else "elsewhere"


def _introduced(passage: Passage, corpus: VisibleCorpus) -> Iterator[Name]:
    """The names in a subject's first records, less those that a word before them describes, as "son"."""
    for text in (Text.of(each.text) for each in corpus.opening(passage)):
        for name in names(text, told=True):
            before = text.tokens[name.place - 1]
            if name.opens or before.capital or text.is_a(name.place - 1, "helpers", "titles"):
                yield name


def speaker(query: Query, candidate: Candidate) -> Finding:
    """Whether a turn is by, or at least about, the speaker whom the query asks about."""
    passage, text = candidate.passage, candidate.text
    asked = [party.name for party in query.parties if party.spoke and party.required]
    asked += [as_name(query.asker)] if query.asker else []
    if not asked or not passage.speaker:
        return "met"
    own = as_name(passage.speaker)
    if any(name.likeness(own, {text.language}) in ("same", "shorter") for name in asked):
        return "met"
    # A name set off by punctuation only addresses its bearer.
    wanted = {word for name in asked for word in name.words}
    if any(one.word in wanted and two.gap in (" ", "'", "’") for one, two in pairwise(text.tokens)):
        return "met"
    focus = _closest_sentence(query, text)
    # The asker's doctor also says "I", of what she does for the asker.
    theirs = focus.has("my") or (focus.has("i") and not query.asker)
    return "failed" if theirs and not focus.has("you") else "open"


def only_asks(query: Query, text: Text) -> bool:
    """Whether the passage brings the topic up only in a question of its own."""
    return text.has_question and _closest_sentence(query, text).is_question


def _closest_sentence(query: Query, text: Text) -> Text:
    """The sentence with most of the query's topic, or the whole text if none has any."""
    if len(text.sentences) == 1:
        return text
    stems = [(index.term(term.word, text.language), term.share) for term in query.terms]
    shares = [
        (sum(share for stem, share in stems if stem in held), not sentence.is_question, -at)
        for at, sentence in enumerate(text.sentences)
        for held in [set(index.terms(sentence.written, text.language))]
    ]
    return text.sentences[-max(shares)[2]] if max(shares)[0] else text


def dates(query: Query, candidate: Candidate) -> Finding:
    """Whether a date in the record's text, or else its own time, lies in a period that the query names."""
    if not query.periods:
        return "met"
    passage, text = candidate.passage, candidate.text
    own = (passage.occurred_at or passage.written_at).date()
    told = periods(text, own)
    vague = passage.speaker or any(token.word in weekdays(text.language) for token in text.tokens)
    slack = TOLD_WITHIN if vague and 1 < own.year < 9999 else timedelta()
    for asked in query.periods:
        for each in told:
            # Only the writer's own claim says which year a record's "4 March" is in.
            placed = each.near(own if passage.occurred_at else asked.near(query.today).fixed)
            open_ended = asked.yearless and (asked.last - asked.first).days > 366
            if asked.near(query.today if open_ended else placed.fixed).meets(placed.first, placed.last):
                return "met"
        if (passage.occurred_at or not told) and asked.near(own).meets(own - slack, own + slack / 3):
            return "met"
    # What was so earlier may still be so today, and a keyed value holds until the next one.
    current = query.part.wants_newest and any(
        p.near(query.today).meets(query.today, query.today) for p in query.periods
    )
    lasting = passage.key and any(own <= each.near(own).last for each in query.periods)
    if current or lasting:
        return "met" if lasting or not told else "open"
    return "failed" if told or passage.occurred_at else "open"


def drugs(query: Query, candidate: Candidate, models: Scoring) -> Finding:
    """Fails where a rare word is missing and a look-alike stands in its place: prednisone, prednisolone."""
    if candidate.text.language != query.part.focus.language:
        return "met"
    asked = {token.word for token in query.part.focus.tokens}
    missing = [
        t.word
        for t in query.terms
        if candidate.passage.id not in t.holders
        and len(t.word) >= _SHORTEST_DRUG
        and not is_inflected(t.word)
        and models.rarity([t.word])[0] >= SPECIFIC
    ]
    if not missing:
        return "met"
    told = {
        t.word for t in candidate.text.content if len(t.word) >= _SHORTEST_DRUG and t.word.isalpha()
    } - asked
    if candidate.text.language != "en":
        # Compounds look alike too, so in other languages only a word beside a dose is taken for a drug.
        told &= {word for dose in DOSED.findall(candidate.passage.text) for word in words(dose)}
    for word in missing:
        likenesses = {other: spelling(word, other) for other in sorted(told)}
        alike = [other for other, likeness in likenesses.items() if likeness == "alike"]
        if alike and "same" not in likenesses.values() and max(models.rarity(alike)) >= SPECIFIC:
            return "failed"
    return "met"


def spelling(asked: str, told: str) -> Literal["same", "alike"] | None:
    """The `same` word may be mistyped, inflected or part of a compound."""
    # At most this many letters can match, which rules out most pairs before any matcher is built.
    possible = min(sum(map(told.__contains__, asked)), sum(map(asked.__contains__, told)))
    if asked[:4] != told[:4] and 2 * possible / (len(asked) + len(told)) < _LOOK_ALIKE:
        return None
    matcher, shorter = SequenceMatcher(None, asked, told), min(len(asked), len(told))
    shared = sum(block.size for block in matcher.get_matching_blocks())
    root = len(commonprefix([asked, told]))  # noqa: RUF071
    inflected = root >= max(_SHORTEST_DRUG, shorter - 3) and asked[-2:] != told[-2:]
    if shared >= max(len(asked), len(told)) - 1 or inflected or asked in told or told in asked:
        return "same"
    similar = matcher.ratio() >= _LOOK_ALIKE and (root > 1 or asked[-3:] == told[-3:])
    return "alike" if similar or root > 3 else None
