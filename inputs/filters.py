"""Filters on metadata, and on a LangGraph item's value. They compare as in LangGraph's SQLite store."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from attestmem.inputs.arguments import MAX_METADATA_DEPTH, Metadata
from attestmem.ledger.errors import InvalidInput

Test = Callable[[Any], bool]

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_LEADING_NUMBER = re.compile(r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


def _number(value: Any) -> float:
    """As SQLite casts: text counts as the number that it begins with, and anything else as 0."""
    if isinstance(value, int | float):
        return value
    leading = _LEADING_NUMBER.match(value) if isinstance(value, str) else None
    return float(leading[0]) if leading else 0


def _text(value: Any) -> tuple[bool, str]:
    """As SQLite sorts: numbers before any text, and a list or an object as its JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return not isinstance(value, int | float), text


def _comparison(name: str, operand: Any) -> Test:
    if name == "$eq":
        return lambda value: bool(value == operand)
    if name == "$ne":
        return lambda value: value is not None and value != operand
    if name not in _ORDERS:
        raise InvalidInput(f"a filter's operators are $eq, $ne, {', '.join(_ORDERS)}")
    if not isinstance(operand, str | int | float):
        raise InvalidInput(f"{name} compares with a number or a string")
    rank = _text if isinstance(operand, str) else _number
    return lambda value: value is not None and _ORDERS[name](rank(value), rank(operand))


def _field(value: dict[str, Any], path: str) -> Any:
    if path in value:
        return value[path]
    name, _, rest = str(path).partition(".")
    return _field(value[name], rest) if isinstance(value.get(name), dict) else None


def _fields(wanted: Mapping[str, Any], depth: int) -> Test:
    tests = {path: _test(inner, depth + 1) for path, inner in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(_field(value, path)) for path, test in tests.items())
    )


def _test(wanted: Any, depth: int) -> Test:
    if depth > MAX_METADATA_DEPTH:
        raise InvalidInput(f"a filter is nested deeper than the limit of {MAX_METADATA_DEPTH} levels")
    if isinstance(wanted, Mapping):
        if not any(str(name).startswith("$") for name in wanted):
            return _fields(wanted, depth)
        comparisons = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in comparisons)
    if isinstance(wanted, list | tuple):
        tests = [_test(inner, depth + 1) for inner in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(inner) for test, inner in zip(tests, value, strict=True))
        )
    return lambda value: bool(value == wanted)


def compile_filter(wanted: Mapping[str, Any]) -> Test:
    """A wrong filter is refused whatever is stored."""
    if not isinstance(wanted, Mapping):
        raise InvalidInput("a filter must be a mapping of fields")
    return _fields(wanted, 0)


def _checked(wanted: dict[str, Any]) -> dict[str, Any]:
    compile_filter(wanted)
    return wanted


Where = Annotated[Metadata, AfterValidator(_checked)]
