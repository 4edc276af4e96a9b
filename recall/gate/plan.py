"""What a request asks, as a pure function of its text: its parts, without their framing, and their order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from attestmem.inputs.languages import stop_words
from attestmem.recall.gate.text.dates import periods
from attestmem.recall.gate.text.names import names
from attestmem.recall.gate.text.tokens import Text

MOST_PARTS = 10
_OPENERS = ("asks", "commands", "helpers")
# What a host program puts before a message: a time, a ticket or a channel, in brackets or before a colon.
_STAMP = re.compile(
    r"\s*(?:\[[^\]\n]{1,120}\]|\([^)\n]{0,60}\d[^)\n]{0,60}\)"
    r"|\d{4}-\d\d-\d\d[ T]\d\d:[\d:.+Z]+(?: UTC)?)[\s:|-]*"
)


@dataclass(frozen=True, slots=True)
class Part:
    """One thing that is asked. `question` is for the caller and the models.

    `focus` is that without framing, and `lead` a phrase before it that may name a time, as "In March".
    `before` has the turns of the conversation that lead up to it.
    """

    question: Text
    focus: Text
    lead: str = ""
    before: tuple[str, ...] = ()

    @property
    def leans(self) -> bool:
        """Whether it needs the turns before it: it points back, or is too short to stand alone."""
        return bool(self.before) and (self.focus.has("points") or bool(self.context))

    @property
    def context(self) -> tuple[str, ...]:
        """The turns that the judge is shown. They distract it from a request with a topic of its own."""
        return self.before if len(self.focus.content) <= 2 else ()

    @property
    def wants_newest(self) -> bool:
        return self.focus.has("latest") or not self.focus.has("past")

    @property
    def wants_past(self) -> bool:
        """Whether it asks for a value that no longer holds."""
        return not self.focus.has("latest") and (
            self.focus.has("former") or (self.focus.has("past") and self.focus.has("once"))
        )

    @property
    def wants_every(self) -> bool:
        """Whether it has a word for a list, a count or a total."""
        return self.focus.has("every")

    @property
    def is_keywords(self) -> bool:
        return not self.question.is_question and not self.question.has("asks") and not _opens(self.question)


@dataclass(frozen=True, slots=True)
class Plan:
    """`request` is without a host's stamp."""

    request: Text
    parts: list[Part]


def plan(text: str, conversation: Sequence[str] = ()) -> Plan:
    """A stamp is no part of what is asked, unless the request points to it, as "[INV-7] Is it paid?" does."""
    end = 0
    while (stamp := _STAMP.match(text, end)) and re.search(r"\w", text[stamp.end() :]):
        end = stamp.end()
    request = Text.of(text[end:])
    before = tuple(conversation) or ((text[:end].strip(),) if end and request.has("it") else ())
    return Plan(request, [replace(part, before=before) for part in parts_of(request)])


def parts_of(request: Text) -> list[Part]:
    """A request for one thing stays whole, since its framing may hold its topic."""
    sentences = _sentences(request)
    asking = [each for each in sentences if each.is_question or _opens(each)]
    asking = asking or [each for each in sentences if len(sentences) == 1 or each.has("asks", "commands")]
    clauses = [(lead, clause) for lead, own in map(_clauses, asking) for clause in own]
    # "Can you help?" asks nothing of a memory.
    clauses = [(lead, c) for lead, c in clauses if len(c.content) + c.has("asks") > c.has("you")]
    if len(clauses) < 2:
        return [Part(request, clauses[0][1], clauses[0][0]) if clauses else Part(request, request)]
    parts = [(lead, _standing_alone(clause, [c for _, c in clauses])) for lead, clause in clauses]
    if len(parts) > MOST_PARTS:
        rest = ", ".join(clause.written for _, clause in parts[MOST_PARTS - 1 :])
        parts[MOST_PARTS - 1 :] = [("", Text(rest, request.language))]
    return [Part(clause, clause, lead) for lead, clause in dict.fromkeys(parts)]


def _sentences(request: Text) -> list[Text]:
    """A question runs on to its question mark, over the full stop of an abbreviation."""
    found: list[Text] = []
    for each in request.sentences:
        begun = found and found[-1].is_a(0, "asks", "helpers") and found[-1].written.endswith(".")
        runs_on = begun and each.is_question and not _opens(each)
        found.append(Text(f"{found.pop().written} {each.written}", each.language) if runs_on else each)
    return found


def _opens(text: Text) -> bool:
    """Whether it begins as a question or a command does, perhaps after a preposition or a "please"."""
    prefaced = text.is_a(1, "asks") and text.tokens[0].word in stop_words(text.language)
    return text.is_a(0, *_OPENERS) or prefaced or (text.is_a(1, "commands") and not text.is_a(0, "the"))


def _pieces(sentence: Text) -> list[tuple[str, int, int]]:
    """The stretches between commas, colons and conjunctions, each with the kind of joint before it."""
    tokens, dates = sentence.tokens, periods(sentence, date(2000, 1, 1))
    found, joint, start = [], "", 0
    for at, token in enumerate(tokens[1:-1], 1):
        mark = "colon" if re.search(r"[:;]\s", token.gap) else "comma" if ", " in token.gap else ""
        word = (
            "and" if sentence.is_a(at, "and") else "colon" if mark and sentence.is_a(at, "including") else ""
        )
        word = word if sentence.written[token.start] == token.word[0] else ""
        # "Anna and Bo", "did Anna and her son" and "5 and 6" are one thing.
        pair = (
            all(t.word.isdigit() or t.capital for t in tokens[at - 1 : at + 2 : 2])
            and sentence.language != "de"
        )
        pair |= tokens[at - 1].capital and sentence.is_a(at - 2, "helpers")
        paired = word == "and" and pair and not mark and joint != "comma"
        if (word or mark) and not paired and not any(each.start < token.start < each.end for each in dates):
            found.append((joint, start, tokens[at - 1].end + token.gap.count(")")))
            joint, start = word or mark, tokens[at + bool(word)].start
    return [*found, (joint, start, len(sentence.written))]


def _clauses(sentence: Text) -> tuple[str, list[Text]]:
    """The phrase that leads up to the asking, and the things asked."""
    pieces = _pieces(sentence)
    texts = [sentence.piece(start, end) for _, start, end in pieces]
    asking = (
        at for at, t in enumerate(texts) if _opens(t) or t.has("asks", "commands") or pieces[at][0] == "colon"
    )
    first = next(asking, 0)
    lead = ", ".join(text.written for text in texts[:first] if not text.has("i", "you"))
    clauses, frame = [texts[first]], texts[first]
    for at in range(first + 1, len(pieces)):
        (joint, _, end), text, last = pieces[at], texts[at], clauses[-1]
        listed = any(later == "and" for later, _, _ in pieces[at:])
        # With no comma or article, "and" may only join two words, as in "a chip and signature card".
        bare = joint == "and" and last is frame and not text.is_a(0, "the", *_OPENERS)
        if _opens(text) and (listed or joint == "colon"):
            if not last.content and last.has("asks") and not last.has("helpers"):
                # "When and where is the test?"
                clauses[-1] = Text(last.written + text.written[text.tokens[0].end :], text.language)
            clauses.append(frame := text)
        elif text.content and listed and (not bare or _lists_things(frame)):
            frame = text if joint == "colon" else frame
            clauses.append(_in_frame(frame, text, bare=bare))
        else:
            clauses[-1] = Text(last.written + sentence.written[pieces[at - 1][2] : end], text.language)
            frame = clauses[-1] if last is frame else frame
    return lead, clauses


def _lists_things(clause: Text) -> bool:
    """Whether it is keywords or a command, or begins like "What is"."""
    if clause.is_a(0, "what"):
        return len(clause.tokens) > 2 and clause.tokens[1].word in stop_words(clause.language)
    return not clause.is_a(0, "asks", "helpers") and not clause.is_a(1, "asks")


def _in_frame(clause: Text, item: Text, *, bare: bool) -> Text:
    """An item of a list, in the words that lead up to the first: "What is her name and address?"."""
    if not _opens(clause) or not (_lists_things(clause) or clause.is_a(0, "helpers")):
        return item
    tokens, empty = clause.tokens, stop_words(clause.language)
    small = [not at or token.word in empty or clause.is_a(at, *_OPENERS) for at, token in enumerate(tokens)]
    # A bare item stands in for the last few words only: "What do I take for pain and nausea?"
    end = len(small) - small[::-1].index(True) if bare and not small[-1] else [*small, False].index(False)
    end -= item.is_a(0, "the") and clause.is_a(end - 1, "the")
    return Text(f"{clause.written[: tokens[end - 1].end]} {item.written}", clause.language)


def _standing_alone(clause: Text, clauses: list[Text]) -> Text:
    """The clause with the name that the parts share, or with the first part's topic if it has none."""
    named = [
        (each, name) for each in clauses for name in names(each) if not name.opens and each.language != "de"
    ]
    shared = ""
    if named and not any(each is clause for each, _ in named):
        shared = named[0][1].written_in(named[0][0])
    elif clause is not clauses[0] and (clause.has("it") or not clause.content):
        shared = " ".join(clauses[0].written[token.start : token.end] for token in clauses[0].content[-3:])
    asked = clause.written.rstrip("?.!¿ ") + (f" ({shared})" if shared else "")
    return Text(asked + "?" * (_opens(clause) and not clause.has("commands")), clause.language)
