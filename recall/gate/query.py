"""What a query asks: its form, its topic, and the people, identifiers and dates that it fixes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from attestmem.projections.index import terms as index
from attestmem.projections.index.stopwords import ENGLISH, IRREGULAR
from attestmem.recall.gate.passages import Corpus
from attestmem.recall.gate.text import dates, languages
from attestmem.recall.gate.text.names import TITLES, PersonName, is_common, names

Form = Literal["open", "yes_no", "keywords"]
Wanted = Literal["time", "amount", "other"]

_AUXILIARIES = "is are was were do does did has have had can could will would should may might"
_AUXILIARY = frozenset(_AUXILIARIES.split())
_BEFORE_VERB = frozenset(("i", "he", "she", "we", "they", "you", "it", "who", "to"))
_SOMEONE_HAS = re.compile(r"\b(?:i|he|she|we|they|you|it|the \w+) (?:\w+ )?ha(?:ve|s|d)\b", re.I)
_ROLES = frozenset(("user", "assistant", "agent", "customer", "client", "patient", "doctor", "nurse"))
_BEFORE_SORT = frozenset(("what", "which", "kind", "type", "sort", "kinds", "types", "how"))
_QUESTION_WORD = re.compile(r"\b(?:what|which|who|whom|whose|when|where|why|how)\b", re.I)
# A request for a topic, which is as good as its keywords.
_REQUEST = re.compile(
    r"^(?:please |can you |could you )*(?:(?:tell|remind|show|give) me(?: about| of)?|list|describe"
    r"|what do (?:you|we) (?:know|remember|have) (?:about|on)"
    r"|(?:any )?(?:information|info|details) (?:about|on)) (?=\S)",
    re.I,
)
_ROLE = re.compile(r"\b(?:the )?(?:user|patient|customer|client)\b", re.I)
_YES_NO = re.compile(rf"(?:^|, )\W*(?:{_AUXILIARIES.replace(' ', '|')})(?:n['’]t)? ", re.I)
_WANTS_TIME = re.compile(
    r"^\W*(?:\w+ )?when\b|\b(?:what|which) (?:date|day|month|year|time)\b|\bhow long ago\b", re.I
)
_WANTS_AMOUNT = re.compile(r"\bhow (?:many|much|old|long|often|far|big|high|large)\b", re.I)
_TOKEN = re.compile(rf"[{index.UNSPACED}]+|\d+(?:[.,]\d+)*|[^\s\d!-/:-@\[-`{{-~‘’“”{index.UNSPACED}]+")
# Words that frame a question and that its answer need not repeat.
_LIGHT = frozenset(
    index.terms(
        """kind type sort mention say tell describe according recent recently currently current likely
        like get go make take use give thing way time happen know talk discuss share please list show
        name date new first last latest specific regarding one long often usually still now anyone
        someone day month year week patient customer client user money"""
    )
)
# Each term costs time in proportion to its postings.
_MOST_TERMS = 48
_MOST_MODEL_CHARACTERS = 400


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """A topic word. `asked` marks the kind of answer wanted, as "drug" in "which drug"."""

    stem: str
    start: int
    end: int
    weight: float
    postings: Mapping[int, float]
    light: bool = False
    asked: bool = False
    proper: bool = False
    verb: bool = False
    after: str = ""


@dataclass(frozen=True, slots=True)
class Party:
    """Someone or something that the query is about. A doubtful one may be no name at all."""

    name: PersonName
    spoke: Mapping[int, float]
    named_in: Mapping[int, float]
    subject_of: Mapping[int, float]
    doubtful: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    """`text` is what was `asked`, without an opening such as "tell me about"."""

    asked: str
    text: str
    form: Form
    wants: Wanted
    words: list[str]
    foreign: bool
    terms: list[Term]
    parties: list[Party]
    identifiers: dict[str, Mapping[int, float]]
    dates: list[dates.Mention]
    dated: dict[int, float]

    @property
    def speakers(self) -> list[Party]:
        return [party for party in self.parties if party.spoke]

    @property
    def first_person(self) -> bool:
        return not self.speakers and any(word in ("i", "my") for word in self.words)

    @property
    def role(self) -> str | None:
        """What the query calls its subject, as in "the patient"."""
        found = None if self.parties else _ROLE.search(self.text)
        return found[0] if found else None

    @property
    def stems(self) -> set[str]:
        return {term.stem for term in self.terms}

    def as_spoken(self) -> str:
        """The text for the embedder. A speaker says "I", and their name would match only greetings."""
        return re.sub(r"\bI['’]s\b", "my", self.wording(without_dates=bool(self.dated), speaker="I"))

    def wording(self, *, without_dates: bool = False, speaker: str | None = None) -> str:
        """The text for a model, optionally with another name for the first speaker that it names."""
        edits = [(d.start, d.end, "\0") for d in self.dates] if without_dates else []
        if speaker is not None:
            edits += [(party.name.start, party.name.end, speaker) for party in self.speakers[:1]]
        text = self.text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        text = re.sub(r"(?: (?:on|in|during|as of|of|around|at|the))* ?\0,?", "", text).strip() or self.text
        # A long query usually ends with its question.
        return text[-_MOST_MODEL_CHARACTERS:]


@dataclass(frozen=True, slots=True)
class _Word:
    folded: str
    stem: str
    start: int
    end: int
    after: str


def understand(text: str, corpus: Corpus, size: int) -> Query:
    asked = " ".join(text.split())
    text = _REQUEST.sub("", asked)
    words = index.words(text)
    foreign = languages.is_foreign(words)
    codes = index.identifiers(text)[:_MOST_TERMS]
    mentioned = [d for d in dates.mentions(text) if not any(s <= d.start < e for _, s, e in codes)][:4]
    taken = [(s, e) for _, s, e in codes] + [(d.start, d.end) for d in mentioned]
    content = _content(text, taken, foreign)
    days = {term: fit for mention in mentioned for term, fit in mention.terms().items()}

    found = [] if foreign else [n for n in names(text) if not any(s <= n.start < e for s, e in taken)]
    # Any word may be a name in a query that capitalises none.
    named = [w for w in content if not found or any(n.start <= w.start < n.end for n in found)]
    wanted = [mark + w.stem for w in content for mark in ("", index.SUBJECT)]
    wanted += [index.SPEAKER + w.stem for w in content if w in named or w.folded in _ROLES]
    wanted += [index.NAME + w.stem for w in named if not found and not foreign]
    wanted += [mark + code for code, _, _ in codes for mark in (index.IDENTIFIER, "", index.SUBJECT)]
    pieces = {code: index.terms(text[start:end]) for code, start, end in codes}
    wanted += [piece for each in pieces.values() for piece in each]
    wanted += [*days, *(word for d in mentioned for word in index.terms(text[d.start : d.end]))]
    fetched = corpus.postings(list(dict.fromkeys(wanted)))
    postings = {term: fetched.get(term, {}) for term in wanted}

    parties = _parties(text, content, found, postings)
    sure = [party.name for party in parties if not party.doubtful]
    topic = [w for w in content if not any(n.start <= w.start < n.end for n in sure)] or content
    dated: dict[int, float] = {}
    for term, fit in days.items():
        for passage in postings[term]:
            dated[passage] = max(fit, dated.get(passage, 0.0))
    for mention in mentioned:
        for passage in _holding_all(index.terms(text[mention.start : mention.end]), postings):
            dated[passage] = max(1.0, dated.get(passage, 0.0))
    return Query(
        asked=asked,
        text=text,
        form=_form(text),
        wants="time" if _WANTS_TIME.search(text) else "amount" if _WANTS_AMOUNT.search(text) else "other",
        words=words,
        foreign=foreign,
        terms=list({w.stem: _term(w, found, parties, postings, size) for w in topic}.values()),
        parties=parties,
        identifiers={
            code: {
                **_holding_all(pieces[code] if len(pieces[code]) > 1 else [], postings),
                **postings[index.IDENTIFIER + code],
                **postings[code],
                **postings[index.SUBJECT + code],
            }
            for code in pieces
        },
        dates=mentioned,
        dated=dated,
    )


def _holding_all(terms: list[str], postings: Mapping[str, Mapping[int, float]]) -> dict[int, float]:
    lists = [postings[term] for term in terms]
    return {p: 1.0 for p in min(lists, key=len, default=()) if all(p in each for each in lists)}


def _form(text: str) -> Form:
    if _YES_NO.match(text):
        return "yes_no"
    return "open" if _QUESTION_WORD.search(text) else "yes_no" if _YES_NO.search(text) else "keywords"


def _content(text: str, taken: list[tuple[int, int]], foreign: bool) -> list[_Word]:
    content = []
    previous = ""
    for match in _TOKEN.finditer(text):
        found = index.words(match[0])
        if not any(start <= match.start() < end for start, end in taken):
            for word in languages.content(found) if foreign else found:
                if word not in TITLES:
                    content += [_Word(word, stem, *match.span(), previous) for stem in index.terms(word)]
        if found and not (found[-1] == "of" and previous in ("kind", "type", "sort", "kinds", "types")):
            previous = found[-1]
    return content[-_MOST_TERMS:]


def _term(
    word: _Word,
    found: list[PersonName],
    parties: list[Party],
    postings: Mapping[str, Mapping[int, float]],
    size: int,
) -> Term:
    holders = postings[word.stem]
    if of_subject := postings[index.SUBJECT + word.stem]:
        holders = {**of_subject, **holders}
    light = word.stem in _LIGHT
    # The added records keep a small store's weights like a large one's.
    rarity = math.log((size + 30) / (len(holders) + 1))
    return Term(
        word.stem,
        word.start,
        word.end,
        rarity * (0.3 if light else 1.0),
        holders,
        light=light,
        asked=word.after in _BEFORE_SORT,
        proper=any(n.start <= word.start < n.end and not n.opens for n in found),
        after=word.after,
        verb=word.after in _BEFORE_VERB or any(p.name.end + 1 == word.start for p in parties),
    )


def _parties(
    text: str, content: list[_Word], found: list[PersonName], postings: Mapping[str, Mapping[int, float]]
) -> list[Party]:
    def holders(mark: str, name: PersonName) -> Mapping[int, float]:
        lists = [postings.get(mark + w.stem, {}) for w in content if name.start <= w.start < name.end]
        return min((each for each in lists if each), key=len, default={})

    def always_capitalised(word: _Word) -> bool:
        return 0 < len(postings[word.stem]) <= len(postings.get(index.NAME + word.stem, ()))

    candidates = list(found)
    for word in content:
        if any(n.start <= word.start < n.end for n in found) or not word.folded.isalpha():
            continue
        known = bool(postings.get(index.SPEAKER + word.stem))
        if not found and not index.is_unspaced(word.folded) and word.folded not in ENGLISH:
            # Someone who types no capitals still means a name.
            known |= always_capitalised(word) or bool(postings[index.SUBJECT + word.stem])
            last = candidates[-1] if candidates else None
            if known and last and last.end + 1 == word.start:
                candidates[-1] = PersonName((*last.parts, word.folded), last.start, word.end, last.after)
                continue
            unknown = not (postings[word.stem] or is_common(word.folded) or word.folded in IRREGULAR)
            known |= word.after in _AUXILIARY and unknown and not _SOMEONE_HAS.search(text)
        if known:
            candidates.append(PersonName((word.folded,), word.start, word.end, word.after))

    parties: list[Party] = []
    for name in sorted(candidates, key=lambda n: n.start):
        spoke, named_in, subject_of = (holders(mark, name) for mark in (index.SPEAKER, "", index.SUBJECT))
        acts = (
            name.after in _AUXILIARY or name.after in TITLES or text[name.end : name.end + 2] in ("'s", "’s")
        )
        # In "Sam's New Year's plans", only Sam is someone.
        acts &= name.after != "s" or not parties
        full = len(name.parts) > 1 and name.after not in ("the", "a", "an", "in", "at", "s")
        if spoke or acts or (full and not parties) or (subject_of and name in found):
            doubtful = name not in found and not (spoke or subject_of or (named_in and len(name.parts) > 1))
            parties.append(Party(name, spoke, named_in, subject_of, doubtful))
    return parties[:6]
