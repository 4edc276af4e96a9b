"""A measured figure beside what it is compared with, as a table row."""

import math
from dataclasses import dataclass

HEADER = "| Measure | attestmem | Against | Ratio | Target |\n|---|---|---|---|---|"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


@dataclass(frozen=True)
class Figure:
    what: str
    unit: str
    value: float
    against: str = ""
    base: float = 1.0
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.base

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (math.inf if self.at_most is None else self.at_most)

    def row(self) -> str:
        sign, bound = ("≥", self.at_least) if self.at_least else ("≤", self.at_most)
        compared = (
            (f"{self.against}: {_number(self.base)}", f"{self.ratio:.2f}") if self.against else ("", "")
        )
        value = f"{self.value:,}" if isinstance(self.value, int) else _number(self.value)
        cells = (
            self.what,
            f"{value} {self.unit}".strip(),
            *compared,
            "" if bound is None else f"{sign} {bound:.4g}" + ("" if self.met else " (missed)"),
        )
        return f"| {' | '.join(cells)} |"
