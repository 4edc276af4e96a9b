"""The calls of `memory.privacy` for the systems downstream, and the notices that they are left."""

from functools import partial

from attestmem.access.sight import acting
from attestmem.api.operation import Facet, operation
from attestmem.inputs.arguments import Name
from attestmem.projections import retirement
from attestmem.projections.tables import names
from attestmem.records.grants import Principal
from attestmem.records.pages import Limit, Page, everything
from attestmem.retention.notices import closing, consumers, outbox
from attestmem.retention.notices.consumers import Consumer, KeepDays, WebhookUrl
from attestmem.retention.notices.courier import Courier
from attestmem.retention.notices.outbox import Delivery, Notice


class NoticeCalls(Facet):
    @operation("privacy.add_consumer", view=True)
    def add_consumer(
        self, principal: Principal, *, url: WebhookUrl | None = None, keep_days: KeepDays | None = None
    ) -> Consumer:
        """Leave this principal a notice of each erasure, expiry, correction, restriction and objection.

        It hears only of subjects that it has a grant on, or has read or written. With a `url`, which only an
        owner may set, each notice is also sent as a webhook, and the result has the new `secret` that signs
        them. An unconfirmed notice lapses after `keep_days`, at first 30. For a consumer that is registered
        already, what is left out stays as it was.
        """
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer" if url is None else "owner").principal
            return consumers.add(writing, by, principal, url, keep_days)

    @operation("privacy.remove_consumer")
    def remove_consumer(self, principal: Name) -> None:
        """Leave it no more notices. Its open ones lapse at once. Raises `NotFound` if it is no consumer."""
        with self._store.writing() as writing:
            by = acting(writing, self._principal, "privacy_officer").principal
            spent = closing.abandon(writing, consumers.remove(writing, by, principal))
        retirement.destroy(self._store, spent)

    @operation("privacy.consumers", repeatable=True, view=True)
    def consumers(self) -> list[Consumer]:
        """The registered consumers, with how many notices each has open."""
        self._require("privacy_officer")
        with self._store.reading() as reading:
            return [consumers.describe(reading, row) for row in consumers.registered(reading)]

    @operation("privacy.notices", repeatable=True, view=True)
    def notices_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Notice]:
        """One page of the caller's own open notices, oldest first. It needs no role."""
        with self._store.reading() as reading:
            return outbox.waiting_for(
                reading, names.handle(reading, "principal", self._principal), cursor, limit
            )

    def notices(self) -> list[Notice]:
        """All the caller's own open notices, oldest first. Act on them in this order."""
        return everything(self.notices_page)

    @operation("privacy.acknowledge", repeatable=True)
    def acknowledge(self, id: Name) -> None:
        """Confirm one of the caller's own notices, which destroys the identifiers in it. It needs no role.

        Confirming twice is no error. Raises `NotFound` alike for an unknown id and for another consumer's.
        """
        with self._store.reading() as reading:
            consumer = names.handle(reading, "principal", self._principal)
        closing.confirm(self._store, consumer, id)

    @operation("privacy.deliveries", repeatable=True, view=True)
    def deliveries_page(
        self, *, overdue: bool = False, cursor: Name | None = None, limit: Limit = 200
    ) -> Page[Delivery]:
        """One page of the unconfirmed notices, oldest first, with no subject. Auditors may call it."""
        self._require("privacy_officer", "auditor")
        with self._store.reading() as reading:
            return outbox.unconfirmed(reading, cursor, limit, overdue=overdue)

    def deliveries(self, *, overdue: bool = False) -> list[Delivery]:
        """All the notices that `deliveries_page` gives."""
        return everything(partial(self.deliveries_page, overdue=overdue))

    @operation("privacy.send_notices", repeatable=True)
    def send_notices(self) -> None:
        """Try the open notices' webhooks now, not at their next turn. `deliveries` has the result."""
        self._require("privacy_officer")
        Courier(self._store).deliver(at_once=True)
