"""An operation is declared once, by `@operation` on a method of a group.

Its annotations are its checks and its HTTP schema. The declaration gives the role check, the server's lane,
the client's time limit and retries, and the awaitable twin. Every refusal is logged.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    TypeVar,
    cast,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, TypeAdapter, ValidationError, create_model

from attestmem import telemetry
from attestmem.access.sight import ROLES_NEEDED, Sight, acting, sight_of
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import Denied, InvalidInput, ServiceUnavailable, StoreError
from attestmem.ledger.events.access import Role
from attestmem.ledger.events.reads import AuditRead, CallDenied
from attestmem.ledger.timekeeper import at_any_time
from attestmem.projections.calls.caller import EMBEDDED, Caller, calling
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.records.pages import Page, everything
from attestmem.runtime import forks

if TYPE_CHECKING:
    from attestmem.projections.store import Store
    from attestmem.runtime.lifetime import Runtime

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
F = TypeVar("F", bound="Group")

Pace = Literal["read", "write", "long"]

# An owner may make every call.
ANYONE: tuple[Role, ...] = ()
OWNERS: tuple[Role, ...] = ("owner",)
OFFICERS: tuple[Role, ...] = ("privacy_officer",)
OVERSEERS: tuple[Role, ...] = ("auditor", "privacy_officer")
REGISTRARS: tuple[Role, ...] = ("privacy_officer", "registrar")


class Remote(Protocol):
    """A connection to a server, bound to one identity."""

    def call(self, operation: "Operation", arguments: BaseModel) -> Any: ...

    def acting_as(self, principal: str) -> "Remote": ...

    def acting_for(self, caller: Caller) -> "Remote": ...

    def close(self) -> None: ...


class Group:
    """A group of operations, bound to a principal on an open store, or to a server."""

    def __init__(
        self,
        runtime: "Runtime | None",
        principal: str,
        remote: Remote | None = None,
        caller: Caller = EMBEDDED,
    ) -> None:
        self._local, self._principal, self._remote, self._caller = runtime, principal, remote, caller

    def _group(self, kind: type[F]) -> F:
        return kind(self._local, self._principal, self._remote, self._caller)

    @property
    def _runtime(self) -> "Runtime":
        if self._local is None:
            raise InvalidInput("this works only on the machine that holds the store, through Memory.open")
        if self._local in forks.inherited:
            raise StoreError(
                "the store was opened before this process was forked. To share it between processes, run "
                "`attestmem serve` and use Memory.connect, or put it on PostgreSQL and open it after the fork"
            )
        return self._local

    @property
    def _store(self) -> "Store":
        return self._runtime.store

    def _acting(self, writing: Writing) -> Sight:
        return acting(writing, self._principal)

    def _by(self, writing: Writing) -> str:
        """The handle by which an event names the caller."""
        return self._acting(writing).principal


class Awaited:
    """Marks a group whose calls are awaited."""


class Call(Protocol[P, R_co]):
    """To a type checker, a method that blocks on `Memory` and is awaited on `AsyncMemory`."""

    @overload
    def __get__(self, group: None, owner: type, /) -> Callable[Concatenate[Any, P], R_co]: ...

    @overload
    def __get__(
        self: "Call[P, Iterator[R]]", group: Awaited, owner: type, /
    ) -> Callable[P, AsyncIterator[R]]: ...

    @overload
    def __get__(self, group: Awaited, owner: type, /) -> Callable[P, Coroutine[Any, Any, R_co]]: ...

    @overload
    def __get__(self, group: object, owner: type, /) -> Callable[P, R_co]: ...


def _fail_fast(schema: Any) -> Any:
    """Make the schema's lists stop at their first wrong item, so that refusing a long one costs little."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind in ("list", "tuple"):
        schema["fail_fast"] = True
    elif isinstance(schema, dict | list) and kind not in ("model", "dataclass"):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            _fail_fast(inner)
    return schema


_FAILING_FAST = GetPydanticSchema(lambda hint, handler: _fail_fast(handler(hint)))


@dataclass(eq=False)
class Operation:
    """A method that `operation` has declared."""

    name: str
    method: Callable[..., Any]
    roles: tuple[Role, ...]
    pace: Pace = "long"
    erases: bool = False
    repeatable: bool = False
    local: bool = False
    log_read: bool = False
    any_time: bool = False

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.method)

    @property
    def description(self) -> str:
        """The method's docstring, and who may call it."""
        holders = " and ".join(f"{role.replace('_', ' ')}s" for role in self.roles)
        text = inspect.getdoc(self.method) or self.name
        return f"{text}\n\nFor {holders}." if holders else text

    @cached_property
    def arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.method, include_extras=True)
        fields: dict[str, Any] = {
            name: (
                Annotated[hints[name], _FAILING_FAST],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for name, parameter in list(self.signature.parameters.items())[1:]
        }
        config = ConfigDict(extra="forbid", hide_input_in_errors=True, arbitrary_types_allowed=self.local)
        title = self.name.replace(".", "_").title().replace("_", "")
        return create_model(f"{title}Arguments", __config__=config, **fields)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        return TypeAdapter(get_type_hints(self.method, include_extras=True)["return"])

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> BaseModel:
        try:
            given = self.signature.bind_partial(None, *args, **kwargs).arguments
            del given["self"]
            return self.arguments.model_validate(given)
        except TypeError as error:
            problem = str(error)
        except ValidationError as error:
            problem = describe(error)
        # Raised out here so that the error is not chained to one that holds the input.
        with telemetry.observed(self.name):
            raise InvalidInput(problem)

    def run(self, group: Group, arguments: BaseModel) -> Any:
        # These only bind names, and a server does that for every request.
        if self.name in ("acting_as", "acting_for"):
            return self._run(group, arguments)
        remote = group._remote is not None and not self.local
        clock = at_any_time() if self.any_time else nullcontext()
        with telemetry.observed(self.name, remote=remote) as returned, calling(group._caller), clock:
            result = self._run(group, arguments)
            returned(result)
        return result

    def _run(self, group: Group, arguments: BaseModel) -> Any:
        if group._remote is not None and not self.local:
            return group._remote.call(self, arguments)
        outer = ROLES_NEEDED.set(self.roles)
        try:
            if self.roles:
                with group._store.reading() as reading:
                    sight_of(reading, group._principal).require(*self.roles)
            result = self.method(group, **dict(arguments))
        except Denied:
            if group._local is not None:
                with suppress(ServiceUnavailable):
                    self._log(group, CallDenied)
            raise
        finally:
            ROLES_NEEDED.reset(outer)
        if self.log_read:
            self._log(group, AuditRead)
        return result

    def _log(self, group: Group, kind: type[AuditRead | CallDenied]) -> None:
        with group._store.writing() as writing:
            writing.append(kind(by=names.principal(writing, group._principal), operation=self.name))


OPERATIONS: dict[str, Operation] = {}


def operation(
    name: str,
    roles: tuple[Role, ...],
    *,
    pace: Pace = "long",
    erases: bool = False,
    repeatable: bool = False,
    local: bool = False,
    log_read: bool = False,
    any_time: bool = False,
) -> Callable[[Callable[Concatenate[F, P], R]], Call[P, R]]:
    """Declare an operation. `name` is its path from `Memory`, as in `retention.hold`, and is logged.

    The caller needs one of the `roles`; with `ANYONE`, the method goes by grants. `pace` picks the server's
    lane and the client's time limit. One that `erases` may take an erasure through its steps, so reads make
    way for it. A `repeatable` one is safe to send twice, and a `local` one is not served over HTTP.
    `log_read` is for one that gives out names or notes without an event of its own: the read is logged before
    the caller gets anything. One that may be done at `any_time` goes on while the clock is in doubt.
    """

    def decorate(method: Callable[Concatenate[F, P], R]) -> Call[P, R]:
        OPERATIONS[name] = declared = Operation(
            name, method, roles, pace, erases, repeatable, local, log_read, any_time
        )

        @wraps(method)
        def call(self: F, /, *args: Any, **kwargs: Any) -> Any:
            return declared.run(self, declared.check(args, kwargs))

        call.__doc__ = declared.description
        return cast("Call[P, R]", call)

    return decorate


def composite(method: Callable[Concatenate[F, P], R]) -> Call[P, R]:
    """Declare a call that runs on the caller's side, and reaches the store only through operations."""
    return cast("Call[P, R]", method)


def all_pages(paged: Call[P, Page[R]]) -> Call[P, list[R]]:
    """The twin of an operation `X_page`, as `X`: it takes the same filters, and gives every item."""
    fetch = cast(Callable[..., Page[R]], paged)

    def call(self: Group, /, *args: Any, **kwargs: Any) -> list[R]:
        return everything(partial(fetch, self, *args, **kwargs))

    whole = inspect.signature(fetch)
    item: Any = whole.return_annotation.__pydantic_generic_metadata__["args"][0]
    filters = [each for each in whole.parameters.values() if each.name not in ("cursor", "limit")]
    vars(call)["__signature__"] = inspect.Signature(filters, return_annotation=list[item])
    call.__name__ = call.__qualname__ = fetch.__name__.removesuffix("_page")
    call.__doc__ = f"Everything that `{fetch.__name__}` gives, as one list."
    return cast("Call[P, list[R]]", call)
