"""What every call of `Memory` goes through, embedded or over HTTP: checked arguments, logged refusals."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, ParamSpec, Protocol, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, TypeAdapter, ValidationError, create_model

from attestmem import telemetry
from attestmem.access.sight import Sight, sight_of
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import Denied, InvalidInput, ServiceUnavailable, StoreError
from attestmem.ledger.events.access import Role
from attestmem.ledger.events.reads import AuditRead, CallDenied
from attestmem.projections.calls.caller import EMBEDDED, Caller, calling
from attestmem.projections.tables import names
from attestmem.runtime import forks

if TYPE_CHECKING:
    from attestmem.projections.store import Store
    from attestmem.runtime.lifetime import Runtime

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound="Facet")


class Remote(Protocol):
    """A connection to a server, bound to one identity."""

    def call(self, operation: "Operation", arguments: BaseModel) -> Any: ...

    def acting_as(self, principal: str) -> "Remote": ...

    def acting_for(self, caller: Caller) -> "Remote": ...

    def close(self) -> None: ...


class Facet:
    """A group of operations, bound to a principal on an open store, or to a server."""

    def __init__(
        self,
        runtime: "Runtime | None",
        principal: str,
        remote: Remote | None = None,
        caller: Caller = EMBEDDED,
    ) -> None:
        self._local, self._principal, self._remote, self._caller = runtime, principal, remote, caller

    def _facet(self, kind: type[F]) -> F:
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

    def _require(self, *roles: Role) -> Sight:
        """Raise `Denied` unless the caller is the owner or has one of the roles."""
        with self._store.reading() as reading:
            sight = sight_of(reading, self._principal)
        sight.require(*roles)
        return sight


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


class Operation:
    """A method that `operation` has declared. `name` is its path from `Memory`, as in `retention.hold`."""

    def __init__(
        self, name: str, method: Callable[..., Any], *, repeatable: bool, local: bool, view: bool
    ) -> None:
        self.name, self.method = name, method
        self.repeatable, self.local, self.view = repeatable, local, view
        self.signature = inspect.signature(method)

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

    def run(self, facet: Facet, arguments: BaseModel) -> Any:
        # These only bind names, and a server does that for every request.
        if self.name in ("acting_as", "acting_for"):
            return self._run(facet, arguments)
        remote = facet._remote is not None and not self.local
        with telemetry.observed(self.name, remote=remote) as returned, calling(facet._caller):
            result = self._run(facet, arguments)
            returned(result)
        return result

    def _run(self, facet: Facet, arguments: BaseModel) -> Any:
        if facet._remote is not None and not self.local:
            return facet._remote.call(self, arguments)
        try:
            result = self.method(facet, **dict(arguments))
        except Denied:
            if facet._local is not None:
                with suppress(ServiceUnavailable):
                    self._log(facet, CallDenied)
            raise
        if self.view:
            self._log(facet, AuditRead)
        return result

    def _log(self, facet: Facet, kind: type[AuditRead | CallDenied]) -> None:
        with facet._store.writing() as writing:
            writing.append(kind(by=names.principal(writing, facet._principal), operation=self.name))


OPERATIONS: dict[str, Operation] = {}


def operation(
    name: str, *, repeatable: bool = False, local: bool = False, view: bool = False
) -> Callable[[Callable[Concatenate[F, P], R]], Callable[Concatenate[F, P], R]]:
    """The method's annotations are its checks and its HTTP schema.

    A `repeatable` one is safe to send twice, and a `local` one is not served over HTTP. A `view` gives out
    names or notes without an event of its own, so the look is logged before the caller gets anything.
    """

    def decorate(method: Callable[Concatenate[F, P], R]) -> Callable[Concatenate[F, P], R]:
        OPERATIONS[name] = declared = Operation(name, method, repeatable=repeatable, local=local, view=view)

        @wraps(method)
        def call(self: F, /, *args: P.args, **kwargs: P.kwargs) -> R:
            result: R = declared.run(self, declared.check(args, kwargs))
            return result

        return call

    return decorate
