"""The keyed digest of an answer, by which a disputed transcript is matched to its check.

It is keyed by the store and by each subject that the answer concerned. So nobody without the store can test a
guess against it, and nobody at all once one of those subjects is erased.
"""

import unicodedata
from collections.abc import Iterable

from attestmem.projections.session import Reading
from attestmem.projections.tables import names


def answer_digest(reading: Reading, answer: str, subjects: Iterable[str]) -> str | None:
    """`subjects` are handles. None if one is erased. A transcript may wrap its lines anew and still match."""
    text = " ".join(unicodedata.normalize("NFC", answer).split())
    known = [names.by_handle(reading, handle) for handle in sorted(subjects)]
    tags = [subject.tag("answer", text) for subject in known if subject]
    return reading.vault.tag("answer", text, *tags).hex() if len(tags) == len(known) else None
