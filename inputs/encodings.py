"""Telling a file's encoding. Unicode and Windows-1252 are recognised; any other must be named."""

import math

from charset_normalizer import CharsetMatch, from_bytes

ASSUMED = "cp1252"

# Nearly any bytes decode as these, but a file in one of them has a zero by the end of its first line.
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]


def is_wide(sample: bytes) -> bool:
    """A stray zero in UTF-8 is told apart by the line ends, most of which then have no zero beside them."""
    if b"\0" not in sample[: len(sample.partition(b"\n")[0]) + 2]:
        return False
    wide_ends = sample.count(b"\n\0") + sample.count(b"\0\n")
    return 2 * wide_ends >= sample.count(b"\n") or not _is_utf8(sample)


def _is_utf8(sample: bytes) -> bool:
    return sample.decode(errors="replace").encode() == sample


def recognised(sample: bytes) -> CharsetMatch | None:
    """None if the bytes are binary or damaged, or as Windows-1252 give too many unlikely characters."""
    # Given the choice, the library reads some valid UTF-8 with symbols in it as Windows-1252.
    tried = _WIDE if is_wide(sample) else ["utf_8"] if _is_utf8(sample) else ["utf_16", "utf_32", ASSUMED]
    most = 0.5 if ASSUMED in tried else math.inf
    return from_bytes(sample, 1, 4096, threshold=most, cp_isolation=tried, preemptive_behaviour=False).best()
