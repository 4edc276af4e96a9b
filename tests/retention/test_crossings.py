"""Where requests, sweeps, restores and causes meet."""

import shutil
from unittest import mock

import pytest

from attestmem import ALL, InvalidInput, ServiceUnavailable
from attestmem.ledger import signing
from attestmem.ledger.files.anchor import Anchor
from attestmem.projections import retirement
from attestmem.retention.expiry.policy import Policy
from attestmem.runtime.restoration import restore
from support.standin import StandInModels

LATEX = "Allergic to latex"


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock, attribution_seconds=3600)
    memory.remember(LATEX, subject="ann")
    return memory


@pytest.fixture
def restored(memory, open_memory, folder, clock):
    def restored(backup=None, **options):
        memory.close()
        restore(folder, backup, replace=True, models=StandInModels(), clock=clock, **options)
        return open_memory(clock=clock)

    return restored


def test_a_restriction_whose_request_was_lost_can_be_lifted(memory, restored, tmp_path):
    memory.grant("bot", subject=ALL)
    memory.maintenance.backup(tmp_path / "backup")
    memory.privacy.fulfil(memory.privacy.receive("restriction", subject="ann").id)
    memory = restored(tmp_path / "backup")
    privacy, bot = memory.privacy, memory.acting_as("bot")
    assert not list(bot.records())
    again, other = (privacy.fulfil(privacy.receive("restriction", subject="ann").id) for _ in range(2))
    privacy.lift(again.id)
    assert not list(bot.records())
    privacy.lift(other.id)
    assert list(bot.records())


def test_a_closed_erasure_request_does_not_name_the_person_as_a_recipient(memory):
    for reader in ("ann", "bot"):
        memory.grant(reader, subject="ann")
        assert list(memory.acting_as(reader).records())
    assert memory.privacy.fulfil(memory.privacy.receive("erasure", subject="ann").id).notify == ("bot",)


def test_a_cause_whose_request_was_lost_is_inferred_and_says_so(memory, restored, tmp_path):
    memory.remember("Prefers mornings", subject="bo")
    memory.grant("bot", subject="bo")
    bot = memory.acting_as("bot")
    receipts = [bot.recall(LATEX, subject=subject).receipt for subject in ("ann", "bo", "nobody")]
    with mock.patch.object(memory._runtime.attributor, "drain"):
        memory.maintenance.backup(tmp_path / "backup")
    shutil.rmtree(tmp_path / "backup" / "keys")
    audit = restored(tmp_path / "backup").audit
    assert [(each.cause, each.basis, each.possibly_erased) for each in map(audit.recall, receipts)] == [
        (cause, "request_lost", False) for cause in ("not_permitted", "below_threshold", "nothing_stored")
    ]
    assert "Likely cause: not permitted" in audit.explain(receipts[0]).text
    assert audit.report(tmp_path / "report").figures.bases["request_lost"] == 3


@pytest.mark.parametrize("by", ["sweep", "policy"])
def test_a_tombstone_outlasts_the_causes_that_depend_on_it(memory, clock, by):
    memory.erase(subject="ann")
    receipt = memory.recall(LATEX, subject="ann").receipt
    clock.advance(days=400)
    memory.retention.sweep() if by == "sweep" else memory.retention.set_policy(Policy())
    assert memory.audit.recall(receipt).cause == "was_erased"
    assert memory.audit.recall(memory.recall(LATEX, subject="ann").receipt).cause == "nothing_stored"


def test_no_fault_in_a_model_holds_up_an_erasure(memory, caplog):
    receipt = memory.acting_as("bot").recall(LATEX, subject="ann").receipt
    with mock.patch.object(memory._runtime.models, "embed", side_effect=RuntimeError(LATEX)):
        assert memory.erase(subject="ann").records_erased == 1
    assert memory.audit.recall(receipt).basis == "hidden_records_unjudged"
    assert LATEX not in caplog.text


def test_no_retired_key_goes_before_the_anchor_knows(memory, clock, folder, tmp_path, open_memory):
    memory.retention.set_policy(Policy(audit={"max_age": "7 months"}))
    assert list(memory.records())
    memory.maintenance.backup(tmp_path / "backup", keys_out=tmp_path / "unused")
    clock.advance(days=300)
    down = mock.patch.object(Anchor, "advance", side_effect=ServiceUnavailable("down"))
    with down, pytest.raises(ServiceUnavailable):
        memory.retention.sweep()
    retirement.finish(memory._store)
    # The ledger is lost at this moment, before any further checkpoint.
    with mock.patch.object(signing, "advance_anchor"):
        memory.close()
    (folder / "ledger.db").unlink()
    restore(folder, tmp_path / "backup", models=StandInModels(), clock=clock)
    assert [each.text for each in open_memory(clock=clock).records()] == [LATEX]


def test_a_laxer_policy_brings_no_expired_query_back(open_memory, clock, tmp_path):
    memory = open_memory(tmp_path / "keeping", clock=clock, keep_queries=True)
    old = memory.recall("An old question?").receipt
    clock.advance(days=31)
    new = memory.recall("A new question?").receipt
    memory.retention.set_policy(Policy(queries={"max_age": "90 days"}))
    assert [memory.audit.recall(each).query for each in (old, new)] == [None, "A new question?"]
    assert memory.verify().ok


def test_a_package_that_cannot_be_written_is_no_disclosure(memory, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InvalidInput, match="not a folder"):
        memory.privacy.export(memory.privacy.receive("access", subject="ann").id, tmp_path / "file" / "out")
    assert memory.privacy.disclosures("ann") == []
