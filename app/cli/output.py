"""What commands print. A user's text stays text, whatever it holds."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)

# Control characters but for the newline and the tab, and those that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot move the cursor or set a terminal's state."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """A user's text for a row of output, where a line break would pass for a row of its own."""
    return " ".join(text.split())


def table(rows: Iterable[Iterable[object]]) -> str:
    """The rows, with their columns aligned."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def emit(value: object, as_json: bool, text: str) -> None:
    """Print a result: `value` as one line of JSON, or else `text`."""
    if as_json:
        from pydantic_core import to_jsonable_python

        print(json.dumps(to_jsonable_python(value)))
    else:
        print(printable(text))


def warn(text: str) -> None:
    stderr.print(f"Warning: {printable(text)}", soft_wrap=True)


@contextmanager
def progress_bars(*, transient: bool = False) -> Iterator[Callable[[str, int, int | None], None]]:
    """A function of a stage, how much of it is done and its total. Each stage gets a bar."""
    from rich import progress as rich

    columns = ("{task.description}", rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn())
    tasks: dict[str, rich.TaskID] = {}
    with rich.Progress(*columns, console=stderr, redirect_stdout=False, transient=transient) as bars:

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage.capitalize(), total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield show
