"""Taking other people out of a package's free text.

Every text goes through the recogniser, and a package is not made without it. A name that is found once is
masked wherever else it stands. The officer's decisions come last, and overrule the rest.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from attestmem.inputs.normal_forms import normalize
from attestmem.inputs.words import UNSPACED
from attestmem.models.entities import is_readable, is_unusual
from attestmem.models.recogniser import Recogniser
from attestmem.privacy import mentions
from attestmem.privacy.decisions import ON_PASSAGES, Decision
from attestmem.privacy.package import MarkedText
from attestmem.records.people import spelling
from attestmem.records.people.mask import Mask, covered, joined
from attestmem.records.people.numbers import Span

Shown = TypeVar("Shown", bound=BaseModel)

# The free text of a record, an assessment, a disclosure and a permission. An account may name a person.
_FIELDS = frozenset({*mentions.FIELDS, "reason", "purpose", "user", "written_by", "recipient"})
# Programs fill these with serial numbers and times, by which an import tells records apart.
_CODES = frozenset({"key", "ref", "thread"})
_LETTER = rf"[^\W{UNSPACED}]"


class FreeText(NamedTuple):
    """`record` is None outside the records. A `label` is a key of the metadata."""

    record: str | None
    field: str
    text: str
    label: bool = False


def _rewritten(item: Shown, rewrite: Callable[[FreeText], str]) -> Shown:
    record = getattr(item, "id", None) or getattr(item, "record", None)

    def walk(field: str, value: Any, label: bool = False) -> Any:
        if isinstance(value, dict):
            masked: dict[str, Any] = {}
            for key, inner in value.items():
                key = walk(field, key, label=True)
                masked[f"{key} {len(masked) + 1}" if key in masked else key] = walk(field, inner)
            return masked
        if isinstance(value, list):
            return [walk(field, inner) for inner in value]
        if type(value) not in (str, int):
            return value
        text = normalize("NFC", str(value))
        return value if (shown := rewrite(FreeText(record, field, text, label))) == text else shown

    return item.model_copy(update={name: walk(name, value) for name, value in item if name in _FIELDS})


def free_texts(items: Iterable[BaseModel]) -> list[FreeText]:
    found: dict[FreeText, str] = {}
    for item in items:
        _rewritten(item, lambda each: found.setdefault(each, each.text))
    return list(found)


def occurrences(passage: str, text: str) -> Iterator[Span]:
    """Those that begin and end with a word."""
    opens = f"(?<!{_LETTER})" if re.match(_LETTER, passage[0]) else ""
    closes = f"(?!{_LETTER})" if re.match(_LETTER, passage[-1]) else ""
    return (found.span() for found in re.finditer(f"{opens}{re.escape(passage)}{closes}", text))


class Masking:
    """`is_registered` says whether a word is part of a registered name."""

    def __init__(
        self,
        texts: Sequence[FreeText],
        mask: Mask,
        recogniser: Recogniser,
        is_registered: Callable[[str], bool],
        decisions: Sequence[Decision],
    ) -> None:
        self._mask, self._decisions = mask, [each for each in decisions if each.action in ON_PASSAGES]
        # A label in small letters is a programmer's word, which the recogniser might take for a name.
        read = list({each.text: None for each in texts if not (each.label and each.text.islower())})
        read = [text for text in read if any(map(str.isalpha, text))]
        self._names = dict(zip(read, recogniser.find_names(read), strict=True))
        whole = (spelling.words(text[slice(*at)]) for text, found in self._names.items() for at in found)
        parts = {word.written for words in whole if len(words) > 1 for word in words if len(word.written) > 2}
        self._is_name = cache(lambda word: word in parts or (is_unusual(word) and is_registered(word)))
        self._spans = {each: self._decided(each, self._found(each)) for each in texts}

    def _found(self, each: FreeText) -> list[Span]:
        words = spelling.words(each.text)
        elsewhere = [(w.start, w.end) for w in words if w.written[0].isupper() and self._is_name(w.written)]
        names = [*self._names.get(each.text, ()), *elsewhere]
        if each.field != "text" and not is_readable(each.text):
            names.append((0, len(each.text)))
        return self._mask.spans(each.text, joined(names), numbers=each.field not in _CODES)

    def _decided(self, each: FreeText, spans: list[Span]) -> list[Span]:
        for decision in self._decisions:
            if decision.passage and each.record in decision.records:
                for start, end in occurrences(decision.passage, each.text):
                    if decision.action == "mask":
                        spans = joined([*spans, (start, end)])
                    else:
                        outside = (rest for a, b in spans for rest in ((a, min(b, start)), (max(a, end), b)))
                        spans = [(a, b) for a, b in outside if each.text[a:b].strip()]
        return spans

    def applied(self, item: Shown) -> Shown:
        return _rewritten(item, lambda each: covered(each.text, self._spans[each], self._mask.mark))

    def marked(self) -> tuple[MarkedText, ...]:
        return tuple(
            MarkedText(record=each.record, field=each.field, text=each.text, masks=tuple(spans))
            for each, spans in self._spans.items()
        )
