"""A report's zip file, as the console gives it."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from attestmem.audit.report.bundle import REPORT_FILES
from attestmem.audit.wording import shown
from attestmem.ledger.errors import IntegrityError, InvalidInput


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """No path in the archive is followed, and no file passes unchecked, whichever folder it is in."""
    members = [each for each in archive.infolist() if not each.is_dir()]
    paths = [PurePosixPath(each.filename) for each in members]
    if len({each.parent for each in paths}) > 1 or len(set(paths)) < len(paths):
        raise IntegrityError("the zip file holds more than the files of one report")
    if stranger := next((each.name for each in paths if each.name not in REPORT_FILES), None):
        raise IntegrityError(f"{shown(stranger)} is not part of this report")
    if sum(each.file_size for each in members) > shutil.disk_usage(folder).free // 2:
        raise InvalidInput(
            "the zip file unpacks to more than there is room for. Unpack it, and give the folder"
        )
    for member, path in zip(members, paths, strict=True):
        with archive.open(member) as packed, (folder / path.name).open("xb") as file:
            shutil.copyfileobj(packed, file)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder with the files of a zip, for the length of the block. Any other path is given as it is."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                _unpack(archive, Path(folder))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            raise IntegrityError(f"{path} is a damaged or locked zip file") from None
        yield Path(folder)
