"""The downstream systems that are left notices, and where their webhooks go."""

import base64
from typing import Annotated

from pydantic import AfterValidator, AnyHttpUrl, Field
from sqlalchemy import func, select

from attestmem.inputs.arguments import Note
from attestmem.ledger import sealing
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.notices import ConsumerRemoved, ConsumerSet
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.notices import OPEN, consumers, notices

KEEP_DAYS = 30


def is_local(url: str) -> bool:
    return is_loopback((AnyHttpUrl(url).host or "").strip("[]"))


def _check_url(given: str) -> str:
    try:
        url = AnyHttpUrl(given)
    except ValueError:
        raise ValueError("must be an address such as https://crm.example/notices") from None
    if url.username or url.password or url.fragment:
        raise ValueError("must have no user name, password or fragment")
    if url.scheme != "https" and not is_local(given):
        raise ValueError(
            "must begin with https:// unless it is on this machine, since a notice names a person"
        )
    return str(url)


WebhookUrl = Annotated[Note, AfterValidator(_check_url)]
KeepDays = Annotated[int, Field(strict=True, ge=1, le=365)]


class Consumer(Frozen, defer_build=True):
    """A system downstream that is left notices."""

    principal: str
    url: str | None
    """Where its webhooks go. Without one, it polls."""
    keep_days: int
    """How long a notice holds its identifiers if it is not confirmed."""
    open_notices: int
    secret: str | None = Field(default=None, repr=False)
    """What its webhooks are signed with. Only the call that sets the URL gives it."""


def registered(reading: Reading) -> list[AnyRow]:
    """Oldest first, without any whose principal was erased."""
    living = select(consumers).join(names.names, names.names.c.handle == consumers.c.consumer)
    living = living.where(names.names.c.erasure.is_(None)).order_by(consumers.c.position)
    return list(reading.connection.execute(living))


def url_of(reading: Reading, row: AnyRow) -> str | None:
    return reading.ledger.text(reading.connection, row.position, "url")


def secret_of(reading: Reading, row: AnyRow) -> bytes | None:
    """It is derived from the principal's key, so it is stored nowhere."""
    principal = names.by_handle(reading, row.consumer)
    return sealing.tag(principal.key, "webhook", row.endpoint) if principal and row.endpoint else None


def describe(reading: Reading, row: AnyRow) -> Consumer:
    waiting = select(func.count()).where(OPEN, notices.c.consumer == row.consumer)
    return Consumer(
        principal=names.principal_name(reading, row.consumer),
        url=url_of(reading, row),
        keep_days=row.keep_days,
        open_notices=reading.connection.scalar(waiting) or 0,
    )


def _row(reading: Reading, handle: str) -> AnyRow | None:
    return reading.connection.execute(select(consumers).filter_by(consumer=handle)).first()


def add(writing: Writing, by: str, principal: str, url: str | None, keep_days: int | None) -> Consumer:
    """What is not given stays as it was. Each setting of a URL makes a new secret."""
    known = names.register(writing, "principal", principal)
    before = _row(writing, known.handle)
    event = ConsumerSet(
        consumer=known.handle,
        by=by,
        keep_days=keep_days or (before.keep_days if before else KEEP_DAYS),
        endpoint=sealing.new_id() if url else before and before.endpoint,
    )
    writing.append(event, url=known.note(url or (url_of(writing, before) if before else None)))
    writing.flush()
    row = writing.connection.execute(select(consumers).filter_by(consumer=known.handle)).one()
    secret = secret_of(writing, row) if url else None
    shown = secret and f"whsec_{base64.b64encode(secret).decode()}"
    return describe(writing, row).model_copy(update={"secret": shown})


def remove(writing: Writing, by: str, principal: str) -> str:
    """Gives its handle."""
    handle = names.handle(writing, "principal", principal)
    if _row(writing, handle) is None:
        raise NotFound("there is no such consumer")
    writing.append(ConsumerRemoved(consumer=handle, by=by))
    return handle
