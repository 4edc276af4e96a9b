"""The geometry of the page's charts. The templates draw it as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count

WIDTH, HEIGHT = 900, 220
_LEFT, _TOP, _BOTTOM = 52, 10, 26
_WIDEST_COLUMN = 56
_MOST_LABELS = 8


@dataclass(frozen=True, slots=True)
class Column:
    """`blocks` has the series, top and height of each part of the stack."""

    x: float
    width: float
    label: str
    labelled: bool
    values: Sequence[int | None]
    blocks: list[tuple[int, float, float]]


@dataclass(frozen=True, slots=True)
class ColumnChart:
    columns: list[Column]
    ticks: list[tuple[int, float]]
    left: int = _LEFT
    width: int = WIDTH
    height: int = HEIGHT


def label(start: datetime, seconds: int) -> str:
    """In digits, so that the page does not depend on the locale."""
    text = start.isoformat()
    return text[:10] if seconds >= 86_400 else f"{text[5:10]} {text[11:16]}"


def stacked(stacks: Sequence[tuple[str, Sequence[int | None]]]) -> ColumnChart:
    """One column for each label and its values. None draws nothing."""
    tallest = max(sum(filter(None, values)) for _, values in stacks)
    step = next(
        each * 10**power for power in count() for each in (1, 2, 5) if each * 10**power * 5 >= tallest
    )
    top = max(step, -(-tallest // step) * step)
    scale, floor = (HEIGHT - _TOP - _BOTTOM) / top, HEIGHT - _BOTTOM
    slot = (WIDTH - _LEFT - 30) / len(stacks)
    width, every = min(slot * 0.76, _WIDEST_COLUMN), -(-len(stacks) // _MOST_LABELS)
    columns = []
    for number, (text, values) in enumerate(stacks):
        blocks, y = [], float(floor)
        for series, value in enumerate(values):
            if value:
                # One outage among thousands of reads must still show.
                height = max(value * scale, 2.0)
                y -= height
                blocks.append((series, round(y, 1), round(height, 1)))
        x = round(_LEFT + slot * number + (slot - width) / 2, 1)
        columns.append(Column(x, round(width, 1), text, number % every == 0, values, blocks))
    return ColumnChart(columns, [(tick, round(floor - tick * scale, 1)) for tick in range(0, top + 1, step)])
