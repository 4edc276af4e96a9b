"""Files that an earlier release imported, and read otherwise, repeat without changing its store."""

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
def released(request, folder, open_memory):
    store = RELEASED / getattr(request, "param", "") / "store.zip"
    shutil.unpack_archive(store, folder)
    # On the real clock, its tombstones would expire a year after it was made.
    with zipfile.ZipFile(store) as archive:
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


@pytest.mark.parametrize("released", ["2"], indirect=True)
def test_nor_does_it_where_a_file_now_has_headings_speakers_or_a_reader_of_its_own(released):
    before = list(released.records())
    for name, options in json.loads((RELEASED / "2/options.json").read_text()).items():
        summary = import_file(released, RELEASED / "2" / name, ImportOptions(**options))
        assert (name, summary.written, summary.existing > 0, summary.erased) == (name, 0, True, 1)
    assert list(released.records()) == before


@pytest.mark.parametrize("name", OPTIONS)
def test_in_a_new_store_the_same_files_are_written_once(memory, name):
    rows = sum(COUNTS[name])
    assert [counts(memory, name) for _ in range(2)] == [(rows, 0, 0), (0, rows, 0)]


def test_a_writer_needs_no_grant_for_the_former_reading(memory, tmp_path):
    memory.grant("feed", subject="p1", actions=("write",))
    (tmp_path / "rows").write_text('{"subject": "p1 ", "text": "Walks daily"}')
    assert import_file(memory.acting_as("feed"), tmp_path / "rows").written == 1
