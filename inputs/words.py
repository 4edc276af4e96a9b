"""Words in any script, without the differences that a search forgives."""

import re

from attestmem.inputs.normal_forms import normalize

# Han, kana, Hangul, Thai, Lao, Myanmar and Khmer. Korean has spaces, but joins particles to its words.
UNSPACED = (
    "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3"
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
)
# The vowel signs of Indic scripts are marks, which `\w` leaves out.
_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0981-\u09e3\u0a01-\u0df3\u0f71-\u0fbc])"
_WORD = re.compile(rf"[{UNSPACED}]+|\d+(?:[.,]\d+)*|{_LETTER}+")
_ASCII_WORD = re.compile(r"[a-z]+|\d+(?:[.,]\d+)*")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# Accents, and the optional vowels and stretching of Hebrew and Arabic.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c-\u200f]"
)
_DIGIT = re.compile(r"(?![0-9])\d")


def fold(text: str) -> str:
    """The text without case, accents, width or the script of its digits."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", normalize("NFKD", text).casefold())
    return _DIGIT.sub(lambda digit: str(int(digit[0])), normalize("NFC", bare))


def words(text: str) -> list[str]:
    """Folded words and numbers in order. A run of an unspaced script is one word."""
    folded = fold(text)
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def is_unspaced(word: str) -> bool:
    return _UNSPACED.match(word) is not None
