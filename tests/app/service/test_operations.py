"""The rest of the calls over HTTP: what the client gives is what the store's own method returned."""

import pytest

from attestmem import CalibrationError
from attestmem.api.operation import Operation
from attestmem.retention.expiry.policy import Policy
from attestmem.runtime import restoration
from attestmem.service.identification import identifier
from support.servers.serving import connected, served, until
from support.standin import StandInModels

REFUND = "Refunded 240 EUR for the April invoice"


@pytest.fixture(params=["blocking", "async"])
def remote(request, url, token):
    with connected(request.param, url, token) as memory:
        yield memory


@pytest.fixture
def same(monkeypatch):
    """Checks a client's result against those that the store gave since the last check."""
    run, given = Operation.run, []

    def recording(operation, group, arguments):
        result = run(operation, group, arguments)
        if group._local:
            given.append((operation.name, result))
        return result

    def check(result):
        # The schedule sweeps and reads the policy in the background.
        assert result in [each for _, each in given], given[-1][0]
        given.clear()
        return result

    monkeypatch.setattr(Operation, "run", recording)
    return check


def test_facts_opinions_and_roles(remote, same, subject):
    record = same(remote.remember(REFUND, subject=subject, key="refund"))
    for opine in (remote.support, remote.challenge, remote.reverify):
        assert opine(record.id, source="branch", reason="Checked") is None
    assert same(remote.fact(subject=subject, key="refund")) == [record]
    receipt = remote.recall("Which invoice was refunded?", subject=subject).receipt
    assert same(remote.check_citations(receipt, ["made up"])).unsupported == ("made up",)
    remote.resolve(remote.recall("What is the blood type?", subject=subject).receipt, "asked_user")
    assert same(remote.grant_emergency(subject, subject=subject, reason="Unconscious")).emergency
    remote.assign_role(subject, "auditor")
    assert same(remote.roles())[subject] == ["auditor"]
    remote.remove_role(subject, "auditor")
    assert same(remote.erase_fact(subject=subject, key="refund")).records_erased == 1
    assert remote.erase_fact(subject=subject, key="other") is None


def test_retention(remote, same, subject):
    retention, policy = remote.retention, Policy(scopes={subject: {"max_age": "30 days"}})
    remote.remember(REFUND, subject=subject, scope=subject)
    same(retention.set_policy(policy, dry_run=True))
    same(retention.set_policy(policy))
    assert same(retention.policy()).policy == same(retention.policies())[-1].policy == policy
    hold = same(retention.hold(subject=subject, reason="A claim is pending"))
    assert hold in same(retention.holds_page()).items
    same(retention.preview(subject=subject))
    same(retention.release(hold.id))
    same(retention.sweep(dry_run=True))
    same(retention.sweep())
    certificate = same(remote.erase(subject=subject))
    certificate.verify(same(remote.maintenance.verifier_keys()).current)
    assert certificate.id in [each.id for each in same(retention.erasures_page()).items]


def test_privacy_requests(remote, same, subject, tmp_path):
    privacy = remote.privacy
    remote.get(remote.remember(REFUND, subject=subject).id)
    access, restriction, erasure = (
        same(privacy.receive(kind, subject=subject, note="By letter"))
        for kind in ("access", "restriction", "erasure")
    )
    same(privacy.extend(access.id, reason="Many records", months=1))
    same(privacy.export(access.id, tmp_path / "package"))
    assert REFUND in (tmp_path / "package" / "package.json").read_text()
    assert same(privacy.disclosures_page(subject, since="2001-01-01")).items
    same(privacy.fulfil(restriction.id))
    same(privacy.lift(restriction.id))
    refused = same(privacy.refuse(erasure.id, ground="legal_exception", reason="Tax law"))
    assert same(privacy.request(erasure.id)) == refused
    assert len(same(privacy.requests_page(subject=subject, closed=True)).items) == 3


def test_audit(remote, same, subject, tmp_path):
    audit, bot = remote.audit, remote.acting_as(subject)
    receipts = [bot.recall("Anything?", subject=subject).receipt for _ in range(3)]
    same(audit.recall(receipts[0]))
    same(audit.explain(receipts[0]))
    same(audit.reads_page(since="2001-01-01", until="2200-01-01"))
    assert [each.receipt for each in audit.reads(principal=subject, limit=2)] == receipts
    same(audit.write_proof(1, tmp_path / "proof"))
    same(audit.summary())
    assert audit.report(tmp_path / "report").index.exists()
    assert audit.report(tmp_path / "summary", min_count=11).index.exists()


def test_calibration(remote, same, subject):
    remote.remember(REFUND, subject=subject, ref="april")
    asked = {"question": "Which invoice was refunded?", "subject": subject}
    questions = [{**asked, "answerable": True, "evidence": ["april"]}]
    assert same(remote.calibration()).version == 0
    assert remote.evaluate(questions)
    with pytest.raises(CalibrationError, match="Too little data"):
        remote.calibrate(questions)


def test_a_calibration_is_fitted_over_http(memory, same):
    rows = [{"text": f"Parcel P{n} weighs {n} kilos", "subject": f"s{n}", "ref": "a"} for n in range(40)]
    memory.remember_many(rows)
    questions = [
        {"question": f"Parcel P{n} weighs what?", "subject": f"s{n}", "answerable": True, "evidence": ["a"]}
        for n in range(40)
    ]
    with served(memory) as url, connected("blocking", url, memory.tokens.create("owner").token) as remote:
        assert same(remote.calibrate(questions, max_unsupported=0.2)) == memory.calibration()
        assert remote.calibration().version == 1


def test_maintenance_and_that_a_restore_revives_no_token(open_memory, same, folder, tmp_path):
    memory = open_memory()
    owner, doomed = (memory.tokens.create(name) for name in ("owner", "bot"))
    with served(memory) as url, connected("blocking", url, owner.token) as remote:
        same(remote.rebuild())
        same(remote.maintenance.rotate_signing_key())
        same(remote.maintenance.backup(tmp_path / "backup"))
        later = same(remote.tokens.create("bot"))
        for each in (doomed, later):
            remote.tokens.revoke(each.id)
    memory.close()
    restoration.restore(folder, tmp_path / "backup", replace=True, models=StandInModels())
    whose = identifier(open_memory())
    assert [whose(each.token) for each in (owner, doomed, later)] == ["owner", None, None]


def test_a_server_sweeps_by_itself(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.retention.set_policy(Policy(content={"max_age": "1 day"}))
    memory.remember(REFUND, subject="s")
    clock.advance(days=2)
    with served(memory):
        assert until(memory.retention.erasures)
