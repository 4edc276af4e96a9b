"""A folder or a zip archive is one import: checked whole, then written."""

import shutil

import pytest

from attestmem import InvalidInput
from attestmem.importing import ImportOptions, import_file, importer

FILES = {
    "a/terms.html": "<h1>Dental</h1><p>We pay 300.<img src='x.png'>",
    "b/terms.html": "<h1>Dental</h1><p>We pay 450.",
    "b/copy.html": "<h1>Dental</h1><p>We pay 450.",
    "cut.pdf": "%PDF-1.7",
    "photo.jpg": "x",
    "rows.csv": "text,ref\nRang back,1\n",
    ".git/notes.txt": "Hidden",
}


@pytest.fixture
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    return tmp_path / "in"


@pytest.mark.parametrize("is_zipped", [False, True])
def test_each_file_is_imported_or_counted_with_progress(memory, files, is_zipped):
    path, steps = shutil.make_archive(files, "zip", files) if is_zipped else files, []
    summary = import_file(memory, path, ImportOptions(subject="s"), lambda *step: steps.append(step))
    assert [(each.source, each.text) for each in memory.records()] == [
        ("a/terms.html", "We pay 300."),
        ("b/copy.html", "We pay 450."),
        (None, "Rang back"),
    ]
    assert summary.left_out == {
        "files of a format that is not read": 1,
        "images and embedded objects": 1,
        "copies of other files": 1,
        "files that cannot be read": 1,
    }
    assert summary.warnings[0].startswith("cut.pdf: The file is not a PDF")
    assert (("files", 5, 5) in steps, steps[-1]) == (True, ("writing", 3, 3))
    assert import_file(memory, path, ImportOptions(subject="s")).existing == 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("text,occurred_at\na,never\n", "Row 2: occurred_at"),
        ("text,ref\nOther,1\n", "Row 2.*an earlier file"),
    ],
)
def test_a_fault_in_the_last_file_names_it_and_nothing_is_written(memory, files, rows, cause):
    (files / "z.csv").write_text(rows)
    with pytest.raises(InvalidInput, match=f"z.csv: {cause}"):
        import_file(memory, files, ImportOptions(subject="s"))
    assert list(memory.records()) == []


def test_no_link_is_followed_and_a_folder_with_nothing_to_read_is_refused(memory, files, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/rows.csv").symlink_to(files / "rows.csv")
    (tmp_path / "links/more").symlink_to(files)
    with pytest.raises(InvalidInput, match=r"no file in it that can be imported\. Left out links: 2"):
        import_file(memory, tmp_path / "links", ImportOptions(subject="s"))


def test_files_that_together_hold_too_much_are_refused(memory, files, monkeypatch):
    monkeypatch.setattr(importer, "MAX_HELD_BYTES", 1_000)
    with pytest.raises(InvalidInput, match="Import them in parts"):
        import_file(memory, files, ImportOptions(subject="s"))
