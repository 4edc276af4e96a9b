"""Carrying across a restore the open notices that were issued after the backup.

The journal has each one, sealed. Its key is in the store's own vault. Where that vault is lost, the
identifiers are read again from the backup, before the restore destroys the keys of what was erased since.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from attestmem.ledger.events.log import NameRegistered
from attestmem.ledger.events.notices import NoticeClosed, NoticeIssued
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import Entry, Ledger
from attestmem.ledger.sealing import unseal
from attestmem.ledger.storage.schema import bodies
from attestmem.projections.content import Sealed
from attestmem.projections.session import Writing
from attestmem.projections.tables.notices import consumers, notices
from attestmem.retention.notices.issue import Identifiers


@dataclass(frozen=True, slots=True)
class Saved:
    event: NoticeIssued
    identifiers: Identifiers | None
    key: tuple[int, bytes] | None = None
    """Its slot and its key as it lay on disk. The journal's copy needs that key at any later restore."""


def _from_journal(ledger: Ledger, vaults: Sequence[Vault], journaled: Journaled) -> Saved | None:
    entry = journaled.entry
    slot, context = entry.slots["identifiers"], ledger.part_context(entry.position, "identifiers")
    for vault in vaults:
        if (key := vault.key(slot)) and (data := unseal(key, journaled.sealed["identifiers"], context)):
            return Saved(entry.event, Identifiers.model_validate_json(data), (slot, vault.wrapped(slot)))
    return None


def _part(ledger: Ledger, connection: Connection, entry: Entry[Any] | None, name: str) -> bytes | None:
    """Unlike `Ledger.parts`, it takes a missing key for an erasure that this log has yet to hear of."""
    if entry is None or (key := ledger.vault.key(entry.slots[name])) is None:
        return None
    sealed = connection.scalar(select(bodies.c.sealed).filter_by(position=entry.position, name=name))
    return unseal(key, sealed, ledger.part_context(entry.position, name)) if sealed else None


def _from_backup(ledger: Ledger, connection: Connection, lost: Sequence[NoticeIssued]) -> list[Saved]:
    wanted = {id for event in lost for id in (event.subject, *event.records)}
    kinds: list[type[NameRegistered | MemoryWritten]] = [NameRegistered, MemoryWritten]
    logged = {
        id: entry
        for entry in (ledger.entries(connection, types=kinds) if lost else ())
        if (id := entry.event.record if isinstance(entry.event, MemoryWritten) else entry.event.handle)
        in wanted
    }
    saved = []
    for event in lost:
        name = _part(ledger, connection, logged.get(event.subject), "name")
        contents = (_part(ledger, connection, logged.get(id), "content") for id in event.records)
        refs = tuple(ref for data in contents if data and (ref := Sealed.model_validate_json(data).ref))
        saved.append(Saved(event, Identifiers(subject=name.decode(), refs=refs) if name else None))
    return saved


def take(
    ledger: Ledger, connection: Connection, own: Vault | None, pending: Sequence[Journaled]
) -> list[Saved]:
    """The notices of the lost history that are still open, oldest first."""
    closed = {each.entry.event.notice for each in pending if isinstance(each.entry.event, NoticeClosed)}
    issued = {
        each.entry.event.notice: each
        for each in pending
        if isinstance(each.entry.event, NoticeIssued) and each.entry.event.notice not in closed
    }
    vaults = [ledger.vault, *([own] if own else [])]
    found = {id: saved for id, each in issued.items() if (saved := _from_journal(ledger, vaults, each))}
    lost = [each.entry.event for id, each in issued.items() if id not in found]
    found.update((saved.event.notice, saved) for saved in _from_backup(ledger, connection, lost))
    return [found[id] for id in issued]


def put_back(writing: Writing, saved: Sequence[Saved]) -> None:
    """Each keeps its id. One whose identifiers are lost is logged as lapsed, so that an officer sees it."""
    registered = set(writing.connection.scalars(select(consumers.c.consumer)))
    for each in saved:
        event = each.event
        if event.consumer not in registered or writing.connection.scalar(
            select(notices.c.id).filter_by(id=event.notice)
        ):
            continue
        if each.identifiers is None:
            writing.append(event)
            writing.append(NoticeClosed(notice=event.notice, confirmed=False))
            continue
        if each.key:
            writing.vault.put_back(*each.key)
        slot = each.key[0] if each.key else writing.vault.create_key()
        writing.append(event, identifiers=each.identifiers.sealed(slot))
