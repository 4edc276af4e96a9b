"""Reading a call's arguments from a request's body. A complaint names our own fields, never the caller's."""

from codecs import BOM_UTF8
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json

from attestmem.api.operation import Operation
from attestmem.inputs.arguments import Draft, first_problems
from attestmem.ledger.errors import InvalidInput

_BYTES_A_VALUE, _ALWAYS_ALLOWED = 16, 100_000
_BEFORE_A_VALUE = (b",", b"[", b"{")
_UNKNOWN_FIELD = "has a field that is not known"
# Pydantic's own words for these quote the input, or speak of Python.
_WORDS = {
    "missing": "is required",
    "missing_argument": "is required",
    "tuple_type": "must be a list",
    "sequence_str": "must be a list",
    "is_instance_of": "is of the wrong type",
    "model_type": "must be an object",
    "dataclass_type": "must be an object",
    "dict_type": "must be an object",
    "union_tag_invalid": "is not of a known kind",
    "uuid_parsing": "must be a UUID",
}


@cache
def _field_names(operation: Operation) -> frozenset[str]:
    schema = operation.arguments.model_json_schema()
    shapes = (schema, *schema.get("$defs", {}).values())
    return frozenset(name for shape in shapes for name in shape.get("properties", ()))


def _complaint(operation: Operation, problem: ErrorDetails) -> str:
    steps, known = problem["loc"], _field_names(operation)
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        steps, message = steps[:-1], _UNKNOWN_FIELD
        if not steps:
            message += f"; it takes {', '.join(operation.arguments.model_fields) or 'none'}"
    else:
        said = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
        message = _WORDS.get(problem["type"], said)
    place = ".".join(str(step) for step in steps if isinstance(step, int) or step in known)
    return f"{place or 'the body'} {message}"


def _has_more_values(body: bytes, most: int) -> bool:
    """Counted in the bytes, since each value that is parsed takes far more time and memory than its text."""
    if sum(map(body.count, _BEFORE_A_VALUE)) <= most:
        return False
    # A value has at most two strings, its key and itself, and so four quotes.
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most + 1)
    return len(pieces) > 4 * most + 1 or sum(map(b"".join(pieces[::2]).count, _BEFORE_A_VALUE)) > most


def _parse(body: bytes, limit: int) -> dict[str, Any]:
    body, most = body.removeprefix(BOM_UTF8) or b"{}", max(limit // _BYTES_A_VALUE, _ALWAYS_ALLOWED)
    # The start of a crowded body is read all the same, since a fault there is the likelier cause.
    crowded = _has_more_values(body, most)
    try:
        # The parser refuses lone surrogates and deep nesting too, and says where without quoting.
        given = from_json(
            body[:most] if crowded else body, allow_inf_nan=False, cache_strings=False, allow_partial=crowded
        )
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "it is nested too deeply")
        raise InvalidInput(f"the body is not valid JSON: {cause}") from None
    if crowded:
        raise InvalidInput(f"the body has more than the limit of {most:,} JSON values")
    if not isinstance(given, dict):
        raise InvalidInput("the body must be a JSON object of the call's arguments")
    return given


def _without_nulls(row: object) -> object:
    return {name: value for name, value in row.items() if value is not None} if isinstance(row, dict) else row


def read_arguments(operation: Operation, body: bytes, limit: int) -> BaseModel:
    """`limit` is the most bytes that the body could have had."""
    given = _parse(body, limit)
    if operation.name == "remember_many" and isinstance(given.get("rows"), list):
        given["rows"] = [_without_nulls(row) for row in given["rows"]]
    try:
        arguments = operation.arguments.model_validate(given)
    except ValidationError as error:
        found = first_problems(error)
        raise InvalidInput("; ".join(dict.fromkeys(_complaint(operation, each) for each in found))) from None
    # These rows are checked later, by code that would name the field.
    for row in dict(arguments)["rows"] if operation.name == "import_rows" else ():
        if not row.fields.keys() <= Draft.model_fields.keys():
            raise InvalidInput(f"Row {row.number}: it {_UNKNOWN_FIELD}.")
    return arguments
