"""What a repair reports, and a piece of damage together with its mending."""

from collections.abc import Callable
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from attestmem.ledger.events.upkeep import StorePart


class Damage(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    part: StorePart
    problem: str
    action: str
    """What a repair does about it."""
    loss: bool = False
    """The action gives something up for good, so it needs `accept_loss`."""


class Repair(BaseModel):
    """What was found. Unless `applied`, nothing was changed."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    applied: bool
    damage: tuple[Damage, ...]


class Finding(NamedTuple):
    damage: Damage
    mend: Callable[[], object] | None
    """None where only a backup helps."""
