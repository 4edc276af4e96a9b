"""The two-world test for a caller whose grant on a subject is hidden by confinement alone."""

from contextlib import contextmanager

import pytest

from attestmem import Memory
from attestmem.projections.calls import confinement
from support import probes
from support.servers.serving import served
from support.standin import StandInModels
from support.worlds import CALLER, SUBJECTS, two_worlds

OURS = [each for each in SUBJECTS if each != "dan"]


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    with two_worlds(tmp_path_factory.mktemp("worlds"), 5, StandInModels(), size=20) as pair:
        for world in pair:
            world.memory.grant(CALLER, subject="dan", actions=("read", "write"))
        yield pair


@contextmanager
def embedded(world):
    yield world.memory.acting_as(CALLER).confined_to(OURS)


@contextmanager
def delegated(world):
    issued = world.memory.acting_as(CALLER).tokens.delegate(subjects=OURS, minutes=60)
    with served(world.memory) as url, Memory.connect(url, token=issued.token) as chat:
        yield chat


def transcripts(worlds, way, *, writing):
    for world in worlds:
        with way(world) as chat:
            ask = probes.Transcript(world, lambda name, chat=chat, **given: getattr(chat, name)(**given))
            ask("confinement")
            probes.recalls(ask, 5, 4)
            if writing:
                probes.lookups(ask, 5, 4)
                probes.writes(ask, way.__name__, 4)
        yield ask.lines()


@pytest.mark.parametrize("way", [embedded, delegated])
def test_a_confined_caller_cannot_tell_the_worlds_apart(worlds, way):
    bare, crowded = transcripts(worlds, way, writing=True)
    assert bare == crowded
    assert '"found"' in "".join(bare)


def test_it_could_without_the_confinement(worlds, monkeypatch):
    monkeypatch.setattr(confinement, "current", lambda _: None)
    bare, crowded = transcripts(worlds, embedded, writing=False)
    assert bare != crowded
