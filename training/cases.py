"""Reads the case files, whose format is in the README beside them. Needs no torch."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from attestmem.models.heads import RELATIONS

FOLDER = Path(__file__).with_name("cases")
RAW = FOLDER.with_name("raw")
ANSWERABLE_KINDS = ("fact", "yesno", "latest", "past", "set", "bridge", "topic", "time")
UNANSWERABLE_KINDS = ("detail", "status", "other", "advice", "premise", "retracted", "absent")

_RECORD = re.compile(r"(\d+) (?:@(\d{4}-\d\d-\d\d) )?(?:\[([^\]]+)\] )?(\S.*)")
_REQUEST = re.compile(r"\? (\w+) ([-\d ,+]+?)(?: ! ([\d ]+?))? \| ([^|]+?)(?: \| ([^|]+))?")
_RELATION = re.compile(rf"~ ({'|'.join(RELATIONS)}) (\d+ \d+)")
_REPLY = re.compile(r"> (supported|contradicted|outdated|unsupported) ([-\d ]+?) \| (.+)")

_Lines = list[tuple[str, str]]
"""Each line with its place, as FILE:NUMBER."""


class BadCase(ValueError):
    """A line of a case file breaks the format."""


@dataclass(frozen=True, slots=True)
class Record:
    text: str
    speaker: str | None = None
    day: date | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """What an agent told the customer, and the records that decide the verdict on it."""

    verdict: str
    text: str
    records: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Request:
    """`records` are indexes into the case's records, from 0. `answer` is in the first of them.

    A request of several `parts` has the records of them all, and each part is a request of the kind `part`.
    `outdated` records would answer, but no longer hold. `conversation` ends with the assistant's turn.
    """

    kind: str
    text: str
    records: tuple[int, ...]
    answer: str | None = None
    parts: tuple["Request", ...] = ()
    outdated: tuple[int, ...] = ()
    conversation: tuple[str, ...] = ()
    replies: tuple[Reply, ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    """Each of `relations` is a kind, the later record and the earlier. A `raw` case lists all that it has."""

    language: str
    trade: str
    subject: str
    records: tuple[Record, ...]
    requests: tuple[Request, ...]
    relations: tuple[tuple[str, int, int], ...] = ()
    raw: bool = False


def read_all(language: str = "*", folder: Path = FOLDER) -> list[Case]:
    """The cases of one language, or of all, in order of language and trade."""
    return [case for own in sorted(folder.glob(language)) for case in read_folder(own, own.name)]


def read_folder(folder: Path, language: str = "en") -> list[Case]:
    """The lines of NAME.asked.txt go on from those of NAME.txt."""
    paths = sorted(set(folder.rglob("*.txt")) - set(folder.rglob("*.asked.txt")), key=lambda path: path.name)
    return [
        replace(_case(path.stem, language, lines), raw=folder.is_relative_to(RAW))
        for path in paths
        for lines in _blocks(_lines(path) + _lines(path.with_suffix(".asked.txt")))
    ]


def read_clinical(data: Path) -> list[Case]:
    """FILE-COLUMN-ROW.asked.txt asks about the lines of a cell of FILE.csv, which is in `data`."""
    tables, cases = {path.stem: rows_of(path) for path in data.glob("*.csv")}, []
    for path in sorted((RAW / "clinical").glob("*.asked.txt")):
        table, column, row = path.name.removesuffix(".asked.txt").split("-")
        texts = [
            line.strip() for line in tables[table][int(row)][column].splitlines() if re.search(r"\w", line)
        ]
        turns = (re.sub(r"^(\w+): ", r"[\1] ", text) if column == "dialogue" else text for text in texts)
        lines = [(str(path), f"{number} {turn}") for number, turn in enumerate(turns, 1)]
        cases.append(replace(_case(table, "en", [("", "= Patient"), *lines, *_lines(path)]), raw=True))
    return cases


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _lines(path: Path) -> _Lines:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return [(f"{path}:{number}", line) for number, line in enumerate(lines, 1) if line]


def _blocks(lines: _Lines) -> Iterator[_Lines]:
    starts = [at for at, (_, line) in enumerate(lines) if not at or line.startswith("= ")]
    return (lines[start:end] for start, end in zip(starts, [*starts[1:], len(lines)], strict=True))


def _case(trade: str, language: str, lines: _Lines) -> Case:
    records: list[Record] = []
    requests: list[Request] = []
    relations: list[tuple[str, int, int]] = []
    (first, heading), *rest = lines
    if not heading.startswith("= "):
        raise BadCase(f"{first}: a case opens with '= NAME'")
    for place, line in rest:
        try:
            if line.startswith("?"):
                requests.append(_request(line, records))
            elif related := _RELATION.fullmatch(line):
                later, earlier = _indexes(related[2], " ", len(records))
                relations.append((related[1], later, earlier))
            elif requests and (said := _REPLY.fullmatch(line)):
                reply = Reply(said[1], said[3], _indexes(said[2], " ", len(records)))
                requests[-1] = replace(requests[-1], replies=(*requests[-1].replies, reply))
            elif requests:
                raise BadCase("only requests, relations and replies may follow a request")
            else:
                records.append(_record(line, records))
        except BadCase as error:
            raise BadCase(f"{place}: {error}") from None
    if not records or not requests:
        raise BadCase(f"{first}: a case needs records and requests")
    return Case(language, trade, heading[2:], tuple(records), tuple(requests), tuple(relations))


def _record(line: str, before: list[Record]) -> Record:
    match = _RECORD.fullmatch(line)
    if not match or int(match[1]) != len(before) + 1:
        raise BadCase(f"expected record {len(before) + 1}")
    day = date.fromisoformat(match[2]) if match[2] else before[-1].day if before else None
    return Record(match[4].replace("\\n", "\n"), match[3], day)


def _request(line: str, records: list[Record]) -> Request:
    match = _REQUEST.fullmatch(line)
    if not match:
        raise BadCase("expected '? KIND RECORDS | request | answer'")
    kind, listed, outdated, text, last = match.groups()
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
    indexes, answer = _indexes(listed, " ", len(records)), last and last.replace("\\n", "\n")
    if kind not in (ANSWERABLE_KINDS if indexes else UNANSWERABLE_KINDS):
        raise BadCase(f"{kind} is no kind of {'an answerable' if indexes else 'an unanswerable'} request")
    if answer and not (indexes and answer in records[indexes[0]].text):
        raise BadCase("the answer is not in the first record listed")
    *before, text = text.split(" >> ")
    gone = _indexes(outdated or "-", " ", len(records))
    return Request(kind, text, indexes, answer, outdated=gone, conversation=tuple(before))


def _indexes(listed: str, separator: str, count: int) -> tuple[int, ...]:
    if listed == "-":
        return ()
    numbers = listed.split(separator)
    if not all(n.isdigit() and 1 <= int(n) <= count for n in numbers) or len(set(numbers)) < len(numbers):
        raise BadCase(f"'{listed}' is no list of this case's records")
    return tuple(int(number) - 1 for number in numbers)
