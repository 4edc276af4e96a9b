"""LangGraph's filters on an item's value."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from attestmem.ledger.errors import InvalidInput
from attestmem.projections.arguments import MAX_METADATA_DEPTH

Test = Callable[[Any], bool]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return lambda value: bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERS:
        raise InvalidInput(f"a filter's operators are {', '.join((*_EQUALITIES, *_ORDERS))}")
    if (bound := _number(operand)) is None:
        raise InvalidInput(f"{name} compares with a number")
    return lambda value: (number := _number(value)) is not None and _ORDERS[name](number, bound)


def _fields(wanted: Mapping[str, Any], depth: int) -> Test:
    tests = {name: _test(inner, depth + 1) for name, inner in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())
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
    """A wrong filter is refused whatever is stored. A field that is no number fails an ordering."""
    if not isinstance(wanted, Mapping):
        raise InvalidInput("a filter must be a mapping of fields")
    return _fields(wanted, 0)
