import shutil

import pytest

from attestmem import ALL, restore
from support.standin import StandInModels


class Disaster:
    """A store with an agent for care and one for marketing, which can be backed up, lost and restored."""

    def __init__(self, open_memory, folder, clock, server):
        self._open, self._folder, self._clock, self._server = open_memory, folder, clock, server
        self.memory, self._backups = open_memory(clock=clock), 0

    def back_up(self):
        self._backups += 1
        self._backup = self._folder.with_name(f"backup{self._backups}")
        self.memory.maintenance.backup(self._backup)
        return self._backup

    def strike(self, backup=None, models=None):
        """All of the folder is lost but the anchor and the master key."""
        self.memory.close()
        for name in ("keys/slots", "keys/directory", "index"):
            shutil.rmtree(self._folder / name, ignore_errors=True)
        for name in ("keys/root.key", "ledger.db"):
            (self._folder / name).unlink(missing_ok=True)
        options = {"clock": self._clock, "models": models or StandInModels()}
        self.done = restore(self._folder, backup or self._backup, replace=True, **options, **self._server)
        self.memory = self._open(**options)
        assert self.memory.verify().ok
        return self.memory

    def seen_by(self, principal):
        reader = self.memory if principal == "owner" else self.memory.acting_as(principal)
        return sorted(record.text for record in reader.records())


@pytest.fixture
def disaster(open_memory, folder, clock, store_settings):
    made = Disaster(open_memory, folder, clock, store_settings)
    made.memory.grant("nurse", subject=ALL, actions=["read", "write"], purpose="Care")
    made.memory.grant("mailer", subject=ALL, purpose="Marketing")
    return made
