"""Days of recalls as stacked bars, in the coordinates of a picture."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count
from typing import NamedTuple

from attestmem.audit.trail.activity import DayOfRecalls
from attestmem.audit.wording import ENDINGS

WIDTH, HEIGHT = 900, 200
_MOST_BARS, _MOST_LABELS = 62, 8


class Block(NamedTuple):
    ending: str
    recalls: int
    top: float
    height: float


class Bar(NamedTuple):
    first: date
    left: float
    labelled: bool
    blocks: list[Block]


class Chart(NamedTuple):
    """A bar stands for `days` days. `levels` are the counts that have a line, with its height."""

    days: int
    bar_width: float
    bars: list[Bar]
    levels: list[tuple[int, float]]


def _round_step(most: int) -> int:
    """The least of 1, 2, 5, 10, 20… of which four reach `most`."""
    steps: Iterator[int] = (each * 10**power for power in count() for each in (1, 2, 5))
    return next(step for step in steps if 4 * step >= most)


def chart(activity: Sequence[DayOfRecalls]) -> Chart:
    """`activity` is in order and not empty. A day without recalls leaves a gap."""
    first, span = activity[0].day, (activity[-1].day - activity[0].day).days + 1
    days = math.ceil(span / _MOST_BARS)
    totals: list[Counter[str]] = [Counter() for _ in range(math.ceil(span / days))]
    for each in activity:
        totals[(each.day - first).days // days].update(each.endings)
    most = max(each.total() for each in totals)
    step = _round_step(most)
    levels = range(0, most + step, step)
    scale, pitch, bars = HEIGHT / levels[-1], WIDTH / max(len(totals), _MOST_LABELS), []
    for number, counts in enumerate(totals):
        top, blocks = float(HEIGHT), []
        for ending in (each for each in ENDINGS if counts[each]):
            top -= (height := counts[ending] * scale)
            blocks.append(Block(ending, counts[ending], top, height))
        labelled = number % math.ceil(len(totals) / _MOST_LABELS) == 0
        bars.append(Bar(first + timedelta(days=number * days), (number + 0.12) * pitch, labelled, blocks))
    return Chart(days, 0.76 * pitch, bars, [(level, HEIGHT - level * scale) for level in levels])
