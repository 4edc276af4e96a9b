"""The reference of the Python interface, from the declarations and their docstrings."""

import ast
import inspect
import sys
import types
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import groupby, pairwise
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from attestmem.api.operation import OPERATIONS
from attestmem.ledger.events.access import Role
from attestmem.memory import Memory
from scripts.exports import calls, public_names

_INTRODUCTION = """# Python

<!-- `python -m scripts.generate` writes this page. -->

Import every name from `attestmem`. `AsyncMemory` has the same calls, awaited, and
[the service](../engineers/service.md) offers them over HTTP. A time may also be given as text in ISO 8601.
"""
_ROLES = """## Roles

`assign_role` gives a role, and `retention.appoint` makes a registrar. An owner may make every call, and the
name `owner` is reserved for whoever opens the store. `counsel` has no calls of its own, but reads
[held records](../officers/retention.md#holds) without a grant. An auditor is shown no content, subject's name
or free text.

| Role | Operations |
|---|---|"""


def _type(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return " | ".join(map(repr, arguments))
    if origin in (Union, types.UnionType):
        return " | ".join(dict.fromkeys(map(_type, arguments)))
    if isinstance(hint, list):
        return f"[{', '.join(map(_type, hint))}]"
    if arguments:
        return f"{origin.__name__}[{', '.join(map(_type, arguments))}]"
    if hint is None or hint is types.NoneType:
        return "None"
    return "..." if hint is ... else getattr(hint, "__name__", getattr(hint, "__forward_arg__", str(hint)))


def _signature(function: Any) -> str:
    signature, shown = inspect.signature(function), []
    for each in signature.parameters.values():
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        if each.kind is each.KEYWORD_ONLY and not any(earlier.startswith("*") for earlier in shown):
            shown.append("*")
        default = getattr(each.default, "__name__", repr(each.default))
        if each.name != "self":
            given = "" if each.default is each.empty else f" = {default}"
            shown.append(f"{stars}{each.name}: {_type(each.annotation)}{given}")
    return f"({', '.join(shown)}) -> {_type(signature.return_annotation)}"


@cache
def _attribute_docs(module: str) -> dict[tuple[str, str], str]:
    """The strings that stand under assignments, by class (or "") and name. Python itself drops them."""
    tree, found = ast.parse(inspect.getsource(sys.modules[module])), {}
    for scope in (tree, *(each for each in tree.body if isinstance(each, ast.ClassDef))):
        for first, second in pairwise(scope.body):
            text = second.value if isinstance(second, ast.Expr) else None
            if isinstance(first, ast.Assign | ast.AnnAssign) and isinstance(text, ast.Constant):
                name = ast.unparse(first.targets[0] if isinstance(first, ast.Assign) else first.target)
                found[getattr(scope, "name", ""), name] = " ".join(str(text.value).split())
    return found


def documented() -> Iterator[tuple[str, Any, str]]:
    """Each public name, its value and its description. A class does not inherit one."""
    for module, name in sorted(public_names(), key=lambda each: each[1].lower()):
        value = getattr(import_module(module), name)
        text = _attribute_docs(module).get(("", name))
        if text is None and get_origin(value):
            text = f"One of `{_type(value)}`."
        yield name, value, text or inspect.cleandoc(value.__doc__ or "")


def _fields(model: type[BaseModel]) -> Iterator[str]:
    docs: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("attestmem"):
            own = _attribute_docs(base.__module__).items()
            docs |= {name: text for (scope, name), text in own if scope == base.__name__}
    for name, field in model.model_fields.items():
        yield f"- `{name}: {_type(field.annotation)}`" + (f": {docs[name]}" if name in docs else "")


def _role_rows() -> Iterator[str]:
    holders = {"None: the call goes by grants": (), **{f"`{role}`": (role,) for role in get_args(Role)}}
    for label, held in holders.items():
        names = [name for name, each in sorted(OPERATIONS.items()) if set(held) & set(each.roles)]
        names = names if held else sorted(name for name, each in OPERATIONS.items() if not each.roles)
        if names:
            yield f"| {label}{' alone' if held == ('owner',) else ''} | `{'`, `'.join(names)}` |"


def page() -> str:
    lines = [_INTRODUCTION, _ROLES, *_role_rows(), ""]
    listed = sorted(calls(), key=lambda each: each[0].rpartition(".")[::2])
    for group, members in groupby(listed, key=lambda each: each[0].rpartition(".")[0]):
        lines.append(f"## Calls of memory{f'.{group}' if group else ''}\n")
        lines.append(f"{inspect.getdoc(getattr(Memory, group) if group else Memory)}\n")
        for path, call in members:
            lines.append(f"### {path}\n\n`{path}{_signature(call)}`\n\n{inspect.getdoc(call)}\n")
    lines.append("## Types, errors and functions\n")
    for name, value, text in documented():
        lines.append(f"### {name}\n")
        if inspect.isfunction(value):
            lines.append(f"`{name}{_signature(value)}`\n")
        if inspect.isclass(value) and issubclass(value, Exception):
            text += f" Derives from `{value.__bases__[0].__name__}`."
        lines.append("See [its calls](#calls-of-memory).\n" if value is Memory else f"{text}\n")
        if inspect.isclass(value) and issubclass(value, BaseModel) and value.model_fields:
            lines += [*_fields(value), ""]
    return "\n".join(lines).rstrip() + "\n"
