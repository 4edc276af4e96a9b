"""The reference of the command line, from the commands' own help."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from typer.main import get_command

from attestmem.cli import app
from attestmem.cli.declare import TOPICS
from attestmem.cli.options import SHARED

_INTRODUCTION = """# Commands

<!-- `python -m scripts.generate` writes this page. -->

A command exits 0 on success or an abstention, 1 on a failure or an outage, and 2 on bad input. It
[goes through the server](../engineers/service.md#commands-while-a-server-runs) if one holds the store.
A usage line shows which of these options a command shares:

| Option | Meaning |
|---|---|
| `--store DIR` | The store. Otherwise `ATTESTMEM_STORE`, or `./attestmem-store` |
| `--as PRINCIPAL` | Act with this principal's grants and [roles](python.md#roles) |
| `--json` | Print JSON |
"""


def commands() -> Iterator[tuple[str, str, Any]]:
    """Each command's topic and full name, and the command."""
    root: Any = get_command(app)
    for topic in TOPICS.values():
        for name, command in root.commands.items():
            if command.rich_help_panel == topic:
                for last, inner in getattr(command, "commands", {"": command}).items():
                    yield topic, f"{name} {last}".strip(), inner


def _spelling(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper().strip("_")
    if parameter.param_type_name == "argument":
        return value if parameter.required or value.startswith("[") else f"[{value}]"
    return ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {value}")


def _section(name: str, command: Any) -> Iterator[str]:
    common = {shown: each.annotation.__metadata__[0].help for shown, each in SHARED.items()}
    shared = [each for each in command.params if each.help and common.get(each.opts[0]) == each.help]
    own = [each for each in command.params if each not in shared]
    needed = [each for each in own if each.required or each.param_type_name == "argument"]
    usage = [name, *map(_spelling, needed), *(["[OPTIONS]"] if own != needed else [])]
    usage += [f"[{each.opts[0]}]" for each in shared]
    yield f"### {name}\n\n`attestmem {' '.join(usage)}`\n\n{command.help}\n"
    if own:
        yield "| Parameter | Meaning |\n|---|---|"
        for each in own:
            default = f" Default: `{each.default}`." if each.default and not each.required else ""
            cells = f"`{_spelling(each)}`", f"{each.help}{default}"
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        yield ""


def page() -> str:
    lines = [_INTRODUCTION]
    for topic, listed in groupby(commands(), key=lambda each: each[0]):
        lines.append(f"## {topic}\n")
        lines += [line for _, name, command in listed for line in _section(name, command)]
    return "\n".join(lines).rstrip() + "\n"
