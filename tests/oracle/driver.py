"""Each operation, on a real store. It is given the model's reply, and checks the store's against that.

Every act that has a preview is previewed first, and confirmed by that digest.
"""

import shutil
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf

from oracle.state import DAY, Rule
from sqlalchemy import select

from attestmem import ALL, Erased, ErasureHeld, InvalidInput, Memory, restore
from attestmem.access.lineage import Lineage
from attestmem.access.sight import sight_of
from attestmem.inputs.arguments import ImportRow
from attestmem.ledger.events.notices import NoticeIssued
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.retention.notices.issue import Identifiers
from support.standin import StandInModels

START = datetime(2026, 3, 2, tzinfo=UTC)


class Difference(AssertionError):
    pass


def same(what, store, model):
    if store != model:
        raise Difference(f"{what}: the store has {store}, and the model {model}")


@contextmanager
def raises(error):
    try:
        yield
    except error:
        return
    raise Difference(f"the store did not raise {error.__name__}")


def moment(minutes):
    return START + timedelta(minutes=minutes)


def table_of(rule):
    days, least, start, review = Rule(*rule)
    if start and least:
        return {"keep": {"for": f"{days} days", "from": start}, "review": review}
    ages = {"max_age": "forever" if days == inf else f"{days} days", "min_keep": f"{least} days"}
    return ages | ({"from": start, "review": review} if start else {})


def fields_of(stated):
    fields = {
        "text": stated.get("text"),
        "mentions": [name for name, _ in stated.get("mentions", ())] or None,
    }
    fields["metadata"] = {"ward": stated["metadata"]} if "metadata" in stated else None
    fields["occurred_at"] = moment(stated["occurred"]) if "occurred" in stated else None
    return {name: value for name, value in fields.items() if value is not None}


class Driver:
    def __init__(self, model, folder, settings):
        self.model, self.folder = model, folder
        self.options = {"clock": lambda: moment(model.now), "models": StandInModels(), **settings}
        self.ids, self.labels, self.notices, self.position, self.digest = {}, {}, set(), 0, None
        self.memory = memory = Memory.open(folder / "store", **self.options)
        for principal in ("care", "bank"):
            memory.grant(principal, subject=ALL, actions=("read", "write"), purpose="Care")
        memory.grant("mailer", subject=ALL, purpose="Marketing")
        memory.retention.appoint("bank")
        memory.assign_role("counsel", "counsel")

    def as_(self, principal):
        return self.memory if principal == "owner" else self.memory.acting_as(principal)

    def labelled(self, ids):
        return {self.labels[id] for id in ids}

    def observe(self, principals):
        """In one reading that logs nothing: what is stored, withdrawn, seen and shown, and new notices."""
        with self.memory._runtime.store.reading() as reading:
            ledger, connection = reading.ledger, reading.connection
            rows = sorted(map(RecordRow._make, connection.execute(select(records))))
            for row in rows:
                if row.id not in self.labels:
                    label = list(self.model.records)[-1]
                    self.ids[label], self.labels[row.id] = row.id, label
            found = {"stored": self.labelled(row.id for row in rows)}
            found["withdrawn"] = self.labelled(row.id for row in rows if row.erasure)
            owner = sight_of(reading, "owner")
            for principal in principals:
                # With the owner's limits, each keep time is worked out once.
                sees = replace(sight_of(reading, principal), limits=owner.limits).sees
                found[principal] = self.labelled(row.id for row in rows if sees(row))
            corrected = [row for row in rows if row.version > 1 and self.labels[row.id] in found["owner"]]
            shown = Lineage(reading, owner).records(corrected) if corrected else ()
            found["shown"] = {self.labels[each.id]: (each.text, each.metadata.get("ward")) for each in shown}
            found["notices"] = set()
            for entry in ledger.entries(connection, self.position, types=[NoticeIssued]):
                event, self.position = entry.event, entry.position + 1
                if event.notice not in self.notices:
                    self.notices.add(event.notice)
                    said = Identifiers.model_validate_json(
                        ledger.text(connection, entry.position, "identifiers")
                    )
                    consumer = names.principal_name(reading, event.consumer)
                    for what in self.labelled(event.records) | ({"whole"} if event.whole else set()):
                        found["notices"].add((consumer, event.kind, said.subject, what, said.purpose))
        return found

    def compare(self, effect, expected):
        for name, labels in expected.items():
            if name == "for_review":
                same("left out of the preview", labels - self.labelled(effect.awaiting_review), set())
            else:
                same(f"the preview's {name}", self.labelled(getattr(effect, name)), labels)

    def confirmed(self, act, expected):
        def effect(**how):
            return getattr(result := act(**how), "effect", result)

        self.compare(shown := effect(dry_run=True), expected)
        same("the act's effect", effect(expect=shown.digest), shown)

    def draft(self, row):
        ref = row.id.rstrip("+")
        sources = [self.ids[id] for id in row.sources if id in self.model.records]
        address = {"subject": row.subject[0], "scope": row.scope, "ref": ref, "key": ref}
        return address | fields_of(row.versions[0].stated) | {"derived_from": sources}

    def imported(self, row, run=None):
        done = self.memory.import_rows([ImportRow(1, "file", self.draft(row))], run=run)
        same("imported", done.written, 1)

    def write(self, row, *_, by="owner", run=None, **__):
        if run:
            self.imported(row, run)
        else:
            self.as_(by).remember(**self.draft(row))

    def finish_import(self, _, run):
        self.memory.finish_import(run)

    def write_again(self, row, _):
        with raises(Erased):
            self.as_("care").remember(**self.draft(row) | {"derived_from": []})

    def correct(self, stated, id, by="owner", **_):
        self.as_(by).correct(self.ids[id], **fields_of(stated))

    def read(self, expected, principal):
        found = {self.labels[each.id]: bool(each.closed) for each in self.as_(principal).records()}
        same(f"what {principal} reads, and whether it is closed", found, expected)

    def quarantine(self, expected, id, number, inside=True):
        versions = [{"id": self.ids[id], "version": number}]
        self.compare(shown := self.memory.preview_quarantine(versions, lifting=not inside).effect, expected)
        (self.memory.quarantine if inside else self.memory.unquarantine)(versions, expect=shown.digest)

    def grant(self, _, id, principal, name=None, scope=None, purpose=None, days=None):
        until = days and moment(self.model.now + days * DAY)
        terms = {"subject": name or ALL, "scope": scope or ALL, "purpose": purpose, "expires_at": until}
        self.ids[id] = self.memory.grant(principal, **terms).id

    def emergency(self, _, id, name):
        self.ids[id] = self.memory.grant_emergency("doctor", subject=name, reason="Urgent", minutes=600).id

    def revoke(self, _, id):
        self.memory.revoke(self.ids[id])

    def switch_role(self, given, principal):
        role = "registrar" if principal == "bank" else "counsel"
        (self.memory.assign_role if given else self.memory.remove_role)(principal, role)

    def identify(self, _, name, principal, by):
        self.as_(by).people.register(name, **{"principals" if by == "owner" else "identifiers": [principal]})

    def add_consumer(self, _, principal):
        self.memory.privacy.add_consumer(principal, keep_days=365)

    def link(self, _, name, other):
        self.memory.people.link(name, other)

    def unlink(self, expected, name, other):
        self.confirmed(lambda **how: self.memory.people.unlink(name, other, **how), expected)

    def review(self, _, id, name, confirmed=True):
        privacy = self.memory.privacy
        request = privacy.receive("access", subject=name).id
        (privacy.confirm if confirmed else privacy.dismiss)(request, [self.ids[id]])

    def terms(self, name, record=None, **terms):
        return {"subject": name, "records": record and [self.ids[record]], **terms}

    def stop(self, _, id, kind, name, **terms):
        self.ids[id] = self.memory.privacy.receive(kind, **self.terms(name, **terms)).id
        self.memory.privacy.fulfil(self.ids[id])

    def lift(self, expected, id):
        self.confirmed(lambda **how: self.memory.privacy.lift(self.ids[id], **how), expected)

    def hold(self, _, id, name, **terms):
        self.ids[id] = self.memory.retention.hold(reason="A claim", **self.terms(name, **terms)).id

    def release(self, expected, id):
        self.confirmed(lambda **how: self.memory.retention.release(self.ids[id], **how), expected)

    def erase(self, reply, name=None, **terms):
        (expected, waits, empties_request), terms = reply, self.terms(name, **terms)
        self.compare(shown := self.memory.retention.preview(**terms).effect, expected)
        if empties_request:
            with raises(InvalidInput):
                self.memory.erase(**terms)
        with raises(ErasureHeld) if waits else nullcontext():
            self.memory.erase(**terms, expect=shown.digest)

    def take_back(self, row, _):
        address = {"subject": row.subject[0], "key": row.id, "scope": row.scope}
        self.as_(row.versions[0].by).delete_facts([address])

    def mark(self, expected, name, ago):
        retention = self.memory.retention
        if ago is None:
            return retention.unmark(name, "closed")
        day = moment(self.model.now - ago * DAY).date()
        return self.confirmed(lambda **how: retention.mark(name, "closed", day, **how), expected)

    def set_policy(self, expected, **rules):
        policy = {"scopes": {scope: table_of(rule) for scope, rule in rules.items()}}
        self.confirmed(lambda **how: self.memory.retention.set_policy(policy, **how), expected)

    def approve(self, reply, id):
        retention, (listed, count) = self.memory.retention, reply
        same(
            "listed for review",
            id in self.labelled(e.record for e in retention.due() if e.state == "review"),
            True,
        )
        same("approved", retention.approve([self.ids[each] for each in sorted(listed)]), count)

    def look(self, _):
        self.digest = self.memory.retention.sweep(dry_run=True).effect.digest

    def sweep(self, reply):
        expected, stale = reply
        if stale:
            with raises(InvalidInput):
                self.memory.retention.sweep(expect=self.digest)
        self.confirmed(self.memory.retention.sweep, expected)

    def wait(self, *_):
        pass

    def back_up(self, _, id):
        self.memory.maintenance.backup(self.folder / id)

    def restore(self, _, id):
        """All of the folder is lost but the anchor and the master key."""
        self.memory.close()
        store = self.folder / "store"
        for name in ("keys/slots", "keys/directory", "index"):
            shutil.rmtree(store / name, ignore_errors=True)
        for name in ("keys/root.key", "ledger.db"):
            (store / name).unlink(missing_ok=True)
        self.position = restore(store, self.folder / id, replace=True, **self.options).position
        self.memory = Memory.open(store, **self.options)

    def bring_back(self, row, _):
        self.imported(row)

    def confirm_restore(self, _):
        self.memory.maintenance.confirm_restore()
