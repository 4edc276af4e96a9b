"""The keys under which differently written names and identifiers meet.

A name is the set of its words, so their order does not count. An identifier is its letters and digits in a
row. A phone number is its last digits, and `same_number` then decides.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

from attestmem.inputs.words import UNSPACED, fold, is_unspaced

NAME, CODE, PHONE, PART = "name:", "code:", "phone:", "part:"

PHONE_DIGITS = 7
_LONGEST_PHONE, _LONGEST_CODE = 20, 64
_MOST_WORDS, _SHORTEST_PART = 6, 3
# `\w` leaves out combining accents and the vowel signs of Indic scripts.
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0df3])+"
)
_LATIN = re.compile(r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .*)?")
_APOSTROPHE = re.compile("['`\u00b4\u2018\u2019\u02bc]")
_SPELT_OUT_UMLAUT = re.compile("(?<=[aou])e")


class Word(NamedTuple):
    written: str
    plain: str
    start: int
    end: int


@cache
def _bare(letter: str) -> str:
    """Unicode does not decompose letters such as ø, ł and æ, but their names say what they are made of."""
    made_of = _LATIN.fullmatch(unicodedata.name(letter, ""))
    return made_of[1].lower() if made_of else letter


def plain(text: str) -> str:
    """The text without case or accents."""
    folded = fold(text)
    return folded if folded.isascii() else "".join(map(_bare, folded))


def stem(plain_text: str) -> str:
    """The form in which Mueller meets Müller."""
    return _SPELT_OUT_UMLAUT.sub("", plain_text)


def words(text: str) -> list[Word]:
    """In a script without spaces, each character is a word."""
    every = (Word(found[0], plain(found[0]), *found.span()) for found in _WORD.finditer(text))
    return [word for word in every if word.plain]


def compact(text: str) -> str:
    return "".join(_WORD.findall(plain(text)))


def is_wordy(text: str) -> bool:
    """Whether this could be someone's name, and not a number or an address."""
    return not any(each.isdigit() or each == "@" for each in text)


def _name_key(parts: Iterable[Word]) -> str:
    return NAME + " ".join(sorted(stem(word.plain) for word in parts))


def _main_words(parts: Sequence[Word]) -> list[Word]:
    """Those that can stand for the person, which initials and particles such as "van" cannot."""
    long = [word for word in parts if len(word.plain) > 1 and not is_unspaced(word.written)]
    return [word for word in long if not word.written.islower()] or long


def main_words(name: str) -> list[Word]:
    return _main_words(words(_APOSTROPHE.sub("", name)))[:_MOST_WORDS]


def _phone_keys(code: str) -> list[str]:
    is_number = code.isdigit() and PHONE_DIGITS <= len(code) <= _LONGEST_PHONE
    return [PHONE + code[-PHONE_DIGITS:]] if is_number else []


def identifier_keys(identifier: str) -> list[str]:
    code = compact(identifier)
    return [CODE + code, *_phone_keys(code)] if code else []


def _readings(name: str) -> list[list[Word]]:
    """The name's words, and again without its apostrophes, since O'Brien is also written OBrien."""
    return [parts for each in dict.fromkeys((name, _APOSTROPHE.sub("", name))) if (parts := words(each))]


def name_keys(name: str) -> list[str]:
    """The whole name, in any order or run together."""
    readings = _readings(name)
    return [*map(_name_key, readings), *(CODE + "".join(w.plain for w in parts) for parts in readings[:1])]


def short_name_keys(name: str) -> list[str]:
    """Any two of a name's main words, as when a middle name is left out."""
    mains = (_main_words(parts)[:_MOST_WORDS] for parts in _readings(name))
    return [_name_key(pair) for main in mains for pair in combinations(main, 2)]


def initial_keys(name: str) -> list[str]:
    """One of a name's main words with the initial of another."""
    mains = (_main_words(parts)[:_MOST_WORDS] for parts in _readings(name))
    return [_name_key([a._replace(plain=a.plain[0]), b]) for main in mains for a, b in permutations(main, 2)]


def part_keys(name: str) -> list[str]:
    main = (word for parts in _readings(name) for word in _main_words(parts))
    return [PART + stem(word.plain) for word in main if len(word.plain) >= _SHORTEST_PART]


def phrases(parts: Sequence[Word], first: int, longest: int = _LONGEST_CODE) -> Iterator[tuple[str, int]]:
    """The keys of each run of words that begins at `first`, with the place of its last word, shortest first.

    `longest` is the length of the longest identifier that is looked for.
    """
    yield PART + stem(parts[first].plain), first
    code, stems = "", []
    for last in range(first, len(parts)):
        code += parts[last].plain
        if last - first < _MOST_WORDS:
            stems.append(stem(parts[last].plain))
            yield NAME + " ".join(sorted(stems)), last
        elif len(code) > max(longest, _LONGEST_PHONE):
            return
        yield CODE + code, last
        for key in _phone_keys(code):
            yield key, last


def same_number(one: str, other: str) -> bool:
    """Whether two phone numbers may be the same, with or without their country and area codes."""
    import phonenumbers

    return phonenumbers.is_number_match(one, other) >= phonenumbers.MatchType.SHORT_NSN_MATCH
