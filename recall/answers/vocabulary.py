"""The closed classes of words in words.json: of courtesy, of not knowing, of numbers and of units."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from attestmem.inputs.words import words


@cache
def listed(name: str) -> Any:
    return json.loads(files(__package__).joinpath("words.json").read_bytes())[name]


@cache
def word_class(language: str, *classes: str) -> frozenset[str]:
    return frozenset(word for name in classes for word in words(listed(language)[name]))


@cache
def opening(language: str, name: str) -> re.Pattern[str]:
    """How a clause of this kind begins, for folded words with one space between them."""
    return re.compile(rf"(?:{listed(language)[name]})\b")
