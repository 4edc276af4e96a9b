"""Asking before something that cannot be undone."""

import sys

from attestmem.ledger.errors import InvalidInput


def confirm(question: str, *, needs_yes: str) -> None:
    """Return only if someone at a terminal agrees. `needs_yes` is the error where there is none."""
    sys.stdout.flush()
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise InvalidInput(needs_yes)
    print(f"{question} This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidInput("not confirmed, so nothing was changed")
