"""The ways in which one file gets damaged."""

import os
import re
import shutil

from attestmem.ledger.files import sparse

KINDS = ("deleted", "emptied", "cut short", "flipped", "older")


def files_of(store):
    """In an order that does not depend on the random names in an index."""
    found = (path for path in store.rglob("*") if path.is_file() and path.stat().st_size)
    return sorted(found, key=lambda path: re.sub("[0-9a-f-]{36}", "", str(path)))


def damage(path, kind, chance, older=None):
    """`older` is an earlier copy of the file."""
    if kind == "deleted":
        path.unlink()
    elif kind == "emptied":
        os.truncate(path, 0)
    elif kind == "cut short":
        os.truncate(path, int(chance.random() * path.stat().st_size))
    elif kind == "older":
        shutil.copyfile(older, path)
    else:
        # Most of a ledger or an index is zeros that nothing reads.
        start, data = next(sparse.blocks(path), (0, b"\0"))
        at = int(chance.random() * len(data))
        at = next((each for each in (*range(at, min(len(data), at + 4096)), 0) if data[each]), at)
        with path.open("r+b") as file:
            file.seek(start + at)
            file.write(bytes([data[at] ^ 1 << chance.randrange(8)]))
