"""Writes every generated file. A test fails while one is stale."""

import subprocess
import sys
from pathlib import Path

from scripts import commands_reference, exports, python_reference, typescript

ROOT = Path(__file__).resolve().parents[1]


def _formatted(source: str, name: str) -> str:
    for step in (["check", "--select", "I", "--fix"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", "--stdin-filename", name]
        source = subprocess.run(
            command, input=source, cwd=ROOT, capture_output=True, text=True, check=True
        ).stdout
    return source


def generated() -> dict[str, str]:
    """Each file's text, by its path in the repository."""
    return {
        "app/public.py": _formatted(exports.public_module(), "app/public.py"),
        "docs/reference/python.md": python_reference.page(),
        "docs/reference/commands.md": commands_reference.page(),
        "clients/typescript/src/generated/openapi.json": typescript.openapi_document(),
        "clients/typescript/src/generated/tools.json": typescript.agent_tools(),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text, "utf-8")
