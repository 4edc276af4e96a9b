"""What a repair reports, and a piece of damage together with its mending."""

from collections.abc import Callable
from typing import NamedTuple

from attestmem.ledger.events.upkeep import StorePart
from attestmem.ledger.frozen import Frozen


class Damage(Frozen, defer_build=True):
    """A damaged part of a store, and what mending it would do."""

    part: StorePart
    problem: str
    action: str
    """What a repair does about it."""
    loss: bool = False
    """The action gives something up for good, so it needs `accept_loss`."""


class Repair(Frozen, defer_build=True):
    """What was found. Unless `applied`, nothing was changed."""

    applied: bool
    damage: tuple[Damage, ...]


class Finding(NamedTuple):
    damage: Damage
    mend: Callable[[], object] | None
    """None where only a backup helps."""
