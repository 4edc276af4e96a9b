"""Hiding small counts so that a total does not give them away.

Each breakdown splits one total into parts that do not overlap, and no subtotal is published. Where a part is
small, it is hidden with the zeros and with the least of the large parts. A reader then knows only the sum
of the hidden parts, and cannot tell which of them is the large one, even knowing this rule.
"""

from collections.abc import Mapping
from dataclasses import dataclass

LEAST_MINIMUM = 3
"""With a minimum of 2, "small" could only mean 1."""


@dataclass(frozen=True, slots=True)
class Breakdown:
    """None stands for a hidden count."""

    total: int | None
    parts: dict[str, int | None]


def suppress(parts: Mapping[str, int], minimum: int) -> Breakdown:
    """Hide the counts from 1 to `minimum` - 1, and as many others as it takes. `minimum` is at least 3."""
    total = sum(parts.values())
    if 0 < total < minimum:
        return Breakdown(None, dict.fromkeys(parts))
    if not any(0 < count < minimum for count in parts.values()):
        return Breakdown(total, dict(parts))
    cover = min((count for count in parts.values() if count >= minimum), default=minimum)
    return Breakdown(total, {name: count if count > cover else None for name, count in parts.items()})
