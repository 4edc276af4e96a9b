"""Names in a text, told by their capitals alone, and whether two of them can be the same person's."""

from dataclasses import dataclass
from typing import Literal

from attestmem.inputs.languages import is_english_word, stop_words
from attestmem.inputs.words import is_unspaced
from attestmem.projections.index.terms import name_term
from attestmem.recall.gate.text.dates import calendar_words
from attestmem.recall.gate.text.tokens import Text

Likeness = Literal["same", "shorter", "other"]


@dataclass(frozen=True, slots=True)
class Name:
    """A run of capitalised words, folded. `place` and `end` count tokens. It `opens` a sentence or not."""

    words: tuple[str, ...]
    place: int = 0
    end: int = 0
    opens: bool = False

    @property
    def sure(self) -> tuple[str, ...]:
        """The words without a first one that may owe its capital to its place."""
        return self.words[1:] if self.opens and is_english_word(self.words[0]) else self.words

    def written_in(self, text: Text) -> str:
        return text.written[text.tokens[self.place].start : text.tokens[self.end - 1].end]

    def likeness(self, other: "Name", languages: set[str]) -> Likeness | None:
        """Rosa Keller is the `same` as Rosa M. Keller; Keller is `shorter`; Jan Keller is an `other`."""

        def alike(one: str, two: str) -> bool:
            if "pl" in languages:
                return name_term(one) == name_term(two)
            # The German and Dutch genitive has no apostrophe.
            return one == two or (bool(languages & {"de", "nl"}) and (f"{one}s" == two or f"{two}s" == one))

        mine = [any(alike(word, each) for each in other.words) for word in self.words]
        theirs = [any(alike(word, each) for each in self.words) for word in other.words]
        if all(mine):
            return "same"
        if all(theirs):
            return "shorter"
        # In "Annas Termin" and "Annas Operation", the second words are nouns.
        owner = "de" in languages and self.words[0].endswith("s")
        if (mine[-1] and theirs[-1]) or (mine[0] and theirs[0] and not owner):
            return "other"
        if (self.sure or self.words, other.sure or other.words) == (self.words, other.words):
            return None
        # "Started Rosa Keller" is compared once more, without its first word.
        return Name(self.sure or self.words).likeness(Name(other.sure or other.words), languages)


def names(text: Text, *, told: bool = False) -> list[Name]:
    """Every run of capitalised words, less titles, abbreviations, and days and months that stand alone.

    What is `told` seldom opens with an auxiliary verb, so there "Will" or "May" can begin a name.
    """
    found: list[Name] = []
    tokens, calendar = text.tokens, calendar_words(text.language)
    for place, token in enumerate(tokens):
        shouted = text.written[token.start : token.start + 2].isupper()
        coded = text.written[token.end : token.end + 1].isdigit()
        if not token.capital or len(token.word) < 2 or coded or text.is_a(place, "titles"):
            continue
        last = found[-1] if found else None
        between = range(last.end if last else place, place)
        joins = last and all(_joins(text, at) for at in (*between, place))
        joins = joins and all(_is_inner(text, at) for at in between)
        opens = text.opens_sentence(place) or ":" in token.gap
        functional = token.word in stop_words(text.language) or text.is_a(
            place, "asks", "commands", "helpers"
        )
        if told and text.is_a(place, "helpers") and not text.is_question:
            functional = not any(following.capital for following in tokens[place + 1 : place + 2])
        if last and joins and not (shouted and len(token.word) < 4):
            hyphenated = (tokens[at].word for at in between if tokens[at].gap == "-")
            found[-1] = Name((*last.words, *hyphenated, token.word), last.place, place + 1, last.opens)
        elif not shouted and not (opens and functional):
            found.append(Name((token.word,), place, place + 1, opens))
    return [name for name in found if not calendar.issuperset(name.words)]


def _joins(text: Text, at: int) -> bool:
    return text.tokens[at].gap.strip(". ") in ("", "-", "'", "’") and not text.opens_sentence(at)


def _is_inner(text: Text, at: int) -> bool:
    """Whether it can stand between two words of a name: a particle, an initial, or the "woo" of Ji-woo."""
    token = text.tokens[at]
    return text.is_a(at, "particles") or (token.capital and len(token.word) == 1) or token.gap == "-"


def as_name(label: str) -> Name:
    """A speaker, a subject or a registered name, which needs no capitals."""
    text = Text(label, "en")
    kept = [t.word for at, t in enumerate(text.tokens) if t.word.isalpha() and not text.is_a(at, "titles")]
    return Name(tuple(kept or [token.word for token in text.tokens]) or ("?",))


def is_caseless(word: str) -> bool:
    """Whether a folded word is of a script that gives no sign of what is a name."""
    return is_unspaced(word) or (word.isalpha() and word.upper() == word) or not word[0].isalnum()
