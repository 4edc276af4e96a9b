import shutil
import subprocess
import sys
import zipfile

import attestmem
from scripts.generate import generated
from support.shared import ROOT

LAYERS = [
    "access",
    "app",
    "audit",
    "inputs",
    "ledger",
    "models",
    "privacy",
    "projections",
    "recall",
    "records",
    "recovery",
    "retention",
]


def test_the_wheel_holds_every_source_file_migration_and_template(tmp_path):
    for name in LAYERS:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {
        f"attestmem/{path.relative_to(tmp_path).as_posix().removeprefix('app/')}"
        for path in tmp_path.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_command_line_starts_without_the_heavy_libraries(tmp_path):
    heavy = {"numpy", "sqlalchemy", "onnxruntime", "fastapi", "pydantic", "torch"}
    code = "import sys, attestmem.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    assert heavy.isdisjoint(loaded.stdout.split())


def test_every_public_name_can_be_imported():
    assert {"ALL", "Memory", "Found", "NoMatch", "Unavailable", "AttestmemError"} <= set(dir(attestmem))
    assert all(getattr(attestmem, name) for name in attestmem.__all__)


def test_no_generated_file_is_stale():
    stale = [name for name, text in generated().items() if (ROOT / name).read_text("utf-8") != text]
    assert stale == [], "run `uv run python -m scripts.generate`"
