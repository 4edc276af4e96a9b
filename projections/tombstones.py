"""Keyed marks of the addresses that were erased. They expire, and say nothing of content.

They let an auditor learn that a question was about something erased, and stop a late retry from bringing
a record back. They live in the anchor, so no backup keeps them and no restore loses them.
"""

import re
from collections.abc import Iterable, Iterator

from attestmem.ledger.clock import SECOND
from attestmem.projections import settings
from attestmem.projections.content import Sealed
from attestmem.projections.index.terms import fold, is_unspaced
from attestmem.projections.session import Reading, Writing

Address = tuple[str, ...]

_MOST_WORDS = 5
_MOST_UNSPACED = 12


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def spoken(name: str) -> str:
    """A name as a query may spell it: without case, spaces or punctuation."""
    return "".join(_words(name))


def phrases(query: str) -> set[str]:
    """Every short run of the query's words, in the form of `spoken`."""
    pieces = [piece for word in _words(query) for piece in _pieces(word)]
    found: set[str] = set()
    for start in range(len(pieces)):
        reach = _MOST_UNSPACED if is_unspaced(pieces[start]) else _MOST_WORDS
        found.update("".join(pieces[start:end]) for end in range(start + 1, start + reach + 1))
    return found


def _pieces(word: str) -> list[str]:
    """A word in an unspaced script may be several, so each of its characters stands alone."""
    pieces: list[str] = []
    for character in word:
        if pieces and not is_unspaced(character) and not is_unspaced(pieces[-1]):
            pieces[-1] += character
        else:
            pieces.append(character)
    return pieces


def of_subject(subject: str) -> list[Address]:
    return [("subject", subject), *([("spoken subject", spoken(subject))] if spoken(subject) else [])]


def of_repeats(record: Sealed) -> Iterator[Address]:
    """The addresses by which a repeat of this write is known."""
    if record.ref is not None:
        yield ("ref", record.subject, record.scope, record.ref)
    if record.retry:
        yield ("retry", record.subject, record.scope, *record.retry)


def of_record(record_id: str, record: Sealed) -> Iterator[Address]:
    yield from of_repeats(record)
    yield ("record", record_id)
    yield ("some of", record.subject)
    yield ("some of spoken", spoken(record.subject))
    if record.key is not None and spoken(record.key):
        yield ("key", record.subject, spoken(record.key))


def leave(writing: Writing, addresses: Iterable[Address]) -> None:
    tags = [writing.vault.tag("tombstone", *address) for address in set(addresses)]
    writing.ledger.anchor.tombstones.add_all(tags, writing.transaction.time)


def stands(reading: Reading, addresses: Iterable[Address], *, at: int | None = None) -> bool:
    """Whether one of the addresses has a tombstone that has not expired, now or at the time `at`."""
    times = reading.ledger.anchor.tombstones.find_any(
        reading.vault.tag("tombstone", *each) for each in addresses
    )
    oldest = (at or reading.now) - settings.policy(reading).tombstone_age * SECOND
    return any(oldest < time and (at is None or time < at) for time in times)


def mark_erasure(writing: Writing, name: str, time: int) -> None:
    """Note the log time at which an erasure of this name started."""
    writing.ledger.anchor.tombstones.add(writing.vault.tag("tombstone", "erasure of", name), time)


def erasure_times(reading: Reading, name: str) -> list[int]:
    return reading.ledger.anchor.tombstones.find(reading.vault.tag("tombstone", "erasure of", name))


def wipe(reading: Reading, oldest: int, *, dry_run: bool) -> int:
    """Remove those left up to the time `oldest`, and count them. All but a dry run need a `Writing`."""
    kept = reading.ledger.anchor.tombstones
    wiped = kept.remove_where(lambda time: time <= oldest, dry_run=dry_run)
    kept.files.sync()
    return wiped
