"""A tool's arguments as clients and small models send them.

A value of the wrong type is converted where it has one meaning. Any other is left to be refused by name.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attestmem.importing.formats.json_rows import parse_cell
from attestmem.importing.values import as_text, is_blank, is_null
from attestmem.ledger.errors import InvalidInput

Schema = Mapping[str, Any]

# Free text, in which "None" or "-" may be just what was said.
_PROSE = ("text", "query")


def tidied(arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Without the arguments that stand for no value, such as null, "null" and ""."""
    return {
        name: _converted(value, schema["properties"].get(name, {}))
        for name, value in arguments.items()
        if value is not None and (name in _PROSE or not _is_absent(value))
    }


def _is_absent(value: Any) -> bool:
    return is_blank(value) or is_null(value)


def _by_type(schema: Schema) -> dict[str | None, Schema]:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return {name: each for choice in choices for name, each in _by_type(choice).items()}
    return {schema.get("type"): schema}


def _converted(value: Any, schema: Schema) -> Any:
    options = _by_type(schema)
    with suppress(InvalidInput):
        if isinstance(value, str) and _holds_json(value, options):
            value = parse_cell(value.lower() if "boolean" in options else value)
        if "array" in options and (isinstance(value, list) or "string" not in options):
            # "Doe, Jane" may be one name or two.
            if isinstance(value, str) and not set(value).isdisjoint(",;|\n"):
                return value
            items = value if isinstance(value, list) else [value]
            return [_converted(each, {"type": "string"}) for each in items if not _is_absent(each)]
        if "string" in options and "format" not in options["string"]:
            return as_text(value)
        if "integer" in options and isinstance(value, float) and value.is_integer():
            return int(value)
    return value


def _holds_json(text: str, types: Mapping[str | None, Schema]) -> bool:
    if "array" in types:
        return text.lstrip().startswith("[")
    return not types.keys().isdisjoint(("integer", "number", "boolean", "object"))
