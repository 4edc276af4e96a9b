"""Checking each part of a store against the log, and mending what differs. The index mends itself."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from attestmem.ledger import journal, signing, verification, volumes
from attestmem.ledger.errors import IntegrityError, InvalidInput, KeyMissing, ServiceUnavailable
from attestmem.ledger.events.upkeep import StoreRepaired
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.storage.database import damaged
from attestmem.ledger.verification import Verification
from attestmem.projections import fold, tombstones
from attestmem.projections.index import comparison
from attestmem.projections.store import Store
from attestmem.projections.tables import directory, names
from attestmem.projections.tables.catalogue import PROJECTIONS
from attestmem.recovery.repair import keys
from attestmem.recovery.repair.damage import Damage, Finding, Repair
from attestmem.retention.erasure.eraser import Eraser


def _anchor(store: Store) -> Iterator[Finding]:
    ledger = store.ledger
    try:
        with ledger.anchor.lock():
            for _ in journal.read(ledger.anchor, ledger.vault):
                pass
    except IntegrityError:
        problem = "the anchor's journal is damaged, so a restore could bring back what was erased or revoked"
        damage = Damage(part="anchor", problem=problem, action="Write it anew from the log")
        yield Finding(damage, partial(signing.advance_anchor, ledger, afresh=True))
    with ledger.reading() as connection:
        signed = signing.is_own(ledger, connection, ledger.anchor.checkpoint())
    if not signed:
        damage = Damage(
            part="anchor", problem="the anchor's checkpoint is missing or damaged", action="Sign a new one"
        )
        yield Finding(damage, lambda: None)  # Every repair ends with that.


def _tombstones(store: Store) -> Iterator[Finding]:
    def salvage() -> None:
        with store.writing(any_time=True) as writing:
            tombstones.salvage(writing, tombstones.recorded(writing))

    try:
        with store.reading() as reading:
            tombstones.entries(reading)
    except IntegrityError:
        folder = store.ledger.anchor.tombstones.folder
        problem = f"the tombstones in {folder} differ from the log's account"
        action = (
            "Put back the current ones if you have them. Failing that, keep those that are left: a late "
            "retry of an erased record may then be stored, and the auditor may see nothing_stored for "
            "was_erased"
        )
        yield Finding(Damage(part="tombstones", problem=problem, action=action, loss=True), salvage)


def _tables(store: Store) -> Iterator[Finding]:
    # A sweep during the first try may have taken facts that the tables still had.
    if fold.differing(PROJECTIONS, store.ledger) and (tables := fold.differing(PROJECTIONS, store.ledger)):
        problem = f"these tables do not follow from the log: {', '.join(sorted(tables))}"
        yield Finding(Damage(part="tables", problem=problem, action="Replay them from the log"), store.replay)


def _directory(store: Store) -> Iterator[Finding]:
    with store.ledger.database.writing() as connection:
        found = directory.compare(store.ledger, connection)
    if found.damaged or found.lacking:
        problem = (
            f"the directory of names in {store.ledger.vault.directory.files.folder} has "
            f"{len(found.damaged):,} damaged entries, and lacks {len(found.lacking):,}"
        )
        damage = Damage(part="directory", problem=problem, action="Write them anew from the log")
        yield Finding(damage, store.mend_directory)


def _findings(store: Store, key_backup: Vault | None) -> Iterator[Finding]:
    """In the order in which they must be mended, as each mending needs the parts before it."""
    missing = list(keys.missing(store, key_backup))
    yield from (each for each in missing if not each.damage.loss)
    yield from _anchor(store)
    yield from _tombstones(store)
    yield from (each for each in missing if each.damage.loss)
    yield from keys.returned(store)
    with suppress(KeyMissing):  # Without the keys there is no replay to compare with.
        yield from _tables(store)
    yield from _directory(store)


def verify(store: Store) -> Verification:
    ledger = store.ledger
    # 1. The log itself, and the key to each of its bodies.
    checked = verification.check_log(ledger)
    if not ledger.database.is_whole():
        raise damaged(ledger.database.engine.url.database)
    # 2. Everything else, against the log.
    for finding in _findings(store, None):
        raise IntegrityError(f"{finding.damage.problem}. Run `attestmem repair`")
    # 3. The index, which is built anew where it differs.
    compared = remade = 0
    with suppress(ServiceUnavailable), store.reading() as reading:
        compared, remade = comparison.mend(store.index, reading)
    report = verification.attest(ledger, *checked)
    return report.model_copy(update={"partitions_checked": compared, "partitions_remade": remade})


def repair(
    store: Store, eraser: Eraser, principal: str, key_backup: Vault | None, *, apply: bool, accept_loss: bool
) -> Repair:
    # 1. Find the damage. What a check of the log raises, but for a key, only a backup mends.
    findings = list(_findings(store, key_backup))
    found = tuple(each.damage for each in findings)
    if not any(each.part == "keys" for each in found):
        verification.check_log(store.ledger)
    if not (apply and findings):
        return Repair(applied=False, damage=found)
    # 2. Change nothing unless all of it can be mended, on the caller's terms.
    for damage, mend in findings:
        if mend is None:
            raise IntegrityError(f"{damage.problem}. {damage.action}")
        if damage.loss and not accept_loss:
            raise InvalidInput(f"{damage.problem}. {damage.action}. To go ahead, add --accept-loss")
    # 3. Mend it, and log that.
    with volumes.writing_to(store.ledger.vault.folder):
        for mend in filter(None, (each.mend for each in findings)):
            mend()
    with store.writing(any_time=True) as writing:
        mended, given_up = (
            tuple(dict.fromkeys(each.part for each in found if each.loss is loss)) for loss in (False, True)
        )
        writing.append(
            StoreRepaired(by=names.principal(writing, principal), mended=mended, given_up=given_up)
        )
    signing.advance_anchor(store.ledger)
    # 4. Finish the erasures that the damage held up, or that giving up a key began.
    eraser.finish()
    return Repair(applied=True, damage=found)
