import shutil
import zipfile

import pytest

from attestmem import IntegrityError
from attestmem.audit.verify.offline import verify_offline


def test_a_zipped_report_is_checked_as_its_folder_is(memory, tmp_path):
    key = memory.audit.report(tmp_path / "report").verifier_key
    packed = shutil.make_archive(tmp_path / "whole", "zip", tmp_path, "report")
    assert verify_offline(packed, key=key, since=packed).kind == "bundle"
    for extra, cause in (("report/notes.txt", "not part of"), ("../index.html", "more than the files")):
        with zipfile.ZipFile(copy := shutil.copy(packed, tmp_path / "more.zip"), "a") as archive:
            archive.writestr(extra, "text")
        with pytest.raises(IntegrityError, match=cause):
            verify_offline(copy, key=key)
    (tmp_path / "report" / "index.html").write_text("All is well")
    with pytest.raises(IntegrityError, match=r"index\.html"):
        verify_offline(shutil.make_archive(tmp_path / "changed", "zip", tmp_path / "report"), key=key)
    (cut := tmp_path / "cut.zip").write_bytes(b"\0" * 400 + (tmp_path / "whole.zip").read_bytes()[400:])
    with pytest.raises(IntegrityError, match="damaged"):
        verify_offline(cut, key=key)
