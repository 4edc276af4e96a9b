"""Reads the case files under `cases/`, whose format is in the README beside them. Needs no torch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).with_name("cases")
ANSWERABLE_KINDS = ("fact", "yesno", "latest", "set", "topic", "time")
UNANSWERABLE_KINDS = ("detail", "status", "other", "premise", "absent")

_RECORD = re.compile(r"(\d+) (?:\[([^\]]+)\] )?(\S.*)")
_REQUEST = re.compile(r"\? (\w+) ([-\d ,+]+?) \| ([^|]+?)(?: \| ([^|]+))?")


class BadCase(ValueError):
    """A line of a case file breaks the format."""


@dataclass(frozen=True, slots=True)
class Record:
    text: str
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """`records` are indexes into the case's records, from 0. `answer` is in the first of them.

    A request of several `parts` has the records of them all, and each part is a request of the kind `part`.
    """

    kind: str
    text: str
    records: tuple[int, ...]
    answer: str | None = None
    parts: tuple["Request", ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    language: str
    trade: str
    subject: str
    records: tuple[Record, ...]
    requests: tuple[Request, ...]


def read_all(language: str = "*", folder: Path = FOLDER) -> list[Case]:
    """The cases of one language, or of all, in order of language and trade."""
    return [
        _case(path, own.name, lines)
        for own in sorted(folder.glob(language))
        for path in sorted(own.rglob("*.txt"), key=lambda path: path.name)
        for lines in _blocks(path)
    ]


def _blocks(path: Path) -> Iterator[list[tuple[int, str]]]:
    block: list[tuple[int, str]] = []
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if line.startswith("= ") and block:
            yield block
            block = []
        if line:
            block.append((number, line))
    if block:
        yield block


def _case(path: Path, language: str, lines: list[tuple[int, str]]) -> Case:
    records: list[Record] = []
    requests: list[Request] = []
    (first, heading), *rest = lines
    if not heading.startswith("= "):
        raise BadCase(f"{path}:{first}: a case opens with '= NAME'")
    for number, line in rest:
        try:
            if line.startswith("?"):
                requests.append(_request(line, records))
            elif requests:
                raise BadCase("only requests may follow a request")
            else:
                records.append(_record(line, len(records) + 1))
        except BadCase as error:
            raise BadCase(f"{path}:{number}: {error}") from None
    if not records or not requests:
        raise BadCase(f"{path}:{first}: a case needs records and requests")
    return Case(language, path.stem, heading[2:], tuple(records), tuple(requests))


def _record(line: str, expected: int) -> Record:
    match = _RECORD.fullmatch(line)
    if not match or int(match[1]) != expected:
        raise BadCase(f"expected record {expected}")
    return Record(match[3], match[2])


def _request(line: str, records: list[Record]) -> Request:
    match = _REQUEST.fullmatch(line)
    if not match:
        raise BadCase("expected '? KIND RECORDS | request | answer'")
    kind, listed, text, last = match.groups()
    if kind == "parts":
        groups, questions = listed.split("+"), (last or "").split(" + ")
        if len(groups) < 2 or len(groups) != len(questions):
            raise BadCase("each of two or more parts needs a group of records and a question")
        parts = tuple(
            Request("part", question, _indexes(group, ",", len(records)))
            for group, question in zip(groups, questions, strict=True)
        )
        every = dict.fromkeys(index for part in parts for index in part.records)
        return Request(kind, text, tuple(every), parts=parts)
    indexes = _indexes(listed, " ", len(records))
    if kind not in (ANSWERABLE_KINDS if indexes else UNANSWERABLE_KINDS):
        raise BadCase(f"{kind} is no kind of {'an answerable' if indexes else 'an unanswerable'} request")
    if last and not (indexes and last in records[indexes[0]].text):
        raise BadCase("the answer is not in the first record listed")
    return Request(kind, text, indexes, last)


def _indexes(listed: str, separator: str, count: int) -> tuple[int, ...]:
    if listed == "-":
        return ()
    numbers = listed.split(separator)
    if not all(n.isdigit() and 1 <= int(n) <= count for n in numbers) or len(set(numbers)) < len(numbers):
        raise BadCase(f"'{listed}' is no list of this case's records")
    return tuple(int(number) - 1 for number in numbers)
