"""What a caller asks to be remembered, and the limits that it must keep."""

import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen

MAX_TEXT = 100_000
MAX_QUERY = 2_000
MAX_NOTE = 2_000
MAX_ANSWER = 8_000
MAX_RECEIPTS = 20
MAX_NAME = 256
MAX_HEADING = 1_000
MAX_LINKS = 1_000
MAX_METADATA_BYTES = 65_536
MAX_METADATA_DEPTH = 8

_MOST_PROBLEMS_NAMED, _MOST_PROBLEMS_READ = 5, 10_000

RETRY_KEY = "attestmem-retry:"
"""Begins an idempotency key that a client made up for its own retries. The record does not show it."""


def _check_text(value: str, limit: int) -> str:
    if len(value) > limit:
        raise ValueError(f"has {len(value):,} characters, and the limit is {limit:,}")
    if not value.strip():
        raise ValueError("must not be empty")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid Unicode: it has a lone surrogate") from None
    return value


def _check_name(value: str) -> str:
    return unicodedata.normalize("NFC", _check_text(value, MAX_NAME))


def _read_time(value: object) -> object:
    if isinstance(value, str):
        try:
            return datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError("must be an ISO 8601 time, such as 2026-03-04T09:30:00Z") from None
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    raise ValueError("must be a datetime or an ISO 8601 time")


def _to_utc(value: datetime) -> datetime:
    try:
        return value.replace(tzinfo=UTC) if value.tzinfo is None else value.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


def _listed(most: int | None) -> BeforeValidator:
    """Takes any iterable but a string or a mapping, and counts its items before it looks at one."""

    def read(value: object) -> tuple[object, ...]:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise ValueError("must be a list")
        items = tuple(islice(value, most and most + 1))
        if most and len(items) > most:
            raise ValueError(f"has more than the limit of {most:,} items")
        # A set's order differs from process to process, so a retry would pass for other content.
        return tuple(sorted(items, key=str)) if isinstance(value, Set) else items

    return BeforeValidator(read)


def _check_metadata(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise ValueError("must be a JSON object")
    value = dict(given)
    too_large = ValueError(f"is larger than the limit of {MAX_METADATA_BYTES:,} bytes as JSON")
    pending: list[tuple[object, int]] = [(value, 1)]
    least_size = 0
    while pending:
        item, depth = pending.pop()
        least_size += len(item) if isinstance(item, str | dict | list | tuple) else 0
        if least_size > MAX_METADATA_BYTES:
            raise too_large
        if isinstance(item, dict | list | tuple):
            if depth > MAX_METADATA_DEPTH:
                raise ValueError(f"is nested deeper than the limit of {MAX_METADATA_DEPTH} levels")
            if isinstance(item, dict) and not all(isinstance(name, str) for name in item):
                raise ValueError("has a key that is not a string")
            least_size += sum(map(len, item)) if isinstance(item, dict) else 0
            pending.extend(
                (inner, depth + 1) for inner in (item.values() if isinstance(item, dict) else item)
            )
        elif isinstance(item, float) and not math.isfinite(item):
            raise ValueError("has NaN or an infinity, which JSON cannot hold")
        elif not (item is None or isinstance(item, str | int | float)):
            raise ValueError(f"has a {type(item).__name__}, which JSON cannot hold")
    try:
        encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid Unicode: it has a lone surrogate") from None
    except ValueError:
        raise ValueError("has a number with too many digits") from None
    if len(encoded) > MAX_METADATA_BYTES:
        raise too_large
    copy: dict[str, Any] = json.loads(encoded)
    return copy


_STRICT = Field(strict=True)
Name = Annotated[str, _STRICT, AfterValidator(_check_name)]
Text = Annotated[str, _STRICT, AfterValidator(lambda value: _check_text(value, MAX_TEXT))]
Heading = Annotated[str, _STRICT, AfterValidator(lambda value: _check_text(value, MAX_HEADING))]
QueryText = Annotated[str, _STRICT, AfterValidator(lambda value: _check_text(value, MAX_QUERY))]
AnswerText = Annotated[str, _STRICT, AfterValidator(lambda value: _check_text(value, MAX_ANSWER))]
Note = Annotated[str, _STRICT, AfterValidator(lambda value: _check_text(value, MAX_NOTE))]
Time = Annotated[datetime, BeforeValidator(_read_time), AfterValidator(_to_utc)]
"""A moment in UTC. One given without a zone is taken as UTC, never as the machine's local time."""
Probability = Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)]
Metadata = Annotated[dict[str, Any], BeforeValidator(_check_metadata)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_LINKS), _listed(MAX_LINKS)]
Links = Annotated[Sequence[Name], Field(max_length=MAX_LINKS), _listed(MAX_LINKS)]
"""`Names` as an argument, where a type checker should also let a list pass."""
Receipts = Annotated[Sequence[Name], Field(min_length=1, max_length=MAX_RECEIPTS), _listed(MAX_RECEIPTS)]
Ids = Annotated[Sequence[Name], Field(min_length=1), _listed(None)]


class Draft(Frozen, extra="forbid", hide_input_in_errors=True):
    """The arguments of `remember`, checked."""

    text: Text
    subject: Name
    scope: Name = "default"
    heading: Heading | None = None
    key: Name | None = None
    ref: Name | None = None
    source: Name | None = None
    speaker: Name | None = None
    thread: Name | None = None
    occurred_at: Time | None = None
    confidence: Probability = 1.0
    metadata: Metadata = Field(default_factory=dict)
    mentions: Names = ()
    derived_from: Names = ()
    replaces: Names = ()
    idempotency_key: Name | None = None


@dataclass(frozen=True, slots=True)
class ImportRow:
    """One row of a file. `origin` identifies a row that has no `ref`, so that a repeat is known."""

    number: int
    origin: str
    fields: dict[str, Any]
    former: "ImportRow | None" = None
    """The row as the first release read it, where that differs. A store may know it in that form."""


def first_problems(error: ValidationError) -> list[ErrorDetails]:
    """Pydantic spells out all of an error's problems or none, which takes seconds for a million."""
    if error.error_count() > _MOST_PROBLEMS_READ:
        message = f"has {error.error_count():,} wrong fields or items"
        return [ErrorDetails(type="too_many", loc=(), msg=message, input=None)]
    return error.errors(include_input=False, include_url=False)[:_MOST_PROBLEMS_NAMED]


def describe(error: ValidationError) -> str:
    """Say what is wrong with each field, without repeating its value."""
    problems = []
    for problem in first_problems(error):
        place = ".".join(
            str(step)[:40] for step in problem["loc"] if isinstance(step, int) or "[" not in step
        )
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if problem["type"].startswith("missing"):
            message = "is required"
        elif problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "is not a known field"
        elif problem["type"] == "tuple_type":
            message = "must be a list"
        elif problem["type"] == "too_short" and problem["ctx"]["min_length"] == 1:
            message = "must not be empty"
        problems.append(f"{place} {message}".strip())
    return "; ".join(dict.fromkeys(problems)).encode(errors="replace").decode()


def parse_draft(fields: Mapping[str, Any]) -> Draft:
    """Check one record's fields. `None` stands for a field that was not given."""
    if not isinstance(fields, Mapping):
        raise InvalidInput(f"a record must be a mapping of fields, not a {type(fields).__name__}")
    try:
        return Draft.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        message = describe(error)
    # Raised out here so that the error is not chained to one that holds the input.
    raise InvalidInput(message)
