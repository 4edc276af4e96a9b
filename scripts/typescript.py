"""The two documents from which the TypeScript client's build makes its types, its calls and its tools."""

import json
from typing import Any

from attestmem.adapters.mcp import IMPLIED
from attestmem.adapters.mcp_tools import INSTRUCTIONS, TOOLS
from attestmem.api.operation import OPERATIONS
from attestmem.service import openapi

_OFFERED = ("recall", "brief", "remember", "check_citations", "check_answer")


def _lines(value: Any, depth: int) -> str:
    """JSON with a line for each entry down to `depth`, so that one change shows as one line."""
    if depth == 0 or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    entries = (f"{json.dumps(key)}: {_lines(inner, depth - 1)}" for key, inner in value.items())
    return "{\n" + ",\n".join(entries) + "\n}"


def openapi_document() -> str:
    served = sorted((each for each in OPERATIONS.values() if not each.local), key=lambda each: each.name)
    document = openapi.document(served)
    document["info"]["version"] = "1"  # That of the paths, so that a release alone makes nothing stale.
    return _lines(document, 3) + "\n"


def agent_tools() -> str:
    """The MCP server's own words and schemas, so that a model is taught the same in either."""
    tools = {
        tool.name: {
            "operation": tool.operation,
            "description": tool.description,
            "writes": tool.writes,
            "schema": tool.input_schema,
        }
        for tool in TOOLS
        if tool.name in _OFFERED
    }
    return _lines({"instructions": INSTRUCTIONS, "implied": IMPLIED, "tools": tools}, 3) + "\n"
