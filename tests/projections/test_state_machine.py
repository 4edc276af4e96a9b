"""The store against a naive model in memory."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from attestmem import ALL, Erased, InvalidInput, Memory, NotFound, VersionConflict
from attestmem.projections.tables import placement
from support.servers.databases import DATABASES, database_settings
from support.standin import StandInModels

SUBJECTS, SCOPES, READERS = (
    st.sampled_from(["ann", "*", "李"]),
    st.sampled_from(["care", "bills"]),
    ["nurse", "clerk"],
)


@dataclass
class Modelled:
    subject: str
    scope: str
    texts: list
    ref: str | None
    mentions: list
    sources: list


class Machine(RuleBasedStateMachine):
    ids, grant_ids = Bundle("ids"), Bundle("grant_ids")

    def __init__(self, database):
        super().__init__()
        self.resources = ExitStack()
        self.folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.chosen = self.resources.enter_context(database_settings(database))
        self.records, self.grants, self.erased_refs, self.words = {}, {}, set(), 0
        self.open()

    def open(self):
        self.memory = Memory.open(self.folder, models=StandInModels(), **self.chosen)

    def teardown(self):
        with self.resources, self.memory:
            assert self.memory.verify().ok

    def new_text(self):
        self.words += 1
        return f"The code is ZX-{self.words:05}"

    def visible(self, reader):
        return [
            id
            for id, record in self.records.items()
            if reader is None
            or any(
                who == reader and subject in (ALL, record.subject) and scope in (ALL, record.scope)
                for who, subject, scope in self.grants.values()
            )
        ]

    def view(self, reader):
        return self.memory.acting_as(reader) if reader else self.memory

    @initialize(target=ids)
    def begin(self):
        return self.remember("ann", "care", None, [], "absent")

    @rule(
        target=ids,
        subject=SUBJECTS,
        scope=SCOPES,
        ref=st.sampled_from([None, None, "r1", "r2"]),
        mentions=st.lists(SUBJECTS, max_size=1),
        source=st.just("absent") | ids,
    )
    def remember(self, subject, scope, ref, mentions, source):
        text, sources = self.new_text(), [source] if source in self.records else []
        fields = {
            "subject": subject,
            "scope": scope,
            "ref": ref,
            "mentions": mentions,
            "derived_from": sources,
        }
        taken = ref and any(
            (r.subject, r.scope, r.ref) == (subject, scope, ref) for r in self.records.values()
        )
        if taken or (subject, scope, ref) in self.erased_refs:
            with pytest.raises(InvalidInput if taken else Erased):
                self.memory.remember(text, **fields)
            return "absent"
        record = self.memory.remember(text, **fields)
        assert not ref or self.memory.remember(text, **fields) == record
        self.records[record.id] = Modelled(subject, scope, [text], ref, mentions, sources)
        return record.id

    @rule(id=ids, version=st.integers(1, 2))
    def correct(self, id, version):
        text, record = self.new_text(), self.records.get(id)
        if record is None or len(record.texts) != version:
            with pytest.raises(VersionConflict if record else NotFound):
                self.memory.correct(id, text, expected_version=version)
        else:
            assert self.memory.correct(id, text, expected_version=version).version == version + 1
            record.texts.append(text)

    @rule(
        target=grant_ids,
        reader=st.sampled_from(READERS),
        subject=SUBJECTS | st.just(ALL),
        scope=SCOPES | st.just(ALL),
    )
    def grant(self, reader, subject, scope):
        grant = self.memory.grant(reader, subject=subject, scope=scope)
        self.grants[grant.id] = (reader, subject, scope)
        return grant.id

    @rule(id=grant_ids)
    def revoke(self, id):
        self.memory.revoke(id)
        self.grants.pop(id, None)

    def forget(self, ids, certificate):
        gone = set(ids)
        for id, record in self.records.items():  # A source is always older than what derives from it.
            if gone.intersection(record.sources):
                gone.add(id)
        assert certificate.records_erased == len(gone)
        erased = [self.records.pop(id) for id in gone]
        self.erased_refs.update((record.subject, record.scope, record.ref) for record in erased if record.ref)

    @rule(subject=SUBJECTS)
    def erase_subject(self, subject):
        theirs = [id for id, record in self.records.items() if subject in (record.subject, *record.mentions)]
        self.forget(theirs, self.memory.erase(subject=subject))
        self.grants = {id: grant for id, grant in self.grants.items() if grant[1] != subject}

    @rule(id=ids)
    def erase_record(self, id):
        self.forget({id} & self.records.keys(), self.memory.erase(records=[id]))

    @rule(lose_index=st.booleans())
    def reopen(self, lose_index):
        self.memory.close()
        if lose_index:
            shutil.rmtree(self.folder / "index", ignore_errors=True)
        self.open()

    @rule()
    def rebuild(self):
        assert self.memory.rebuild().passages == sum(len(record.texts) for record in self.records.values())

    @rule(id=ids, reader=st.sampled_from([None, *READERS]))
    def history(self, id, reader):
        if id in self.visible(reader):
            assert [each.text for each in self.view(reader).history(id)] == self.records[id].texts
        else:
            with pytest.raises(NotFound):
                self.view(reader).history(id)

    @invariant()
    def everyone_lists_and_recalls_what_the_model_shows(self):
        for reader in (None, *READERS):
            view, expected = (
                self.view(reader),
                [(id, self.records[id].texts[-1]) for id in self.visible(reader)],
            )
            assert [(record.id, record.text) for record in view.records()] == expected
            result = view.recall("code", limit=100, leads=True, profile="fast")
            shown = (*getattr(result, "evidence", ()), *result.leads)
            assert {(each.record.id, each.record.text) for each in shown} == set(expected)


@pytest.mark.parametrize("database", DATABASES)
def test_the_store_behaves_like_the_model(database):
    with database_settings(database), mock.patch.multiple(placement, FILL=3, LIMIT=5):
        run_state_machine_as_test(
            lambda: Machine(database), settings=settings(max_examples=6, stateful_step_count=25)
        )
