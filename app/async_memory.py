"""`AsyncMemory`: the calls of `Memory.connect`, awaited."""

from typing import Any, Self

from attestmem.api.audit import Audit
from attestmem.api.maintenance import Maintenance
from attestmem.api.operation import OPERATIONS
from attestmem.api.people import People
from attestmem.api.privacy import Privacy
from attestmem.api.retention import Retention
from attestmem.api.tokens import Tokens
from attestmem.client.twins import AsyncFacet, awaited, iterated
from attestmem.ledger.errors import Denied
from attestmem.ledger.events.log import OWNER
from attestmem.memory import Memory
from attestmem.projections.calls.caller import Caller


class AsyncAudit(AsyncFacet, of=Audit):
    recall = awaited(Audit.recall)
    explain = awaited(Audit.explain)
    reads_page = awaited(Audit.reads_page)
    reads = iterated(Audit.reads)  # type: ignore[arg-type]
    statement = awaited(Audit.statement)
    log_page = awaited(Audit.log_page)
    summary = awaited(Audit.summary)
    report = awaited(Audit.report)
    proof = awaited(Audit.proof)
    write_proof = awaited(Audit.write_proof)
    exposure = awaited(Audit.exposure)
    register = awaited(Audit.register)
    set_register = awaited(Audit.set_register)
    activity = awaited(Audit.activity)


class AsyncRetention(AsyncFacet, of=Retention):
    hold = awaited(Retention.hold)
    release = awaited(Retention.release)
    holds_page = awaited(Retention.holds_page)
    holds = awaited(Retention.holds)
    preview = awaited(Retention.preview)
    erasures_page = awaited(Retention.erasures_page)
    erasures = awaited(Retention.erasures)
    certificate = awaited(Retention.certificate)
    set_policy = awaited(Retention.set_policy)
    policy = awaited(Retention.policy)
    policies = awaited(Retention.policies)
    policies_page = awaited(Retention.policies_page)
    sweep = awaited(Retention.sweep)
    appoint = awaited(Retention.appoint)
    approve = awaited(Retention.approve)
    awaiting = awaited(Retention.awaiting)
    awaiting_page = awaited(Retention.awaiting_page)
    destructions = awaited(Retention.destructions)
    destructions_page = awaited(Retention.destructions_page)
    dismiss = awaited(Retention.dismiss)
    due = awaited(Retention.due)
    due_page = awaited(Retention.due_page)
    mark = awaited(Retention.mark)
    mark_many = awaited(Retention.mark_many)
    marks = awaited(Retention.marks)
    unmark = awaited(Retention.unmark)


class AsyncPeople(AsyncFacet, of=People):
    register = awaited(People.register)
    register_many = awaited(People.register_many)
    get = awaited(People.get)
    find = awaited(People.find)
    link = awaited(People.link)
    unlink = awaited(People.unlink)


class AsyncPrivacy(AsyncFacet, of=Privacy):
    receive = awaited(Privacy.receive)
    request = awaited(Privacy.request)
    requests_page = awaited(Privacy.requests_page)
    requests = awaited(Privacy.requests)
    extend = awaited(Privacy.extend)
    refuse = awaited(Privacy.refuse)
    package = awaited(Privacy.package)
    export = awaited(Privacy.export)
    fulfil = awaited(Privacy.fulfil)
    lift = awaited(Privacy.lift)
    disclosures_page = awaited(Privacy.disclosures_page)
    disclosures = awaited(Privacy.disclosures)
    confirm = awaited(Privacy.confirm)
    dismiss = awaited(Privacy.dismiss)
    review = awaited(Privacy.review)
    search = awaited(Privacy.search)
    acknowledge = awaited(Privacy.acknowledge)
    add_consumer = awaited(Privacy.add_consumer)
    consumers = awaited(Privacy.consumers)
    deliveries = awaited(Privacy.deliveries)
    deliveries_page = awaited(Privacy.deliveries_page)
    letter = awaited(Privacy.letter)
    notices = awaited(Privacy.notices)
    notices_page = awaited(Privacy.notices_page)
    remove_consumer = awaited(Privacy.remove_consumer)
    send_notices = awaited(Privacy.send_notices)


class AsyncMaintenance(AsyncFacet, of=Maintenance):
    backup = awaited(Maintenance.backup)
    verifier_keys = awaited(Maintenance.verifier_keys)
    rotate_signing_key = awaited(Maintenance.rotate_signing_key)


class AsyncTokens(AsyncFacet, of=Tokens):
    create = awaited(Tokens.create)
    revoke = awaited(Tokens.revoke)
    list_page = awaited(Tokens.list_page)
    list = awaited(Tokens.list)
    identify = awaited(Tokens.identify)


class AsyncMemory(AsyncFacet, of=Memory):
    """Get one from `AsyncMemory.connect`. It is safe to share between the tasks of one event loop."""

    _closes = False

    remember = awaited(Memory.remember)
    remember_many = awaited(Memory.remember_many)
    import_rows = awaited(Memory.import_rows)
    correct = awaited(Memory.correct)
    support = awaited(Memory.support)
    challenge = awaited(Memory.challenge)
    reverify = awaited(Memory.reverify)
    recall = awaited(Memory.recall)
    get = awaited(Memory.get)
    history = awaited(Memory.history)
    history_page = awaited(Memory.history_page)
    records_page = awaited(Memory.records_page)
    records = iterated(Memory.records)
    check_citations = awaited(Memory.check_citations)
    resolve = awaited(Memory.resolve)
    fact = awaited(Memory.fact)
    erase_fact = awaited(Memory.erase_fact)
    grant = awaited(Memory.grant)
    grant_emergency = awaited(Memory.grant_emergency)
    revoke = awaited(Memory.revoke)
    grants_page = awaited(Memory.grants_page)
    grants = awaited(Memory.grants)
    assign_role = awaited(Memory.assign_role)
    remove_role = awaited(Memory.remove_role)
    roles = awaited(Memory.roles)
    roles_page = awaited(Memory.roles_page)
    set_rules = awaited(Memory.set_rules)
    rules = awaited(Memory.rules)
    erase = awaited(Memory.erase)
    verify = awaited(Memory.verify)
    rebuild = awaited(Memory.rebuild)
    calibrate = awaited(Memory.calibrate)
    fit_calibration = awaited(Memory.fit_calibration)
    calibration = awaited(Memory.calibration)
    evaluate = awaited(Memory.evaluate)
    brief = awaited(Memory.brief)
    delete_facts = awaited(Memory.delete_facts)
    override = awaited(Memory.override)
    related = awaited(Memory.related)
    set_facts = awaited(Memory.set_facts)
    quarantine = awaited(Memory.quarantine)
    quarantined = awaited(Memory.quarantined)
    quarantined_page = awaited(Memory.quarantined_page)
    unquarantine = awaited(Memory.unquarantine)
    confirm_time = awaited(Memory.confirm_time)
    repair = awaited(Memory.repair)
    preview_calibration = awaited(Memory.preview_calibration)
    status = awaited(Memory.status)
    trade_off = awaited(Memory.trade_off)

    @classmethod
    def connect(cls, url: str, *, token: str, **options: Any) -> Self:
        """Use the store behind `attestmem serve`, as the token's principal. Nothing is sent yet."""
        from attestmem.client.connection import AsyncClient

        memory = cls(AsyncClient(url, token=token, **options), OWNER)
        memory._closes = True
        return memory

    def acting_as(
        self, principal: str, *, user: str | None = None, purpose: str | None = None
    ) -> "AsyncMemory":
        """The same methods under a principal's grants. Without an owner's token, each of them is `Denied`."""
        principal = dict(OPERATIONS["acting_as"].check((principal,), {}))["principal"]
        if self._principal != OWNER:
            raise Denied("only the owner can act as another principal")
        bound = AsyncMemory(self._client.acting_as(principal), principal)
        return bound.acting_for(user=user, purpose=purpose)

    def acting_for(self, *, user: str | None = None, purpose: str | None = None) -> "AsyncMemory":
        """The same methods, which log the end user and the purpose that this principal states."""
        stated = OPERATIONS["acting_for"].check((), {"user": user, "purpose": purpose})
        return AsyncMemory(self._client.acting_for(Caller(**dict(stated))), self._principal)

    @property
    def audit(self) -> AsyncAudit:
        return AsyncAudit(self._client, self._principal)

    @property
    def retention(self) -> AsyncRetention:
        return AsyncRetention(self._client, self._principal)

    @property
    def people(self) -> AsyncPeople:
        return AsyncPeople(self._client, self._principal)

    @property
    def privacy(self) -> AsyncPrivacy:
        return AsyncPrivacy(self._client, self._principal)

    @property
    def maintenance(self) -> AsyncMaintenance:
        return AsyncMaintenance(self._client, self._principal)

    @property
    def tokens(self) -> AsyncTokens:
        return AsyncTokens(self._client, self._principal)

    async def close(self) -> None:
        """Close the connections. It does nothing after `acting_as`."""
        if self._closes:
            await self._client.close()

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
