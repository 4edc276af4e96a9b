"""Splits an answer into claims: its sentences, less the clauses at either end that assert nothing.

A clause asserts nothing if it is a question, is made of words of courtesy alone, or opens as an apology, an
offer of help or "I do not know" does. Whatever is not recognised as one of those is a claim, so a gap in the
vocabulary can stop a good answer, but never lets a claim through unchecked.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from attestmem.inputs.languages import LANGUAGES, is_inflected, language_of, stop_words
from attestmem.recall.answers.vocabulary import opening, word_class
from attestmem.recall.gate.text.tokens import Text, Token, grammar

_Kind = Literal["claim", "bare", "greeting", "courtesy", "open"]
"""A `bare` clause is a yes or a no. An `open` one, such as a question, may run on past a comma."""

# A longer sentence is judged in pieces, since a model would not read to its end.
_LONGEST = 320
_BREAK = re.compile(r"[,;:.—–]\S*\s|[—，；：、]| - ")
_CITATION = r"\b[0-9a-f]{32}\b"
# Citations, the marks of a list and Markdown's emphasis are not part of what is said.
_MARKS = re.compile(
    rf"[(\[][^()\[\]\n]{{0,12}}(?:{_CITATION}[,; ]*)+[)\]]|{_CITATION}|\[\^?\d\d?\]|[*`]"
    r"|^[ \t]*(?:[-•#>]+|\d\d?[.)])(?= )",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Statement:
    """A claim and its place in the answer. `items` counts the lines of a list that it leads in to.

    A `bare` one is a yes or a no with nothing beside it, which no evidence can bear out.
    """

    text: Text
    start: int
    end: int
    items: int = 0
    bare: bool = False


def claims_in(answer: str) -> list[Statement]:
    text = Text(_MARKS.sub(lambda mark: " " * len(mark[0]), answer), language_of(answer))
    found: list[Statement] = []
    bare: list[Statement] = []
    greeted = False
    for sentence in _sentences(text):
        clauses = _clauses(text, sentence)
        kinds = _kinds(text, clauses, greeted)
        # A letter is signed on the line after "Kind regards,".
        greeted = kinds[-1] == "greeting" and _gap_after(text, sentence[-1]).startswith(",")
        if places := [at for at, kind in enumerate(kinds) if kind == "claim"]:
            found += _pieces(text, clauses[places[0] : places[-1] + 1])
        elif "bare" in kinds:
            bare.append(_statement(text, sentence, bare=True))
    return found or bare


def _sentences(text: Text) -> list[range]:
    """As ranges of tokens. After a full stop, a small letter shows that it only ended an abbreviation."""
    starts = [
        at
        for at, token in enumerate(text.tokens)
        if text.opens_sentence(at) and not (at and token.gap == ". " and text.written[token.start].islower())
    ]
    return [range(*ends) for ends in pairwise([*starts, len(text.tokens)])]


def _clauses(text: Text, sentence: range) -> list[range]:
    conjunctions = word_class(text.language, "joins", "turns")

    def opens(at: int) -> bool:
        titled = text.tokens[at].gap == ". " and text.is_a(at - 1, "titles")
        # "So" and "as" join clauses, but not in "I am so sorry".
        joining = text.tokens[at].word in conjunctions and text.tokens[at - 1].word not in (
            "m",
            "am",
            "re",
            "are",
        )
        return joining or bool(_BREAK.search(text.tokens[at].gap) and not titled)

    return [range(*ends) for ends in pairwise([sentence.start, *filter(opens, sentence[1:]), sentence.stop])]


def _gap_after(text: Text, at: int) -> str:
    return text.tokens[at + 1].gap if at + 1 < len(text.tokens) else text.written[text.tokens[at].end :]


def _kinds(text: Text, clauses: list[range], greeted: bool) -> list[_Kind]:
    tokens = [text.tokens[each.start : each.stop] for each in clauses]
    joins, asked = word_class(text.language, "joins"), _question(text, clauses)
    kinds: list[_Kind] = []
    for at, own in enumerate(tokens):
        kind = _kind(own, text.language, kinds[-1] == "greeting" if kinds else greeted)
        # "I do not have your address, phone or email" is one clause with a list in it.
        listing = any(each[0].word in joins for each in tokens[at:]) and kinds[-1:] == ["open"]
        if at >= asked or (kind == "claim" and listing and not _asserts(own, text.language)):
            kind = "open"
        elif kind == "claim" and asked < len(tokens) and not _has_verb(own, text.language) and not kinds:
            kind = "courtesy"  # It sets the scene for the question: "For the April invoice, …?"
        elif kinds[-1:] == ["claim"] and kind != "open" and not _BREAK.search(own[0].gap):
            kind = "claim"  # It goes on from a claim, as "or not" does.
        elif kinds[-1:] == ["bare"] and all(each.word in stop_words(text.language) for each in own):
            kind = "bare"
        kinds.append(kind)
    return kinds


def _question(text: Text, clauses: list[range]) -> int:
    """The clause at which a question begins, or the number of clauses. What stands before it is said."""
    if not re.search("[?？؟]", _gap_after(text, clauses[-1][-1])):
        return len(clauses)
    conjunctions = word_class(text.language, "joins", "turns")
    for at, clause in enumerate(clauses):
        first = clause.start + (text.tokens[clause.start].word in conjunctions)
        if text.is_a(first, "asks", "helpers") or "¿" in text.tokens[clause.start].gap:
            return at
    # With no word to tell by, it is what follows the last comma.
    return max(
        (at for at, each in enumerate(clauses) if _BREAK.search(text.tokens[each.start].gap)), default=0
    )


def _kind(tokens: list[Token], language: str, greeted: bool) -> _Kind:
    said = [token.word for token in tokens]
    # A few words do not tell their language, so courtesies are looked for in each.
    for each in dict.fromkeys((language, *LANGUAGES)):
        polite, polar = word_class(each, "greets", "polite"), word_class(each, "polar")
        # "Evening" is a courtesy only after "good".
        wished = {two for one, two in pairwise(said) if one in polite and two in word_class(each, "wished")}
        plain = polite | wished | stop_words(each) | word_class(each, "joins", "turns")
        for at, word in enumerate(said):
            rest = " ".join(said[at:])
            if opening(each, "unknown").match(rest):
                return "open"
            if opening(each, "offers").match(rest) and not any(map(str.isdigit, rest)):
                return "open"
            if (felt := opening(each, "feels").match(rest)) and not _asserts(
                tokens[at + len(felt[0].split()) :], each
            ):
                return "open"
            if word not in plain:
                break
        greets = bool(wished) or not word_class(each, "greets").isdisjoint(said)
        others = [token for token in tokens if token.word not in plain and token.word not in polar]
        # What a greeting leaves over must be a name, and come last.
        named = others and tokens[-len(others) :] == others and all(token.capital for token in others)
        if named and not _has_verb(tokens, each) and (greets or (greeted and others == tokens)):
            return "greeting"
        if not others and not polar.isdisjoint(said):
            return "bare"
        if not others and not polite.isdisjoint(said):
            return "greeting" if greets else "courtesy"
    return "claim"


def _has_verb(tokens: list[Token], language: str) -> bool:
    """Whether it seems to have a finite verb. An auxiliary or a past tense is all that can be told."""
    return any(
        token.word in grammar(language, "helpers", "past")
        or (token.gap in ("'", "’") and token.word in ("re", "ve", "ll"))
        or (
            is_inflected(token.word)
            and not token.word.endswith(("s", "ing"))
            and not _is_attribute(tokens, at)
        )
        for at, token in enumerate(tokens)
    )


def _is_attribute(tokens: list[Token], at: int) -> bool:
    """As "missed" is in "the missed visit"."""
    return at > 0 and tokens[at - 1].word in grammar("en", "the") | grammar("en", "you") - {"you"}


def _asserts(tokens: list[Token], language: str) -> bool:
    return _has_verb(tokens, language) or any(token.word[0].isdigit() for token in tokens)


def _pieces(text: Text, clauses: list[range]) -> Iterator[Statement]:
    start, stop = clauses[0].start, clauses[-1].stop
    while start < stop:
        fitting = [
            at
            for at in range(start + 1, stop + 1)
            if text.tokens[at - 1].end - text.tokens[start].start <= _LONGEST
        ]
        ends = [each.stop for each in clauses if each.stop in fitting]
        end = (ends or fitting or [start + 1])[-1]
        yield _statement(text, range(start, end))
        start = end


def _statement(text: Text, tokens: range, *, bare: bool = False) -> Statement:
    """With the marks that cling to its ends, such as a currency's sign and a full stop."""
    first, after = text.tokens[tokens.start], _gap_after(text, tokens[-1])
    spaced = re.split(r"\s", first.gap)
    start = first.start - len(spaced[-1] if spaced[1:] or not tokens.start else "")
    # A sign after a space is this number's, as in "40 €.", unless it clings to the next one.
    trailing = re.match(r"(?: [€£$%](?=\W))?[^\s,;:—，；]*", after + " " * (tokens.stop == len(text.tokens)))
    end = text.tokens[tokens[-1]].end + (trailing.end() if trailing else 0)
    listed = re.match(r":\s*\n((?:.*\S.*(?:\n|$))+)", text.written[end:])
    written = " ".join(text.written[start:end].split())
    return Statement(
        Text(written, text.language), start, end, len(listed[1].splitlines()) if listed else 0, bare
    )
