"""Making awaitable twins of the calls of `Memory` and its groups, with the same signatures."""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial, wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, TypeVar, get_origin

from pydantic import BaseModel

from attestmem import telemetry
from attestmem.api.operation import OPERATIONS, Awaited, Group, Operation
from attestmem.ledger.errors import InvalidInput
from attestmem.projections.calls.caller import Caller

if TYPE_CHECKING:
    from attestmem.client.connection import AsyncClient

P = ParamSpec("P")
R = TypeVar("R")


class AsyncGroup(Awaited, Group):
    """List this first among a class's bases, and a group last. Each of the group's calls is then awaited."""

    _blocking_kind: ClassVar[type[Group]]

    def __init__(self, client: "AsyncClient", principal: str) -> None:
        super().__init__(None, principal)
        self._client = client

    def __init_subclass__(cls) -> None:
        if AsyncGroup in cls.__bases__:
            cls._blocking_kind = cls.__bases__[-1]
            for name, method in inspect.getmembers(cls._blocking_kind, inspect.isfunction):
                if not name.startswith("_"):
                    lazy = get_origin(method.__annotations__.get("return")) is Iterator
                    setattr(cls, name, _iterated(method) if lazy else _awaited(method))

    def _blocking(self) -> Group:
        return self._blocking_kind(None, self._principal, _FromThread(self._client))


class _FromThread:
    """Lets a blocking method, in a worker thread, make its calls on the event loop's connection."""

    def __init__(self, client: "AsyncClient") -> None:
        self._client = client

    def call(self, operation: Operation, arguments: BaseModel) -> Any:
        from anyio import from_thread

        return from_thread.run(self._client.call, operation, arguments)

    def acting_as(self, principal: str) -> "_FromThread":
        return _FromThread(self._client.acting_as(principal))

    def acting_for(self, caller: Caller) -> "_FromThread":
        return _FromThread(self._client.acting_for(caller))

    def close(self) -> None:
        raise InvalidInput("the connection belongs to the event loop")


def _operation_of(method: Callable[..., Any]) -> Operation | None:
    inner = inspect.unwrap(method)
    return next((each for each in OPERATIONS.values() if each.method is inner), None)


def _iterated(
    method: Callable[Concatenate[Any, P], Iterator[R]],
) -> Callable[Concatenate[AsyncGroup, P], AsyncIterator[R]]:
    """For `async for`. As with the blocking call, a page is fetched only when it is reached."""

    @wraps(method)
    async def call(self: AsyncGroup, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
        from anyio import to_thread

        items = await to_thread.run_sync(partial(method, self._blocking(), *args, **kwargs))
        while taken := await to_thread.run_sync(lambda: list(islice(items, 1))):
            yield taken[0]

    return call


def _awaited(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[AsyncGroup, P], Coroutine[Any, Any, R]]:
    """An operation is one request. Any other method may read files or loop, so it runs in a thread."""
    served = _operation_of(method)

    @wraps(method)
    async def call(self: AsyncGroup, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if served is None or served.local:
            from anyio import to_thread

            return await to_thread.run_sync(partial(method, self._blocking(), *args, **kwargs))
        arguments = served.check(args, kwargs)
        with telemetry.observed(served.name, remote=True) as returned:
            result: R = await self._client.call(served, arguments)
            returned(result)
        return result

    return call
