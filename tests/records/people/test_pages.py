"""The lookup table's files save time, change no answer, and outlive no erasure."""

import random
import shutil

import pytest

from attestmem import Memory
from attestmem.records.people import lookup, pages
from support.standin import StandInModels

NAMES = [
    f"{first} {last}"
    for first in ("Ilse", "Omar", "Zoë", "Bartholomew")
    for last in ("Vanterpool", "Haddad", "Müller", "Nguyen", "Kowalczyk")
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for module in (pages, lookup):
        monkeypatch.setattr(module, "PAGE", 6)
    with opened(tmp_path / "store") as memory:
        for number, name in enumerate(NAMES):
            memory.people.register(f"C-{number}", names=[name], identifiers=[f"c{number}@example.org"])
    return tmp_path / "store"


def opened(folder):
    return Memory.open(folder, models=StandInModels())


def files(folder):
    return sorted((folder / "keys" / "people").iterdir(), key=lambda path: int(path.name))


def answers(folder):
    texts = [*NAMES, "Mueller", "Kowalczik", "Vanterp", "C7@example.org", "c-3"]
    with opened(folder) as memory:
        return {text: [(each.subject, each.why) for each in memory.people.find(text)] for text in texts}


def remade(folder, monkeypatch):
    """How many subjects and registrations a new process reads from the log."""
    read, made = [], pages.made
    with monkeypatch.context() as patch, opened(folder) as memory:
        patch.setattr(pages, "made", lambda reading, logged: read.extend(logged) or made(reading, logged))
        memory.people.find("Haddad")
    return len(read)


def test_a_new_process_reads_only_the_end_of_the_log(folder, monkeypatch):
    assert len(files(folder)) == 6
    assert remade(folder, monkeypatch) == 4


def test_the_files_give_what_the_log_gives(folder, monkeypatch):
    found = answers(folder)
    assert [found[name][0] for name in NAMES] == [(f"C-{number}", "name") for number in range(len(NAMES))]
    assert {subject for subject, _ in found["Kowalczik"]} == {"C-4", "C-9", "C-14", "C-19"}
    shutil.rmtree(folder / "keys" / "people")
    monkeypatch.setattr(pages, "PAGE", 1_000)
    assert answers(folder) == found


@pytest.mark.parametrize("seed", range(8))
def test_damage_to_a_file_changes_no_answer(folder, seed):
    chance, found = random.Random(seed), answers(folder)
    file, other = chance.sample(files(folder), 2)
    data = bytearray(file.read_bytes())
    data[chance.randrange(64 if seed % 2 else len(data))] ^= 1 << chance.randrange(8)
    file.write_bytes({0: data[:40], 1: other.read_bytes()}.get(seed, data))
    assert answers(folder) == found


def test_a_page_cannot_be_opened_once_one_of_its_people_is_erased(folder, monkeypatch):
    before = {file: file.read_bytes() for file in files(folder)}
    with opened(folder) as memory:
        memory.erase(subject="C-4")
    assert remade(folder, monkeypatch) == 4
    (changed,) = (file for file, data in before.items() if file.read_bytes() != data)
    changed.write_bytes(before[changed])
    assert remade(folder, monkeypatch) > 4
    with opened(folder) as memory, memory._store.reading() as reading:
        assert not lookup.candidates(reading, ["code:c4exampleorg"])
        assert lookup.candidates(reading, ["code:c5exampleorg"])


def test_a_running_process_finds_later_names(folder):
    with opened(folder) as memory:
        assert not memory.people.find("Ines Quintero")
        for number in range(9):
            memory.people.register(f"D-{number}", names=["Ines Quintero"])
            assert len(memory.people.find("Ines Quintero")) == number + 1
