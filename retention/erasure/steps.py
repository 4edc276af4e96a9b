"""An erasure as its caller sees it, from the request to the certificate."""

from collections.abc import Sequence

from attestmem.ledger.errors import ErasureHeld
from attestmem.projections.sight import acting
from attestmem.projections.store import Store
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.eraser import Eraser, certificate_of
from attestmem.retention.erasure.request import request_erasure


def erase(
    store: Store, eraser: Eraser, principal: str, subject: str | None, ids: Sequence[str]
) -> Certificate:
    """The steps of an erasure."""
    # 1. Read what it reaches, decide what a hold keeps, and withdraw the records. From this commit on
    #    nothing of them is returned, and a crash only delays the rest.
    with store.writing() as writing:
        by = acting(writing, principal, "privacy_officer").principal
        requested = request_erasure(writing, by, subject=subject, ids=ids)
    # 2. Destroy their keys, rebuild their partitions, scan for what is left, and sign.
    eraser.finish()
    # 3. Give the certificate, unless a hold keeps some of the records.
    if requested.held or requested.started is None:
        rest = f" The other records are erased: certificate {requested.started}." if requested.started else ""
        raise ErasureHeld(
            "a legal hold keeps records that this erasure covers. Only the owner can read them now, and "
            f"they are erased when the hold is released.{rest}"
        )
    with store.reading() as reading:
        return certificate_of(reading, requested.started)
