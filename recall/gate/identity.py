"""Exact checks of whom and what a passage is about. No model score can outweigh a failed one."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from attestmem.projections.index import terms as index
from attestmem.recall.gate.passages import Corpus, Passage
from attestmem.recall.gate.query import Party, Query
from attestmem.recall.gate.retrieval import Candidate
from attestmem.recall.gate.text import languages
from attestmem.recall.gate.text.names import RELATIVES, ROLES, PersonName, names, protagonist

Presence = Literal["stated", "implied", "absent"]


@dataclass(frozen=True, slots=True)
class Identity:
    """`unsaid` is what the query names and the passage only implies, through its subject or its record."""

    wrong_identifier: bool
    wrong_person: bool
    unsaid: str | None


def identify(query: Query, candidates: Sequence[Candidate], corpus: Corpus) -> list[Identity]:
    witnesses = _witnesses(query, candidates, corpus)
    written = {code: query.text[start:end] for code, start, end in index.identifiers(query.text)}
    scripted = [] if query.foreign else [word for word in query.words if not languages.is_latin(word)]
    found = []
    for candidate in candidates:
        passage = candidate.passage
        codes = {code: _identifier(code, query, candidate, witnesses) for code in query.identifiers}
        parties = [(party, _party(party, candidate, witnesses)) for party in query.parties]
        unsaid = [query.text[p.name.start : p.name.end] for p, presence in parties if presence == "implied"]
        unsaid += [written[code] for code, presence in codes.items() if presence == "implied"]
        held = index.words(whole_text(passage)) if scripted else []
        found.append(
            Identity(
                wrong_identifier="absent" in codes.values(),
                wrong_person=any(presence == "absent" for _, presence in parties)
                or any(languages.held(word, held) < 1 for word in scripted),
                unsaid=", ".join(unsaid)[:120] or None,
            )
        )
    return found


def whole_text(passage: Passage) -> str:
    return " \n".join(filter(None, (passage.text, passage.subject, passage.speaker, passage.key)))


def _witnesses(query: Query, candidates: Sequence[Candidate], corpus: Corpus) -> list[Passage]:
    """Other passages that hold a name or an identifier: the first few, and those beside a candidate."""
    wanted: set[int] = set()
    for holders in (*query.identifiers.values(), *(p.named_in for p in query.parties if not p.spoke)):
        lacking = [c.passage.id for c in candidates if c.passage.id not in holders]
        ordered = sorted(holders) if lacking else []
        wanted.update(ordered[:3])
        for passage in lacking:
            at = bisect_left(ordered, passage)
            wanted.update(ordered[max(0, at - 1) : at + 1])
    return list(corpus.passages(sorted(wanted)).values()) if wanted else []


def _identifier(code: str, query: Query, candidate: Candidate, witnesses: list[Passage]) -> Presence:
    passage, holders = candidate.passage, query.identifiers[code]
    if _spells(code, passage.text):
        return "stated"
    shape = _shape(code)
    rivalled = any(_shape(other) == shape for other, _, _ in index.identifiers(passage.text))
    if _spells(code, whole_text(passage)):
        return "implied"
    # A turn may go on about the order that the last one named, and a long record about its heading.
    nearby = any(p in holders for p in candidate.around.before)
    nearby |= any(
        w.record == passage.record and w.start != passage.start and w.id in holders for w in witnesses
    )
    return "implied" if nearby and not rivalled else "absent"


def _spells(code: str, text: str) -> bool:
    codes = index.identifiers(text)
    for other, start, end in codes:
        if code == other or (code.isdigit() and code in re.findall(r"\d+", index.fold(text[start:end]))):
            return True
    if code not in re.sub(r"[\W_]+", "", index.fold(text)):
        return False
    # The same code written with spaces. Words of another code are not free to be joined.
    for _, start, end in codes:
        if not text[start:end].isdigit():
            text = text[:start] + "§" * (end - start) + text[end:]
    for stretch in re.split(r"§+|[,;]\s", text):
        words = index.words(stretch)
        for first in range(len(words)):
            joined = ""
            for word in words[first : first + 12]:
                joined += word
                if joined == code:
                    return True
                if not code.startswith(joined):
                    break
    return False


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _party(party: Party, candidate: Candidate, witnesses: list[Passage]) -> Presence:
    passage, name = candidate.passage, party.name
    if speaker := name.agrees(tuple(index.words(passage.speaker or ""))):
        return "stated"
    found = names(passage.text)
    verdicts = {name.agrees(other.parts) for other in found}
    if True in verdicts:
        return "stated"
    if name.agrees(tuple(word for word in index.words(passage.subject) if word.isalpha())):
        return "implied"
    if False in verdicts:
        return "absent"
    if passage.id in party.named_in and set(name.parts) <= set(index.words(whole_text(passage))):
        return "stated"
    if party.spoke and passage.speaker:
        # Which of the people in a conversation a turn is about is weighed with the other signals.
        near = (*candidate.around.before, *candidate.around.after)
        if speaker is None and any(p in party.spoke for p in near):
            return "stated"
        if not near:
            return "absent"
    if any(p in party.named_in for p in (*candidate.around.before, *candidate.around.after[:1])):
        return "implied" if not party.spoke else "stated"
    lead = protagonist(passage.text, found)
    if party.doubtful:
        return "absent" if lead and len(lead.parts) > 1 else "stated"
    for witness in witnesses:
        if witness.id in party.named_in and witness.subject == passage.subject:
            if witness.record == passage.record and witness.start != passage.start:
                if any(name.agrees(other.parts) for other in names(witness.text)):
                    return "implied"
            elif lead is None and _introduces(name, witness.text):
                return "implied"
    return "absent"


def _introduces(name: PersonName, text: str) -> bool:
    """Whether the text has the name as its subject's own, and not as a relative's or a doctor's."""
    first = next((n for n in names(text) if len(n.parts) > 1 or name.agrees(n.parts)), None)
    if first is None or not name.agrees(first.parts):
        return False
    before = index.words(text[max(0, first.start - 30) : first.start])[-3:]
    after = re.match(r"(?:,| \(| is)? ?(?:(?:his|her|their|the \w+['’]s) )?(\w+)", text[first.end :])
    described = [*before, after[1].lower() if after and after[1] not in ("by", "with", "to") else ""]
    return not any(word in RELATIVES or word in ROLES for word in described)
