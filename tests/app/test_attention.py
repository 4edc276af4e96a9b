"""`status().attention` names each thing to act on while it lasts, and nothing else."""

from pathlib import Path
from typing import get_args
from unittest import mock

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from attestmem import IntegrityError, telemetry
from attestmem.audit.witness.notary import Notary
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.models.inference import Models
from attestmem.runtime import attention
from attestmem.runtime.restoration import restore
from support.servers.serving import free_port
from support.standin import StandInModels


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.people.register("C-1", names=["Rosa Keller"])
    memory.remember("The dose is 5 mg", subject="C-1")
    memory.assign_role("inspector", "auditor")
    assert memory.status().attention == ()
    return memory


def kinds(memory):
    return {each.kind: each.count for each in memory.status().attention}


def test_a_request_needs_attention_once_it_is_overdue_and_until_it_is_answered(memory, clock):
    request = memory.privacy.receive("restriction", subject="C-1").id
    assert kinds(memory) == {}
    clock.advance(days=92)
    assert kinds(memory) == kinds(memory.acting_as("inspector")) == {"overdue_requests": 1}
    memory.privacy.fulfil(request)
    assert kinds(memory) == {}


def test_mentions_are_told_to_officers_and_to_auditors_only_once_the_log_has_them(memory, clock):
    inspector, request = (
        memory.acting_as("inspector"),
        memory.privacy.receive("restriction", subject="C-1").id,
    )
    assert kinds(memory) == {}
    first, _ = (memory.remember(f"Rosa Keller, {n}", subject="C-2").id for n in range(2))
    assert (kinds(memory), kinds(inspector)) == ({"unreviewed_mentions": 2}, {})
    memory.privacy.dismiss(request, [first])
    memory.privacy.fulfil(request)
    assert kinds(memory) == kinds(inspector) == {"unreviewed_mentions": 1}
    clock.advance(days=31)
    assert kinds(memory) == {}


def test_notices_need_attention_until_they_are_confirmed(memory, clock):
    memory.grant("crm", subject="C-1")
    memory.privacy.add_consumer("crm")
    memory.erase(subject="C-1")
    assert kinds(memory) == {"unconfirmed_notices": 1}
    clock.advance(days=35)
    assert kinds(memory) == {"overdue_notices": 1}
    memory.privacy.remove_consumer("crm")
    assert kinds(memory) == {}


def test_a_late_sweep_and_an_awaited_approval_need_attention(memory, clock):
    memory.retention.set_policy({"content": {"max_age": "30 days", "review": True}})
    assert kinds(memory) == {}
    clock.advance(days=31)
    assert kinds(memory) == {"awaiting_approval": 1, "late_sweep": 1}
    memory.retention.approve([each.record for each in memory.retention.due()])
    memory.retention.sweep()
    assert kinds(memory) == {}


def test_a_failed_verification_stands_until_one_passes(memory, open_memory, folder, clock):
    failing = mock.patch("attestmem.ledger.verification.check_log", side_effect=IntegrityError("altered", 7))
    with failing, pytest.raises(IntegrityError):
        memory.verify()
    memory.close()
    memory = open_memory(clock=clock)
    assert "at position 7" in memory.status().attention[0].sentence
    memory.verify()
    assert kinds(memory) == {}


def test_only_an_owner_is_told_why_a_model_does_not_load(memory, open_memory, tmp_path, clock):
    memory.close()
    memory = open_memory(models=Models(embedder=tmp_path / "absent"), clock=clock)
    (owners,), (auditors,) = memory.status().attention, memory.acting_as("inspector").status().attention
    assert owners.kind == auditors.kind == "models"
    assert "absent" in owners.sentence and "absent" not in auditors.sentence


def test_a_restore_needs_attention_until_it_is_confirmed(memory, open_memory, folder, clock, tmp_path):
    memory.maintenance.backup(tmp_path / "backup")
    memory.remember("Lost", subject="C-1")
    memory.close()
    restore(folder, tmp_path / "backup", replace=True, models=StandInModels(), clock=clock)
    memory = open_memory(clock=clock)
    assert kinds(memory) == {"restore": 1}
    memory.maintenance.confirm_restore()
    assert kinds(memory) == {}


def test_a_witness_lags_once_an_hour_has_passed(memory, open_memory, clock, tmp_path):
    notary = Notary.create(tmp_path / "w", "silent", [VerifierKey.parse(memory.verify().verifier_key)], None)
    memory.close()
    address = {"url": f"http://127.0.0.1:{free_port()}", "key": str(notary.key)}
    memory = open_memory(clock=clock, witnesses=[address], checkpoint_seconds=360)
    assert kinds(memory) == {}
    clock.advance(hours=2)
    assert kinds(memory) == {"lagging_witness": 1}


def test_each_kind_has_a_gauge_and_an_alert(memory, clock, monkeypatch):
    provider = MeterProvider([reader := InMemoryMetricReader()])
    monkeypatch.setattr(telemetry, "_instruments", lambda: telemetry._instruments_of(provider))
    memory.privacy.receive("access", subject="C-1", received_on="2025-12-01")
    memory._runtime.catch_up()
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    (gauge,) = (each for each in metrics if each.name == "attestmem.attention")
    every = get_args(attention.AttentionKind)
    values = {point.attributes["attestmem.kind"]: point.value for point in gauge.data.data_points}
    assert values == dict.fromkeys(every, 0) | {"overdue_requests": 1}
    rules = (Path(__file__).parents[2] / "deploy" / "alerts.yaml").read_text()
    assert [kind for kind in every if kind not in rules] == []


def test_a_report_says_what_an_auditor_is_told_and_which_mentions_were_left(memory, tmp_path):
    memory.remember("Came with Rosa Keller", subject="C-2")
    memory.privacy.fulfil(memory.privacy.receive("restriction", subject="C-1").id)
    memory.privacy.receive("access", subject="C-1", received_on="2025-12-01")
    report = memory.audit.report(tmp_path / "report")
    page, told = report.index.read_text(), memory.acting_as("inspector").status().attention
    assert len(told) == 2 and all(each.sentence in page for each in told)
    assert report.figures.unreviewed_mentions == 1 and "open requests" not in page
    assert "among them that were held out" in page
