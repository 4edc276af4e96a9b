"""Events about what a privacy request's package and letter say. A restore loses them with its other steps."""

from typing import Literal

from attestmem.ledger.events.base import Event

PackageAction = Literal["withhold", "release", "mask", "unmask"]


class _Step(Event):
    after_restore = "lost"
    request: str
    by: str


class PackageDecided(_Step):
    """A decision on several records has an event for each, and one without `record` for the rest.

    Part `passage` is under the record's key, so that it goes with the text that it quotes. Part `note`, under
    the subject's key, is the reason for withholding.
    """

    decision: str
    action: PackageAction
    record: str | None


class PackageDecisionUndone(_Step):
    decision: str


class OutcomeNoted(_Step):
    """What was so when the request was answered, which its letter must say and cannot work out later."""

    package_outdated: bool = False
    nothing_stopped: bool = False
    names_corrected: bool = False
    unlinked: int = 0
    """How many subjects with records were called as the person is, and not linked to them."""
