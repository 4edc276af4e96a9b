"""Files that the first release imported, and read otherwise, repeat without changing its store."""

import json
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from attestmem import Memory
from attestmem.importing import ImportOptions, import_file
from support.servers.serving import served

RELEASED = Path(__file__).with_name("released")
OPTIONS = json.loads((RELEASED / "options.json").read_text())
# Written, existing and erased. The first line of the prose was taken for a header, and never imported.
COUNTS = {
    "plain.csv": (0, 2, 1),
    "nulls.csv": (0, 3, 2),
    "padded.jsonl": (0, 2, 2),
    "hours.csv": (0, 1, 1),
    "table.md": (0, 1, 1),
    "prose.txt": (1, 1, 1),
    "mem0.json": (0, 1, 1),
}


@pytest.fixture
def released(folder, open_memory):
    shutil.unpack_archive(RELEASED / "store.zip", folder)
    # On the real clock, its tombstones would expire a year after it was made.
    with zipfile.ZipFile(RELEASED / "store.zip") as archive:
        made = datetime(*archive.getinfo("ledger.db").date_time, tzinfo=UTC)
    return open_memory(clock=lambda: made + timedelta(days=1))


def counts(memory, name):
    summary = import_file(memory, RELEASED / name, ImportOptions(**OPTIONS[name]))
    return summary.written, summary.existing, summary.erased


def test_a_repeat_adds_no_duplicate_and_brings_no_erased_row_back(released):
    before = list(released.records())
    with served(released) as url, Memory.connect(url, token=released.tokens.create("owner").token) as remote:
        assert {name: counts(remote, name) for name in OPTIONS} == COUNTS
    assert [each.text for each in released.records() if each not in before] == [
        "May be reached by phone, text, email"
    ]


@pytest.mark.parametrize("name", OPTIONS)
def test_in_a_new_store_the_same_files_are_written_once(memory, name):
    rows = sum(COUNTS[name])
    assert [counts(memory, name) for _ in range(2)] == [(rows, 0, 0), (0, rows, 0)]


def test_a_writer_needs_no_grant_for_the_former_reading(memory, tmp_path):
    memory.grant("feed", subject="p1", actions=("write",))
    (tmp_path / "rows").write_text('{"subject": "p1 ", "text": "Walks daily"}')
    assert import_file(memory.acting_as("feed"), tmp_path / "rows").written == 1
