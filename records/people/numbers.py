"""Finding e-mail addresses, phone numbers and account numbers in a text, whoever they belong to.

A number counts from seven digits, however it is grouped, unless it is written as a date, a decimal or an
amount.
"""

import re
import unicodedata
from collections.abc import Iterator

from attestmem.records.people.spelling import PHONE_DIGITS

Span = tuple[int, int]

_ADDRESS = re.compile(r"(?<![\w.%+-])[\w.%+-]+@[\w-]+(?:\.[\w-]+)+")
_YEAR, _SMALL = r"(?:19|20)\d\d", r"[0-3]?\d"
_NO_IDENTIFIER = re.compile(
    rf"""(?<![\d+])(?<!\d[./-])(?:
        {_YEAR}([./-]){_SMALL}\1{_SMALL} | {_SMALL}([./-]){_SMALL}\2(?:{_YEAR}|\d\d)
        | {_YEAR}\ ?[/-]\ ?{_YEAR} | \d\d?(?::\d\d)+(?:[.,]\d+)?
        | (?<!\d\ )[1-9]\d?(?:([ .,])\d{{3}})(?:\3\d{{3}})?(?!\ \d)
        | (?:0|[1-9]\d?)[.,]\d+
    )(?![./-]?\d)""",
    re.VERBOSE,
)
_NUMBER = re.compile(
    r"""(?<!\w)(?:
        [A-Za-z]{2}\d\d(?:\ ?[A-Z\d]{4}){2,7}(?:\ ?[A-Z\d]{1,3})?(?!\w)
        | (?:[A-Za-z]{1,4}-?|\+?(?:\((?=\+?\d{1,5}\))\+?)?)\d(?:[ \u00a0./()\u2013-]{0,3}\d)*+
          (?:,?\ ?(?i:x|ext\.?|\#)\ ?\d{1,6}|[A-Z]{1,2})?(?!\w)
    )""",
    re.VERBOSE,
)
_BESIDE = re.compile(r"[A-Z]{3}\b|\S")


def addresses_in(text: str) -> Iterator[Span]:
    return (found.span() for found in _ADDRESS.finditer(text))


def _is_amount(text: str, start: int, end: int) -> bool:
    from babel.numbers import is_currency

    before, after = _BESIDE.findall(text[max(0, start - 4) : start]), _BESIDE.findall(text[end : end + 5])
    signs = [*before[-1:], *after[:1]]
    return text[start] in "123456789" and any(
        is_currency(sign) or unicodedata.category(sign[0]) == "Sc" for sign in signs
    )


def numbers_in(text: str) -> Iterator[Span]:
    rest = _NO_IDENTIFIER.sub(lambda found: "*" * len(found[0]), text)
    for found in _NUMBER.finditer(rest):
        if sum(map(str.isdigit, found[0])) >= PHONE_DIGITS and not _is_amount(text, *found.span()):
            yield found.span()
