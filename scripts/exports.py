"""The public names: the ways in, the errors, and every type that a call takes or gives."""

import inspect
import typing
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from typing import Any

from pydantic import BaseModel

from attestmem.api.operation import OPERATIONS, Group
from attestmem.ledger import errors
from attestmem.memory import Memory

_WAYS_IN = {
    "api.audit": ["read_register"],
    "api.retention": ["read_policy"],
    "async_memory": ["AsyncMemory"],
    "audit.verify.offline": ["verify_offline"],
    "memory": ["Memory"],
    "models.inference": ["Models"],
    "recall.results": ["Result"],
    "records.grants": ["ALL"],
    "runtime.restoration": ["restore"],
}


def calls(group: type = Memory, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each public call, with its path from `Memory`."""
    for name, member in inspect.getmembers(group):
        if isinstance(member, property) and not name.startswith("_"):
            inner = typing.get_type_hints(member.fget)["return"]
            if issubclass(inner, Group):
                yield from calls(inner, f"{prefix}{name}.")
        elif inspect.isroutine(member) and not name.startswith("_"):
            yield prefix + name, member


def _types_in(hint: Any, seen: set[type]) -> None:
    generic = getattr(hint, "__pydantic_generic_metadata__", {})
    for inner in (*typing.get_args(hint), *generic.get("args", ()), *filter(None, [generic.get("origin")])):
        _types_in(inner, seen)
    own = isinstance(hint, type) and hint.__module__.startswith("attestmem") and not generic.get("origin")
    if own and hint not in seen:
        seen.add(hint)
        for field in hint.model_fields.values() if issubclass(hint, BaseModel) else ():
            _types_in(field.annotation, seen)


def public_names() -> list[tuple[str, str]]:
    """Each name, after the module that defines it."""
    named = {(f"attestmem.{module}", name) for module, names in _WAYS_IN.items() for name in names}
    functions = [getattr(import_module(module), name) for module, name in named]
    functions += [call for _, call in calls()]
    seen = {each for each in vars(errors).values() if inspect.isclass(each) and issubclass(each, Exception)}
    for function in filter(inspect.isfunction, functions):
        _types_in(inspect.signature(function).return_annotation, seen)
    for operation in OPERATIONS.values():
        for hint in typing.get_type_hints(operation.method).values():
            _types_in(hint, seen)
    return sorted(named | {(each.__module__, each.__name__) for each in seen})


def public_module() -> str:
    lines = ['"""The names that `attestmem` offers. `python -m scripts.generate` writes this file."""', ""]
    for module, names in groupby(public_names(), key=lambda each: each[0]):
        lines.append(f"from {module} import {', '.join(f'{name} as {name}' for _, name in names)}")
    return "\n".join(lines) + "\n"
