"""Looking through every byte of a store, as an outsider would. It shares no code with the product's scan."""

import base64
import mmap
import os
import struct
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import text

from support.standin import StandInModels

_SLOT, _WRAPPED = 64, 60


def _data(path):
    """The stretches of a file that are not holes."""
    with path.open("rb") as file:
        size, at = os.fstat(file.fileno()).st_size, 0
        while at < size:
            try:
                start = os.lseek(file.fileno(), at, os.SEEK_DATA)
            except OSError:
                return
            at = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            start = max(0, start - mmap.PAGESIZE)
            yield os.pread(file.fileno(), at - start + mmap.PAGESIZE, start)


def found(folder, needles):
    """The needles that some file or file name under the folder holds."""
    missing = set(needles)
    for path in folder.rglob("*"):
        blocks = [os.fsencode(path.relative_to(folder))]
        if path.is_file() and not path.name.endswith("-shm"):
            blocks += _data(path)
        for block in blocks:
            missing -= {needle for needle in missing if needle in block}
    return set(needles) - missing


def spellings(*texts):
    for each in texts:
        yield from (each.encode(encoding) for encoding in ("utf-8", "utf-16-le", "unicode_escape"))
        yield each.encode().hex().encode()
        yield base64.b64encode(each.encode())[:-4]


def vector(said):
    """The start of a text's vector, as little-endian float32."""
    return struct.pack("<8f", *StandInModels().embed([said])[0][:8])


def slots(folder):
    """Every key as it lies on disk, by slot."""
    held = {}
    for path in (folder / "keys" / "slots").glob("[0-9]*"):
        data = path.read_bytes()
        for at in range(0, len(data), _SLOT):
            if any(data[at : at + _SLOT]):
                held[int(path.name) * 4096 + at // _SLOT] = data[at : at + _WRAPPED]
    return held


@dataclass
class Traces:
    words: set
    keys: set
    vectors: set

    def all(self):
        return self.words | self.keys | self.vectors


def traces(memory, folder, subject, texts):
    """What an erasure of the subject must remove. Take it while the records exist."""
    with memory._store.reading() as reading:
        sealed = reading.connection.execute(
            text("SELECT position, name, slot, sealed FROM bodies WHERE name IN ('name', 'content')")
        ).all()
        on_disk, keys = slots(folder), set()
        for position, name, slot, data in sealed:
            if (key := reading.vault.key(slot)) and (
                plain := _opened(key, bytes(data), reading.ledger.part_context(position, name))
            ):
                theirs = plain == subject if name == "name" else any(each in plain for each in texts)
                keys |= {on_disk[slot], key} if theirs else set()
    return Traces(set(spellings(subject, *texts)), keys, set(map(vector, texts)))


def _opened(key, sealed, context):
    try:
        return AESGCM(key).decrypt(sealed[:12], sealed[12:], context).decode()
    except InvalidTag:
        return None


def readable(memory):
    """All that the keys in the vault can still open in the ledger, as one text."""
    with memory._store.reading() as reading:
        rows = reading.connection.execute(text("SELECT position, name FROM bodies WHERE name <> 'facts'"))
        parts = [reading.ledger.parts(reading.connection, name, [position]) for position, name in rows.all()]
        facts = [each.facts for each in reading.ledger.opened_events(reading.connection)]
    return b"\n".join([*facts, *(data for part in parts for data in part.values())]).decode(errors="replace")
