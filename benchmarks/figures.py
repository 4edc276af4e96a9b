"""A measured figure beside what it is compared with, as a table row and as a bar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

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


def plot(figures: Sequence[Figure]) -> str:
    """Each ratio on a logarithmic axis, with its target as a tick."""
    shown = [each for each in figures if each.against and (each.at_most or each.at_least)]
    height = 22 * len(shown) + 40

    def x(ratio: float) -> float:
        return round(640 + 110 * math.log10(min(30, max(0.03, ratio))), 1)

    parts = [f'<rect width="830" height="{height}" fill="#fff"/>']
    for ratio in (0.1, 1, 10):
        parts.append(f'<path d="M{x(ratio)} 8V{height - 28}" stroke="#ccc"/>')
        parts.append(f'<text x="{x(ratio)}" y="{height - 12}" text-anchor="middle">{ratio:g} ×</text>')
    for place, each in enumerate(shown):
        y, label = 20 + 22 * place, escape(f"{each.what.replace('`', '')}, against {each.against}")
        colour = "#1f6f8b" if each.met else "#c0392b"
        parts.append(f'<text x="462" y="{y + 4}" text-anchor="end">{label}</text>')
        parts.append(f'<path d="M{x(1)} {y}H{x(each.ratio)}" stroke="{colour}" stroke-width="10"/>')
        parts.append(
            f'<path d="M{x(each.at_most or each.at_least or 1)} {y - 9}v18" stroke="#000" stroke-width="2"/>'
        )
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 830 {height}" {font}>'
    return "\n".join([opening, *parts, "</svg>\n"])
