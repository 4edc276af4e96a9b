"""An MCP server on the official SDK. Configuration or a token says who calls, never an argument."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from pydantic import BaseModel, ValidationError

from attestmem import telemetry
from attestmem.adapters.mcp_arguments import tidied
from attestmem.adapters.mcp_tools import INSTRUCTIONS, TOOLS, AgentTool
from attestmem.api.operation import OPERATIONS
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import AttestmemError
from attestmem.memory import Memory
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.results import Unavailable

logger = logging.getLogger(__name__)

IMPLIED = "Leave it out to mean the one whom this conversation is about."


def _needs_subject(tool: AgentTool) -> bool:
    return "subject" in tool.input_schema.get("required", ())


def _with_subject_implied(tool: AgentTool) -> dict[str, Any]:
    schema = tool.input_schema
    return schema | {
        "properties": schema["properties"] | {"subject": {"type": "string", "description": IMPLIED}},
        "required": [name for name in schema["required"] if name != "subject"],
    }


def _failure(kind: str, message: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=f"{kind}: {message}")], is_error=True)


def _success(result: BaseModel) -> CallToolResult:
    """An abstention is a result. An outage is an error too, for clients that look at nothing else."""
    return CallToolResult(
        content=[TextContent(type="text", text=result.model_dump_json())],
        structured_content=result.model_dump(mode="json"),
        is_error=isinstance(result, Unavailable),
    )


def _without_values(record: logging.LogRecord) -> bool:
    record.args, record.exc_info, record.exc_text = (), None, None
    return True


def _withhold_values_from_sdk_logs() -> None:
    """The SDK logs a malformed message through its arguments and tracebacks. Its fixed words are kept."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("mcp.server", "mcp.shared")):
            logging.getLogger(name).addFilter(_without_values)


class MemoryServer(MCPServer[Any]):
    """Serves `memory` under its own grants. A function in its place gives the `Memory` of each call.

    That function may give a context manager, and `threads` the limiter that the call runs under.
    The server checks arguments and reports failures itself, since the SDK's messages repeat values.
    """

    def __init__(
        self,
        memory: Memory | Callable[[], Memory | AbstractContextManager[Memory]],
        *,
        read_only: bool = False,
        profile: Profile | None = None,
        threads: Callable[[], anyio.CapacityLimiter | None] = lambda: None,
        **sdk_options: Any,
    ) -> None:
        super().__init__(
            "attestmem",
            instructions=INSTRUCTIONS,
            version=version("attestmem"),
            log_level=None,
            **sdk_options,
        )
        self._memory, self._profile, self._threads = memory, profile, threads
        self._offered = {tool.name: tool for tool in TOOLS if not (read_only and tool.writes)}
        # The SDK's spans hold exception messages, and whatever a client sends as a name or an id.
        others = [each for each in self.middleware if "OpenTelemetry" not in type(each).__name__]
        self.middleware[:] = [self._traced, *others]
        _withhold_values_from_sdk_logs()

    async def _traced(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        name = (ctx.params or {}).get("name")
        if ctx.method != "tools/call" or not isinstance(name, str) or name not in self._offered:
            return await call_next(ctx)
        attributes: telemetry.Attributes = {
            "mcp.method.name": "tools/call",
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
        }
        with (
            telemetry.continued(ctx.meta or {}),
            telemetry.span(f"tools/call {name}", attributes, "SERVER") as span,
        ):
            result = await call_next(ctx)
            if span and isinstance(result, dict) and result.get("isError"):
                telemetry.fail(span, "tool_error")
            return result

    def _acting(self) -> AbstractContextManager[Memory]:
        memory = self._memory if isinstance(self._memory, Memory) else self._memory()
        return nullcontext(memory) if isinstance(memory, Memory) else memory

    def _default_subject(self) -> str | None:
        with self._acting() as memory:
            # Only a server behind this one knows whether the connection's token is a delegated one.
            confinement = memory.confinement() if memory._remote or memory._caller.is_confined else None
        return confinement.default_subject if confinement else None

    async def list_tools(self) -> list[Tool]:
        implied = None
        with suppress(AttestmemError):  # The tools are listed in an outage too.
            implied = await anyio.to_thread.run_sync(self._default_subject, limiter=self._threads())
        return [
            Tool(
                name=tool.name,
                description=tool.description,
                input_schema=_with_subject_implied(tool)
                if implied and _needs_subject(tool)
                else tool.input_schema,
                output_schema=tool.output_schema,
                annotations=ToolAnnotations(
                    read_only_hint=not tool.writes and tool.name not in ("resolve", "override"),
                    destructive_hint=False,
                    idempotent_hint=OPERATIONS[tool.operation].repeatable,
                    open_world_hint=False,
                ),
            )
            for tool in self._offered.values()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> CallToolResult:
        if name not in self._offered:
            return _failure(
                "InvalidInput", f"there is no such tool. The tools are {', '.join(self._offered)}"
            )
        tool = self._offered[name]
        return await anyio.to_thread.run_sync(self._call, tool, arguments, limiter=self._threads())

    def _call(self, tool: AgentTool, arguments: dict[str, Any]) -> CallToolResult:
        given = tidied(arguments, tool.input_schema)
        try:
            if "subject" not in given and _needs_subject(tool) and (subject := self._default_subject()):
                given["subject"] = subject
            try:
                tool.arguments.model_validate(given)
            except ValidationError as error:
                return _failure("InvalidInput", describe(error))
            configured = {"profile": self._profile} if tool.name == "recall" else {}
            with self._acting() as memory:
                return _success(tool.call(memory, given | configured))
        except AttestmemError as error:
            return _failure(type(error).__name__, str(error))
        except Exception as error:
            # Only our own messages are known to quote no text.
            logger.error("The tool %s failed: %s", tool.name, type(error).__name__)
            return _failure("ServiceUnavailable", "memory failed. This says nothing about what is stored")
