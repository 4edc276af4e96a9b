"""Looking for byte strings in files, at any alignment, in one pass however many there are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from attestmem.ledger.files import sparse

PROBE_SIZE = 32

_WORD = 8
_TABLE_BITS = 20
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Findings:
    found: set[bytes] = field(default_factory=set)
    files: int = 0
    size: int = 0


def _buckets(data: bytes) -> "np.typing.NDArray[np.uint64]":
    words = np.frombuffer(data, "<u8", len(data) // _WORD)
    return np.asarray((words * _MIXER) >> np.uint64(64 - _TABLE_BITS))


def scan(sources: Iterable[Path | bytes], probes: Collection[bytes]) -> Findings:
    """Wherever a probe lies it covers a whole aligned word, so aligned words are all that is looked up."""
    by_word: dict[bytes, list[tuple[bytes, int]]] = {}
    for probe in probes:
        for shift in range(_WORD):
            by_word.setdefault(probe[shift : shift + _WORD], []).append((probe, shift))
    table = np.zeros(1 << _TABLE_BITS, bool)
    table[_buckets(b"".join(by_word))] = True
    findings, zero = Findings(), bytes(_WORD)
    for source in sources:
        findings.files += 1
        for _, block in (
            [(0, source)] if isinstance(source, bytes) else sparse.blocks(source, overlap=PROBE_SIZE)
        ):
            findings.size += len(block)
            hits = table[_buckets(block)]
            if zero not in by_word:
                hits &= np.frombuffer(block, "<u8", len(hits)) != 0
            for at in (np.flatnonzero(hits) * _WORD).tolist():
                for probe, shift in by_word.get(block[at : at + _WORD], ()):
                    if at >= shift and block.startswith(probe, at - shift):
                        findings.found.add(probe)
    return findings
