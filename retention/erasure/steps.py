"""An erasure as its caller sees it, from the preview to the certificate."""

from collections.abc import Sequence

from attestmem.access.sight import acting
from attestmem.ledger.errors import ErasureHeld, InvalidInput
from attestmem.ledger.events.reads import AuditRead
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.records.people import matches
from attestmem.retention.erasure.certificate import Certificate
from attestmem.retention.erasure.eraser import Eraser, certificate_of
from attestmem.retention.erasure.extent import require_erasable
from attestmem.retention.erasure.preview import Preview, kept_under, plan, preview
from attestmem.retention.erasure.request import begin
from attestmem.retention.erasure.state import State


def _check(reading: Reading, subject: str | None, scope: str | None, ids: Sequence[str]) -> None:
    if (subject is None) == (not ids):
        raise InvalidInput("give either subject or records")
    if scope is not None and subject is None:
        raise InvalidInput("scope goes with subject, not with records")
    if subject is not None:
        require_erasable(reading, names.handle(reading, "subject", subject), scope)


def preview_erasure(
    store: Store, principal: str, subject: str | None, scope: str | None, ids: Sequence[str]
) -> Preview:
    """What `erase` would do. The look is logged."""
    with store.writing() as writing:
        by = acting(writing, principal, "privacy_officer").principal
        _check(writing, subject, scope, ids)
        known = None if subject is None else names.find(writing, "subject", subject)
        writing.append(
            AuditRead(by=by, operation="retention.preview", subject=known.handle if known else None)
        )
    with store.reading() as reading:
        found = preview(reading, subject, scope, ids)
    if subject is None or found.records or found.held:
        return found
    return found.model_copy(
        update={"near_matches": matches.near(store, principal, subject, "retention.preview")}
    )


def erase(
    store: Store,
    eraser: Eraser,
    principal: str,
    subject: str | None,
    ids: Sequence[str],
    scope: str | None = None,
    reason: str | None = None,
    expect: str | None = None,
) -> Certificate:
    """The steps of an erasure."""
    # 1. Read what it reaches, decide what a hold keeps, and withdraw the records. From this commit on
    #    nothing of them is returned, and a crash only delays the rest.
    with store.writing() as writing:
        by = acting(writing, principal, "privacy_officer").principal
        _check(writing, subject, scope, ids)
        planned = plan(State.of(writing), subject, scope, ids)
        planned.require_confirmed(expect)
        kept = kept_under(writing, planned.part.held)
        requested = begin(writing, by, planned.part, reason=reason, name=None if scope else subject)
    # 2. Destroy their keys, rebuild their partitions, scan for what is left, and sign.
    eraser.finish()
    # 3. Give the certificate, unless a hold keeps some of the records.
    if requested.held or requested.started is None:
        rest = f" The other records are erased: certificate {requested.started}." if requested.started else ""
        which = "".join(
            f" Hold {each.hold} keeps {len(each.records):,} on the ground {each.ground}." for each in kept
        )
        raise ErasureHeld(
            "a legal hold keeps records that this erasure covers. No agent can read them now, and "
            f"they are erased when the hold is released.{which}{rest}"
        )
    with store.reading() as reading:
        certificate = certificate_of(reading, requested.started)
        # The caller may have been the person, and has then lost the role with the name.
        allowed = names.handle(reading, "principal", principal) == by
    if subject is None or certificate.records_erased or not allowed:
        return certificate
    return certificate.model_copy(update={"near_matches": matches.near(store, principal, subject, "erase")})
