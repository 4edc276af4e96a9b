"""A caller's own id for a recall, such as a ticket's number, as the log keeps it.

It is sealed under the key of each subject that the recall concerned, one inside the other, and then under
the key of the day's reads. So it goes when any of those subjects is erased, or when the read expires.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable

from attestmem.ledger.log import Part
from attestmem.ledger.sealing import seal, unseal
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names

PART = "reference"


def sealed_reference(writing: Writing, reference: str, subjects: Iterable[str]) -> Part | None:
    """`subjects` are handles. None if the erasure of one has just begun."""
    about, data = sorted(set(subjects)), reference.encode()
    for handle in about:
        if (subject := names.by_handle(writing, handle)) is None:
            return None
        data = seal(subject.key, data, PART.encode())
    document = {"about": about, "sealed": b64encode(data).decode()}
    return Part(writing.ledger.audit_slot(writing.now), json.dumps(document).encode())


def reference_of(reading: Reading, position: int) -> str | None:
    """The reference of the recall at this position; None if it had none, or it has been erased."""
    if (text := reading.ledger.text(reading.connection, position, PART)) is None:
        return None
    document = json.loads(text)
    data = b64decode(document["sealed"])
    for handle in reversed(document["about"]):
        subject = names.by_handle(reading, handle)
        if subject is None or (inner := unseal(subject.key, data, PART.encode())) is None:
            return None
        data = inner
    return data.decode()
