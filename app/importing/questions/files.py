"""Labelled questions or answers from a file as people save it, or from mappings."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from attestmem.importing import read_rows
from attestmem.importing.formats.header import NoHeader
from attestmem.importing.questions import public_sets
from attestmem.importing.values import as_items, as_name, as_text
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import InvalidInput
from attestmem.recall.answers.labelled import LabelledAnswer
from attestmem.recall.fitting.questions import LabelledQuestion

MAX_QUESTIONS = 100_000
_COLUMNS = ("question", "answerable", "id", "subject", "kind", "evidence", "conversation")
_ANSWER_COLUMNS = ("answer", "supported", "id", "subject", "kind", "question", "evidence")
_TRUTH = {
    **dict.fromkeys(
        ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "vero", "waar", "ja"), True
    ),
    **dict.fromkeys(
        ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "onwaar", "nein"), False
    ),
}


@dataclass(frozen=True)
class QuestionSet:
    """A file in LoCoMo's or LongMemEval's format brings the `records` that its questions are about.

    A file of labelled `answers` has no questions.
    """

    questions: list[LabelledQuestion]
    records: list[dict[str, Any]] = field(default_factory=list)
    answers: list[LabelledAnswer] = field(default_factory=list)


Questions = (
    str | os.PathLike[str] | QuestionSet | Iterable[Mapping[str, Any] | LabelledQuestion | LabelledAnswer]
)


def read_questions(source: Questions) -> QuestionSet:
    """Every row is checked before any is used. Columns that are not a question's fields are passed over."""
    if isinstance(source, QuestionSet):
        return source
    rows: Iterable[tuple[int, Any]]
    if isinstance(source, str | os.PathLike):
        rows = _rows(source)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        rows = enumerate(source, 1)
    else:
        raise InvalidInput("questions must be a file's path, or an iterable of mappings")
    found = QuestionSet([])
    for number, row in rows:
        if isinstance(row, LabelledQuestion):
            found.questions.append(row)
        elif isinstance(row, LabelledAnswer):
            found.answers.append(row)
        elif not isinstance(row, Mapping):
            raise InvalidInput(f"Row {number} must be a mapping with question and answerable.")
        elif "answerable" not in row and "supported" in row:
            found.answers.append(_answer(number, row))
        else:
            records, questions = public_sets.unpack(number, row)
            found.records.extend(records)
            found.questions.extend(_question(number, each) for each in questions)
        if len(found.questions) + len(found.answers) > MAX_QUESTIONS:
            raise InvalidInput(f"There are more questions than the limit of {MAX_QUESTIONS:,}.")
    if found.questions and found.answers:
        raise InvalidInput("There are both questions and answers. Put each in a file of their own.")
    if not found.questions and not found.answers:
        raise InvalidInput("There are no questions.")
    return found


def _rows(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """A table of answers need not have a column of questions."""
    columns = list(dict.fromkeys((*_COLUMNS, *_ANSWER_COLUMNS)))
    try:
        yield from read_rows(path, columns)
    except NoHeader as error:
        try:
            yield from read_rows(path, _ANSWER_COLUMNS)
        except NoHeader:
            raise error from None


def _answer(number: int, row: Mapping[str, Any]) -> LabelledAnswer:
    fields = {name: row[name] for name in _ANSWER_COLUMNS if row.get(name) not in (None, "")}
    try:
        for name, value in fields.items():
            fields[name] = _texts(value) if name == "evidence" else _convert(name, value)
        return LabelledAnswer(**fields)
    except InvalidInput as error:
        problem = f"{name} {error}."
    except ValidationError as error:
        problem = describe(error)
    raise InvalidInput(f"Row {number}: {problem}")


def _texts(value: Any) -> Any:
    """A cell that spells no list is one text, whatever commas it has."""
    if not isinstance(value, str):
        return value
    return as_items(value) if value.startswith("[") else [value]


def _question(number: int, row: Mapping[str, Any]) -> LabelledQuestion:
    fields = {}
    for name in _COLUMNS:
        value = row.get(name)
        if value is None or (isinstance(value, str) and not value.strip()):
            if name in _COLUMNS[:2]:
                raise InvalidInput(f"Row {number} has no {name}. Each row needs question and answerable.")
            continue
        try:
            fields[name] = _convert(name, value)
        except InvalidInput as error:
            raise InvalidInput(f"Row {number}: {name} {error}.") from None
    try:
        return LabelledQuestion(**fields)
    except ValidationError as error:
        problem = describe(error)
    raise InvalidInput(f"Row {number}: {problem}")


def _convert(name: str, value: Any) -> Any:
    if name in ("answerable", "supported"):
        if (truth := _TRUTH.get(str(value).strip().casefold())) is None:
            raise InvalidInput("must be true or false")
        return truth
    if name == "conversation":
        try:
            return json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            raise InvalidInput("must be a JSON list of turns") from None
    if name == "evidence":
        return list(map(as_name, value if isinstance(value, tuple | set | frozenset) else as_items(value)))
    return as_text(value) if name in ("question", "answer", "id") else as_name(value)
