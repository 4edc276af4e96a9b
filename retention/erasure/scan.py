"""Looking for byte strings in files, at any alignment, in one pass however many there are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from attestmem.ledger.files import sparse

PROBE_SIZE = 32

_WORD = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Findings:
    found: set[bytes] = field(default_factory=set)
    files: int = 0
    size: int = 0


def _buckets(words: NDArray[np.uint64], bits: int) -> NDArray[np.int64]:
    return ((words * _MIXER) >> np.uint64(64 - bits)).view(np.int64)


def _shifts(probes: Collection[bytes], bits: int) -> NDArray[np.uint8]:
    """By the hash of a word, a bit for each offset at which some probe has that word."""
    table = np.zeros(1 << bits, np.uint8)
    rows = np.frombuffer(b"".join(probes), np.uint8).reshape(-1, PROBE_SIZE)
    for shift in range(_WORD):
        table[_buckets(rows[:, shift : shift + _WORD].copy().view("<u8").ravel(), bits)] |= 1 << shift
    return table


def scan(sources: Iterable[Path | bytes], probes: Collection[bytes]) -> Findings:
    """Wherever a probe lies it covers a whole aligned word, so aligned words are all that is looked up."""
    findings, wanted, bits = Findings(), set(probes), max(16, len(probes).bit_length() + 9)
    table = _shifts(wanted, bits)
    # Zeros fill most files, and are passed over unless a probe starts with as many.
    seeks_zeros = any(bytes(_WORD) in probe[: 2 * _WORD] for probe in wanted)
    for source in sources:
        findings.files += 1
        blocks = [(0, source)] if isinstance(source, bytes) else sparse.blocks(source, overlap=PROBE_SIZE)
        for _, block in blocks:
            findings.size += len(block)
            words = np.frombuffer(block, "<u8", len(block) // _WORD)
            places = np.arange(len(words)) if seeks_zeros else np.flatnonzero(words)
            shifts = table[_buckets(words[places], bits)]
            hits = np.flatnonzero(shifts)
            which, shift = np.nonzero(np.unpackbits(shifts[hits, None], axis=1, bitorder="little"))
            starts = (places[hits[which]] * _WORD - shift).tolist()
            findings.found |= wanted.intersection([block[start : start + PROBE_SIZE] for start in starts])
    return findings
