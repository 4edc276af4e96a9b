"""Asking before something that cannot be undone."""

import sys

from attestmem.ledger.errors import InvalidInput


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str) -> str:
    sys.stdout.flush()
    print(f"{question} ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirm(question: str, *, needs_yes: str) -> None:
    """Return only if someone at a terminal agrees. `needs_yes` is the error where there is none."""
    if not on_terminal():
        raise InvalidInput(needs_yes)
    if ask(f"{question} This cannot be undone. [y/N]").lower() not in ("y", "yes"):
        raise InvalidInput("not confirmed, so nothing was changed")
