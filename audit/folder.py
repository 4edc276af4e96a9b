"""Writing a set of files into a folder: all of them or none, and over nobody else's."""

import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.files.durable import sync


def as_path(given: object, what: str) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in str(os.fspath(given)):
        raise InvalidInput(f"{what} must be a path")
    # Unlike `Path.expanduser`, this leaves the name of an unknown user as it is, as a shell does.
    return Path(os.path.expanduser(given))  # noqa: PTH111


def begins_with(path: Path, header: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(header)) == header.encode()


def _earlier(out: Path, own: Collection[str], is_ours: Callable[[Path], bool]) -> list[Path]:
    """The files that an earlier run left in `out`."""
    if not out.is_dir():
        if os.path.lexists(out):
            raise InvalidInput(f"{out} is not a folder")
        return []
    found = sorted(out.iterdir())
    foreign = [each for each in found if each.name not in own or each.is_symlink() or not each.is_file()]
    if found and (foreign or not is_ours(out)):
        raise InvalidInput(
            f"{out} holds other files, such as {(foreign or found)[0].name}; give a new folder"
        )
    return found


@contextmanager
def staged(out: Path, own: Collection[str], is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """A folder to write in. When the block ends, its files become those of `out`.

    `out` must be new or empty, or hold only files named in `own` and satisfy `is_ours`. Those are replaced.
    """
    earlier, existed = _earlier(out, own, is_ours), out.is_dir()
    # A folder that exists may be a mount point or the working folder, so it is filled and never renamed.
    draft = (out if existed else out.parent) / f".unfinished-{secrets.token_hex(6)}"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise InvalidInput(f"{out} cannot be written: {error.strerror}") from None
    try:
        yield draft
        written = sorted(draft.iterdir())
        for path in written:
            sync(path)
        if existed:
            for path in written:
                path.replace(out / path.name)
            for path in earlier:
                if draft / path.name not in written:
                    path.unlink()
        else:
            draft.rename(out)
        sync(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
