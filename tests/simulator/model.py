"""What a store should hold, as plain values. It shares no code with the product."""

from dataclasses import dataclass, replace
from typing import NamedTuple

CHAT_DAYS, TOMBSTONE_DAYS = 10, 20
POLICY = {
    "scopes": {"chat": {"max_age": f"{CHAT_DAYS} days"}},
    "tombstones": {"max_age": f"{TOMBSTONE_DAYS} days"},
}


class Note(NamedTuple):
    subject: str
    scope: str
    ref: str
    text: str
    day: int


class View(NamedTuple):
    """What the owner reads, what the agent reads, and whether there is a hold."""

    owner: frozenset
    agent: frozenset
    held: bool


@dataclass(frozen=True)
class Model:
    notes: frozenset = frozenset()
    granted: frozenset = frozenset()
    revoked: frozenset = frozenset()
    held: bool = False
    erased: tuple = ()
    """Each note that was erased, with the day."""
    erased_subjects: frozenset = frozenset()

    def live(self, day):
        return sorted(each for each in self.notes if each.scope != "chat" or day < each.day + CHAT_DAYS)

    def view(self, day):
        seen = frozenset((each.subject, each.ref, each.text) for each in self.live(day))
        return View(seen, frozenset(each for each in seen if each[0] in self.granted), self.held)

    def with_note(self, note):
        return replace(self, notes=frozenset({note, *(each for each in self.notes if each.ref != note.ref)}))

    def without(self, notes, day, subject=None):
        return replace(
            self,
            notes=self.notes.difference(notes),
            granted=self.granted - {subject},
            erased=(*self.erased, *((each, day) for each in notes)),
            erased_subjects=self.erased_subjects | {subject} - {None},
        )

    def restored(self, backup):
        """The backup, less all that was taken away since, and with the corrections."""
        refs = {note.ref for note, _ in self.erased}
        latest = {each.ref: each for each in self.notes}
        kept = (
            latest.get(each.ref, each)
            for each in backup.notes
            if each.ref not in refs and each.subject not in self.erased_subjects
        )
        return replace(
            self, notes=frozenset(kept), granted=backup.granted - self.revoked - self.erased_subjects
        )
