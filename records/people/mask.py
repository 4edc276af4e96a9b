"""Where a text names someone other than one person.

That is wherever it has a known other's name or identifier, a name that the recogniser found, or an address or
a number. The person's own stay, and so does a part of a name that could be theirs.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from attestmem.inputs.normal_forms import normalize
from attestmem.records.people import spelling
from attestmem.records.people.labels import Labels
from attestmem.records.people.numbers import Span, addresses_in, numbers_in
from attestmem.records.people.register import Identity
from attestmem.records.people.spelling import Word


def joined(spans: Iterable[Span], text: str = "") -> list[Span]:
    """In order, with those made one that overlap, or that only a space of the text parts."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and (start <= found[-1][1] or text[found[-1][1] : start] == " "):
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    return found


def covered(text: str, spans: Sequence[Span], mark: str) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return mark.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


class Mask:
    def __init__(self, others: Identity, own: Identity, mark: str) -> None:
        self.mark = mark
        self._others, self._own = Labels(others), Labels(own)
        self._wordless = {name.strip() for name in others.names if not spelling.words(name)}
        self._own_codes = (*own.identifiers, *own.names)
        stems = {spelling.stem(word.plain) for name in own.names for word in spelling.words(name)}
        self._own_words = {form for stem in stems for form in (stem, stem[0], f"{stem}s")}

    def is_own(self, word: Word) -> bool:
        return spelling.stem(word.plain) in self._own_words

    def _known(self, text: str, parts: Sequence[Word]) -> tuple[list[Span], set[int]]:
        """The known others, and where each word begins that is in one of the person's whole labels."""
        found, theirs, first = [], set[int](), 0
        while first < len(parts):
            own, other = self._own.at(text, parts, first), self._others.at(text, parts, first)
            if other and (own is None or own.rank < other.rank):
                found.append((parts[first].start, parts[other.last].end))
                own = other
            elif own and own.why != "part_of_name" and own.last > first:
                theirs.update(word.start for word in parts[first : own.last + 1])
            first = own.last + 1 if own else first + 1
        for name in self._wordless:
            start = -len(name)
            while (start := text.find(name, start + len(name))) >= 0:
                found.append((start, start + len(name)))
        return found, theirs

    def _strangers(self, text: str, names: Iterable[Span], theirs: set[int]) -> Iterator[Span]:
        for start, end in names:
            inside = [each._replace(start=each.start + start) for each in spelling.words(text[start:end])]
            for is_theirs, run in groupby(inside, lambda word: word.start in theirs):
                words = list(run)
                if not (is_theirs or all(map(self.is_own, words))):
                    yield words[0].start, words[-1].end + start

    def _is_own_code(self, code: str) -> bool:
        plain = spelling.compact(code)
        return any(
            plain == spelling.compact(own)
            or (spelling.compact(own).isdigit() and spelling.same_number(own, code))
            for own in self._own_codes
        )

    def spans(self, text: str, names: Iterable[Span] = (), *, numbers: bool = True) -> list[Span]:
        """`names` are where the recogniser found one."""
        known, theirs = self._known(text, spelling.words(text))
        own_codes, other_codes = list[Span](), list[Span]()
        for span in joined([*addresses_in(text), *(numbers_in(text) if numbers else ())]):
            (own_codes if self._is_own_code(text[slice(*span)]) else other_codes).append(span)
        named = [
            (start, end)
            for start, end in (*known, *self._strangers(text, names, theirs))
            if not any(first <= start and end <= last for first, last in own_codes)
        ]
        return joined([*named, *other_codes], text)

    def __call__(self, text: str) -> str:
        """The text without the known others and without addresses. No recogniser is asked."""
        text = normalize("NFC", text)
        return covered(text, self.spans(text, numbers=False), self.mark)
