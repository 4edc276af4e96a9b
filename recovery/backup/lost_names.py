"""Bringing back the names that are newer than a backup.

Each comes back with its own handle and key, so every backup of a store knows it by the same handle, and an
erasure still reaches the journal's sealed copy. A name whose key was destroyed never comes back.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select

from attestmem.ledger.events import Event
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import KeysRetired, LogRestored, NameKind, NameRegistered
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import Part
from attestmem.projections.session import Writing
from attestmem.projections.tables import names

_QUOTED_ID = re.compile('(?<=")[0-9a-f]{32}(?=")')


class Repeat(NamedTuple):
    event: Event
    parts: dict[str, Part]
    via: Via | None = None


def keys(
    vaults: Sequence[Vault], lines: Sequence[Journaled], pending: Sequence[Journaled]
) -> dict[int, bytes]:
    """The keys of the pending names as they lie on disk, by slot, from whichever vault has them."""
    events = (each.entry.event for each in lines)
    destroyed = {
        slot for each in events if isinstance(each, KeysDestroyed | KeysRetired) for slot in each.slots
    }
    slots = {each.entry.event.slot for each in pending if isinstance(each.entry.event, NameRegistered)}
    return {slot: vault.wrapped(slot) for slot in slots - destroyed for vault in vaults if vault.key(slot)}


class LostNames:
    """It reads the restored log as it is before anything is repeated, with `keys` put into its vault."""

    def __init__(self, writing: Writing, pending: Sequence[Journaled]) -> None:
        self._writing = writing
        events = [(each.entry.event, each) for each in pending]
        known = writing.connection.execute(select(names.names))
        self._slots: dict[str, int] = {row.handle: row.slot for row in known}
        self._waiting = {
            event.handle: each
            for event, each in events
            if isinstance(event, NameRegistered) and event.handle not in self._slots
        }
        self._brought: dict[tuple[NameKind, str], str] = {}
        self._moved: dict[int, int] = {}
        self.aliases = {
            old: new
            for event, _ in events
            if isinstance(event, LogRestored)
            for old, new in event.aliases.items()
            if old not in self._slots and new in self._slots
        }
        """Where the log has a name under another handle, as when it was dropped and then used again."""
        self.erased: set[str] = set()
        """The handles whose erasure has begun by this point of the journal."""
        self.stand_ins: set[str] = set()

    def __contains__(self, handle: object) -> bool:
        return handle in self._slots

    def bring_back(self, event: Event) -> Iterator[Repeat]:
        """The names whose handles the event holds, if the log lacks them."""
        for handle in _QUOTED_ID.findall(event.model_dump_json()):
            line = self._waiting.pop(handle, None)
            if line is None or (part := line.parts(self._writing.ledger).get("name")) is None:
                continue
            kind, name = line.entry.event.kind, part.data.decode()
            namesake = self._brought.get((kind, name)) or names.handle(self._writing, kind, name)
            if namesake in self and namesake not in self.erased:
                self.aliases[handle], self._moved[part.slot] = namesake, self._slots[namesake]
            else:
                self._slots[handle], self._brought[kind, name] = part.slot, handle
                yield Repeat(line.entry.event, {"name": part})

    def renamed(self, event: Event, parts: dict[str, Part]) -> Repeat:
        if self.aliases:
            facts = _QUOTED_ID.sub(lambda id: self.aliases.get(id[0], id[0]), event.model_dump_json())
            event = event.model_validate_json(facts)
        moved = {name: Part(self._moved.get(part.slot, part.slot), part.data) for name, part in parts.items()}
        return Repeat(event, moved)

    def stand_in(self, kind: NameKind, handle: str) -> Repeat:
        """For a name that cannot be read. A hold under it still reaches the subjects that it is linked to."""
        self._slots[handle] = slot = self._writing.vault.create_key()
        self.stand_ins.add(handle)
        name = Part(slot, f"unknown-{handle}".encode())
        return Repeat(NameRegistered(kind=kind, handle=handle, slot=slot), {"name": name})

    def unused(self, slots: Sequence[int]) -> set[int]:
        """Those of these slots that no name has. No erasure would reach their keys."""
        return set(slots).difference(self._slots.values())
