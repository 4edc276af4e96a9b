import os
import shutil
import subprocess
from pathlib import Path

import pytest

from attestmem import IntegrityError
from attestmem.audit.verify.offline import verify_offline

GOPATH = Path("/usr/share/gocode")


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    if not shutil.which("go") or not (GOPATH / "src/golang.org/x/mod/sumdb").is_dir():
        pytest.skip("needs Debian's golang-go and golang-golang-x-mod-dev")
    base = tmp_path_factory.mktemp("go")
    settings = {
        "GO111MODULE": "off",
        "GOPATH": str(GOPATH),
        "GOCACHE": str(base / "cache"),
        "CGO_ENABLED": "0",
    }
    source = Path(__file__).with_name("check_proof.go")
    subprocess.run(["go", "build", "-o", base / "check", source], env={**os.environ, **settings}, check=True)

    def run(folder, *names):
        return subprocess.run(
            [base / "check", "key.vkey", *names], cwd=folder, capture_output=True, text=True
        )

    return run


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_go_accepts_a_checkpoint_until_it_is_changed(go, bundle):
    size = len((bundle / "log.jsonl").read_bytes().splitlines())
    assert go(bundle, "checkpoint.txt").stdout == f"size {size}\n"
    replace(bundle / "checkpoint.txt", f"\n{size}\n", f"\n{size - 1}\n")
    assert "invalid signature" in go(bundle, "checkpoint.txt").stderr


def test_go_accepts_proofs_from_all_over_the_tree(go, clinic, tmp_path):
    for position in (0, 1, 15, 16, 127, 128, clinic.memory.verify().events - 1):
        clinic.auditor.audit.write_proof(position, tmp_path)
        assert go(tmp_path, "proof.tlog-proof", "leaf").stdout == f"index {position}\n"


@pytest.mark.parametrize(
    ("name", "old", "new"), [("leaf", "2026-03", "2026-02"), ("proof.tlog-proof", "index 40", "index 41")]
)
def test_both_verifiers_refuse_a_tampered_proof(go, clinic, tmp_path, name, old, new):
    clinic.auditor.audit.write_proof(40, tmp_path)
    assert "position 40" in verify_offline(tmp_path, key=clinic.key).checked[1]
    replace(tmp_path / name, old, new)
    refused = go(tmp_path, "proof.tlog-proof", "leaf")
    assert (refused.returncode, refused.stderr) == (1, "invalid transparency proof\n")
    with pytest.raises(IntegrityError, match="does not place"):
        verify_offline(tmp_path, key=clinic.key)
