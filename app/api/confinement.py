"""Confining a conversation to the subjects that it is about."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from attestmem.api.operation import ANYONE, Group, operation
from attestmem.inputs.arguments import Links
from attestmem.ledger.events.delegations import ConfinementRead
from attestmem.ledger.frozen import Frozen
from attestmem.projections.calls.confinement import confines_of, subject_key

MAX_SUBJECTS = 100

Shared = Annotated[Links, Field(max_length=MAX_SUBJECTS)]
Own = Annotated[
    Shared,
    Field(min_length=1),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
"""A list of names. One name alone stands for a list of it."""


class Confinement(Frozen):
    """The subjects that a caller is confined to. It may only read the `shared` ones."""

    subjects: tuple[str, ...]
    shared: tuple[str, ...]
    default_subject: str | None
    """The only one that the caller may write, or else the only one of `subjects`. Tools use it."""


class ConfinedCalls(Group):
    @operation("confinement", ANYONE, pace="read", repeatable=True)
    def confinement(self) -> Confinement | None:
        """What `confined_to` or a delegated token confines the caller to. None if it is not confined."""
        if not self._caller.is_confined:
            return None
        with self._store.writing() as writing:
            confines, sight = confines_of(writing, self._caller), self._acting(writing)
            writing.append(ConfinementRead(by=sight.principal))
            own, shared = (sorted(confines.subjects), sorted(confines.shared)) if confines else ([], [])
            writable = [name for name in own if subject_key(writing, name) in sight.granted("write")]
        likely = writable or own
        return Confinement(
            subjects=tuple(own), shared=tuple(shared), default_subject=likely[0] if len(likely) == 1 else None
        )
