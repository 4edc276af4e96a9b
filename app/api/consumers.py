"""The calls of `memory.privacy` for the systems downstream, and the notices that they are left."""

from attestmem.api.operation import ANYONE, OFFICERS, OVERSEERS, Group, all_pages, operation
from attestmem.inputs.arguments import Name
from attestmem.ledger.errors import Denied
from attestmem.projections import retirement
from attestmem.projections.tables import names
from attestmem.records.grants import Principal
from attestmem.records.pages import Limit, Page
from attestmem.retention.notices import closing, consumers, outbox
from attestmem.retention.notices.consumers import Consumer, KeepDays, WebhookUrl
from attestmem.retention.notices.courier import Courier
from attestmem.retention.notices.outbox import Delivery, Notice


class NoticeCalls(Group):
    @operation("privacy.add_consumer", OFFICERS, log_read=True)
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
            sight = self._acting(writing)
            if url is not None:
                sight.require("owner")
            return consumers.add(writing, sight.principal, principal, url, keep_days)

    @operation("privacy.remove_consumer", OFFICERS)
    def remove_consumer(self, principal: Name) -> None:
        """Leave it no more notices. Its open ones lapse at once. Raises `NotFound` if it is no consumer."""
        with self._store.writing() as writing:
            by = self._by(writing)
            spent = closing.abandon(writing, consumers.remove(writing, by, principal))
        retirement.destroy(self._store, spent)

    @operation("privacy.consumers", OFFICERS, repeatable=True, log_read=True)
    def consumers(self) -> list[Consumer]:
        """The registered consumers, with how many notices each has open."""
        with self._store.reading() as reading:
            return [consumers.describe(reading, row) for row in consumers.registered(reading)]

    def _refuse_confined(self) -> None:
        if self._caller.is_confined:
            raise Denied("a confined caller has no notices, since they are about everyone")

    @operation("privacy.notices", ANYONE, pace="read", repeatable=True, log_read=True)
    def notices_page(self, *, cursor: Name | None = None, limit: Limit = 200) -> Page[Notice]:
        """One page of the caller's own open notices, oldest first."""
        self._refuse_confined()
        with self._store.reading() as reading:
            return outbox.waiting_for(
                reading, names.handle(reading, "principal", self._principal), cursor, limit
            )

    notices = all_pages(notices_page)

    @operation("privacy.acknowledge", ANYONE, pace="write", repeatable=True)
    def acknowledge(self, id: Name) -> None:
        """Confirm one of the caller's own notices, which destroys the identifiers in it.

        Confirming twice is no error. Raises `NotFound` alike for an unknown id and for another consumer's.
        """
        self._refuse_confined()
        with self._store.reading() as reading:
            consumer = names.handle(reading, "principal", self._principal)
        closing.confirm(self._store, consumer, id)

    @operation("privacy.deliveries", OVERSEERS, repeatable=True, log_read=True)
    def deliveries_page(
        self, *, overdue: bool = False, cursor: Name | None = None, limit: Limit = 200
    ) -> Page[Delivery]:
        """One page of the unconfirmed notices, oldest first, with no subject."""
        with self._store.reading() as reading:
            return outbox.unconfirmed(reading, cursor, limit, overdue=overdue)

    deliveries = all_pages(deliveries_page)

    @operation("privacy.send_notices", OFFICERS, repeatable=True)
    def send_notices(self) -> None:
        """Try the open notices' webhooks now, not at their next turn. `deliveries` has the result."""
        Courier(self._store).deliver(at_once=True)
