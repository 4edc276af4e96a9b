"""Names in a text, told by their capitals alone, and whether two of them can be the same person's."""

from dataclasses import dataclass
from typing import Literal

from attestmem.projections.index.folding import is_unspaced
from attestmem.projections.index.languages import is_english_word, stop_words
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
        if self.sure and all(mine[-len(self.sure) :]):
            return "same"
        return "shorter" if other.sure and all(theirs[-len(other.sure) :]) else None


def names(text: Text) -> list[Name]:
    """Every run of capitalised words, less titles, abbreviations, and days and months that stand alone."""
    found: list[Name] = []
    tokens, calendar = text.tokens, calendar_words(text.language)
    for place, token in enumerate(tokens):
        shouted = text.written[token.start : token.start + 2].isupper()
        coded = text.written[token.end : token.end + 1].isdigit()
        if not token.capital or len(token.word) < 2 or coded or text.is_a(place, "titles"):
            continue
        last = found[-1] if found else None
        joins = last and all(
            tokens[at].gap.strip(". ") in ("", "-", "'", "’")
            and not text.opens_sentence(at)
            and (
                at == place
                or text.is_a(at, "particles")
                or (tokens[at].capital and len(tokens[at].word) == 1)
            )
            for at in range(last.end, place + 1)
        )
        opens = text.opens_sentence(place) or ":" in token.gap
        functional = token.word in stop_words(text.language) or text.is_a(
            place, "asks", "commands", "helpers"
        )
        if last and joins and not (shouted and len(token.word) < 4):
            found[-1] = Name((*last.words, token.word), last.place, place + 1, last.opens)
        elif not shouted and not (opens and functional):
            found.append(Name((token.word,), place, place + 1, opens))
    return [name for name in found if not calendar.issuperset(name.words)]


def as_name(label: str) -> Name:
    """A speaker, a subject or a registered name, which needs no capitals."""
    text = Text(label, "en")
    kept = [t.word for at, t in enumerate(text.tokens) if t.word.isalpha() and not text.is_a(at, "titles")]
    return Name(tuple(kept or [token.word for token in text.tokens]) or ("",))


def is_caseless(word: str) -> bool:
    """Whether a folded word is of a script that gives no sign of what is a name."""
    return is_unspaced(word) or (word.isalpha() and word.upper() == word) or not word[0].isalnum()
