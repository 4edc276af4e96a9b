"""The languages whose grammar is known: their stop words and stems, and which of them a text is in.

Every word here is written as `words.words` gives it.
"""

import threading
from collections.abc import Iterable, Mapping
from functools import cache

import Stemmer  # type: ignore[import-not-found, unused-ignore]
from stop_words import get_stop_words  # type: ignore[import-untyped]

from attestmem.inputs.words import fold, words

LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pl")

# The library's English list has "date", "case", "home" and a thousand more that are somebody's topic.
_ENGLISH = """a about above after again against all also am an and any anything are aren as at be because been
    before being below between both but by can cannot could couldn d did didn do does doesn doing don
    done down during each ever few for from further had hadn has hasn have haven having he her here
    hers herself him himself his how i if in into is isn it its itself just ll m me might more most
    much must my myself no nor not of off on once only onto or other our ours ourselves out over re s
    same shall she should shouldn so some something such t than that the their theirs them themselves
    then there these they this those through to too under until up upon us ve very was wasn we were
    weren what when where whether which while who whom whose why will with would wouldn you your yours
    yourself yourselves many really oh wow hey yeah"""
# Its other lists have such words too, but few that are this short.
_LONGEST_STOP_WORD = 5
_SAMPLED = 500
_stemmers = threading.local()


@cache
def stop_words(language: str) -> frozenset[str]:
    if language == "en":
        return frozenset(_ENGLISH.split())
    return frozenset(fold(word) for word in get_stop_words(language) if len(word) <= _LONGEST_STOP_WORD)


@cache
def _english_lemmas() -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


def is_english_word(word: str) -> bool:
    """Whether the dictionary has it without a capital."""
    return _english_lemmas().get(word, "").islower()


def is_inflected(word: str) -> bool:
    """Whether the dictionary has it as a form of another English word, as "called" is."""
    return is_english_word(word) and _english_lemmas()[word] != word


def language_of(text: str) -> str:
    """English, unless another language's stop words are more, and enough words are no English at all."""
    found = words(text)
    hits = {language: sum(map(_telling(language).__contains__, found)) for language in LANGUAGES}
    other = max(LANGUAGES[1:], key=hits.__getitem__)
    if hits[other] > hits["en"]:
        return other if 4 * _strange(found) >= len(found) else "en"
    # "Was" and "in" are German too. Names are no English either, so here they do not count.
    if hits[other] == hits["en"] > 1:
        plain = words(" ".join(word for word in text.split() if word.islower()))
        return other if 2 * _strange(plain) >= len(plain) > 0 else "en"
    return "en"


@cache
def _telling(language: str) -> frozenset[str]:
    return stop_words("en") if language == "en" else frozenset(map(fold, get_stop_words(language)))


def _strange(found: Iterable[str]) -> int:
    return sum(word.isalpha() and not is_english_word(word) for word in found)


def is_english(text: str) -> bool:
    """`language_of` also gives English for a script that it does not know."""
    return language_of(text) == "en" and any(word.isascii() for word in words(text))


def stem(word: str, language: str = "en") -> str:
    """The stem of a word of a spaced script. Cyrillic and Arabic words tell their own language."""
    language = "ru" if "а" <= word[0] <= "я" else "ar" if "ء" <= word[0] <= "ي" else language
    if (stemmer := getattr(_stemmers, language, None)) is None:
        # With no cache: it would keep the words of erased records.
        stemmer = Stemmer.Stemmer({"pl": "polish"}.get(language, language), 0)
        setattr(_stemmers, language, stemmer)
    if language != "en":
        return str(stemmer.stemWord(word))
    stemmed: str = stemmer.stemWord(_english_lemmas().get(word, word).lower())
    # The stemmer keeps "allergy" from "allergic", and "diagnosis" from "diagnosed".
    return stemmed.removesuffix("i") if len(stemmed) > 5 else stemmed


def language_notice(texts: Iterable[str]) -> str | None:
    """What to tell the owner of an English store, if most of these texts are in other languages."""
    english = [is_english(text[:_SAMPLED]) for text in texts if any(map(str.isalpha, text[:_SAMPLED]))]
    if 2 * sum(english) >= len(english):
        return None
    return (
        "Most of these records are not in English, which is all that this store reads. Set languages = "
        '"multilingual": `attestmem reembed --languages multilingual` converts the store.'
    )
