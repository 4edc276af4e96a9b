"""The command that checks an answer against its evidence."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.declare import Shared, command
from attestmem.cli.options import argument, option
from attestmem.cli.output import one_line

if TYPE_CHECKING:
    from attestmem.memory import Memory


@command("check-answer")
def check_answer(
    memory: "Memory",
    shared: Shared,
    answer: Annotated[str, argument("What the agent is about to say.", "TEXT")],
    receipt: Annotated[list[str], option("Of a recall or a brief that it rests on. Repeatable.", "RECEIPT")],
) -> None:
    """Say whether the evidence supports each claim of an answer. Exits 1 if it does not."""
    check = memory.check_answer(answer, receipts=receipt)
    lines = ["supported" if check.supported else "not supported"]
    for claim in check.claims:
        lines.append(f"{claim.verdict} {claim.confidence:.2f}: {one_line(claim.text)}")
        lines += [f"  by {', '.join(claim.records)}"] if claim.records else []
    shared.emit(check, "\n".join([*lines, f"receipt: {check.receipt}"]))
    sys.stdout.flush()
    if not check.supported:
        raise typer.Exit(1)
