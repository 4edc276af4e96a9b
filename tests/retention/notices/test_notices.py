import csv
import shutil

import pytest

from attestmem import ALL, Denied, ErasureHeld, InvalidInput, NotFound, verify_offline
from attestmem.runtime.restoration import restore
from support import bytescan, killing
from support.commands import run
from support.standin import StandInModels

ANA, BEN = "ana-48201", "ben-77310"


def fill(memory):
    for subject in (ANA, BEN):
        memory.remember("Owes 240 EUR", subject=subject, scope="billing", ref=f"invoice-of-{subject}")
        memory.remember("Has asthma", subject=subject, scope="chart", ref=f"chart-of-{subject}")
    memory.grant("crm", subject=ANA)
    memory.privacy.add_consumer("crm")
    return memory.acting_as("crm").privacy


def told(privacy):
    return [(each.kind, each.subject, each.refs, each.whole) for each in privacy.notices()]


ANAS_ERASURE = ("erasure", ANA, (f"invoice-of-{ANA}", f"chart-of-{ANA}"), True)


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_a_notice_holds_the_identifiers_until_it_is_confirmed(self, memory, folder):
        crm = fill(memory)
        memory.correct(next(memory.records(ANA)).id, "Owes 24 EUR")
        request = memory.privacy.fulfil(memory.privacy.receive("erasure", subject=ANA).id)
        certificate = memory.retention.certificate(request.certificate)
        assert told(crm) == [("rectification", ANA, (f"invoice-of-{ANA}",), False), ANAS_ERASURE]
        assert certificate.notices_open == 2
        certificate.verify(certificate.verifier_key)
        assert [(each.consumer, each.state) for each in request.notices] == [("crm", "open")]
        assert ANA in bytescan.readable(memory)
        keys = bytescan.slots(folder)
        for notice in crm.notices() * 2:
            crm.acknowledge(notice.id)
        assert [each.state for each in memory.privacy.request(request.id).notices] == ["confirmed"]
        assert crm.notices() == memory.privacy.deliveries() == []
        assert ANA not in bytescan.readable(memory)
        destroyed = {keys[slot] for slot in keys.keys() - bytescan.slots(folder).keys()}
        assert len(destroyed) == 2
        assert not bytescan.found(folder, {*destroyed, *bytescan.spellings(ANA)})
        memory.verify()


def test_a_store_with_no_consumer_leaves_no_notice(memory):
    memory.remember("Has asthma", subject=ANA)
    assert "notice" not in memory.erase(subject=ANA).note.lower()
    assert memory.privacy.deliveries() == []


def test_a_consumer_hears_only_of_what_it_could_read_was_given_or_wrote(memory):
    fill(memory)
    memory.grant("billing", subject=ALL, scope="billing")
    memory.grant("newsletter", subject=ALL, scope="marketing")
    memory.grant("feed", subject=ALL, actions=("write",))
    memory.grant("idle-feed", subject=ALL, actions=("write",))
    memory.acting_as("feed").remember("Seen today", subject=BEN, scope="chart", ref="visit")
    past = memory.grant("reader", subject=BEN, scope="chart")
    memory.acting_as("reader").get(next(each.id for each in memory.records(BEN) if each.text == "Has asthma"))
    memory.revoke(past.id)
    memory.revoke(memory.grant("former", subject=BEN).id)
    consumers = ("crm", "billing", "newsletter", "feed", "idle-feed", "reader", "former")
    for consumer in consumers:
        memory.privacy.add_consumer(consumer)
    memory.erase(subject=BEN)
    heard = {each: [refs for _, _, refs, _ in told(memory.acting_as(each).privacy)] for each in consumers}
    assert {consumer: refs for consumer, refs in heard.items() if refs} == {
        "billing": [(f"invoice-of-{BEN}",)],
        "feed": [("visit",)],
        "reader": [(f"chart-of-{BEN}",)],
    }


def test_what_happens_to_hidden_records_leaves_the_same_notices_as_nothing(open_memory, tmp_path):
    heard = []
    for crowded in (False, True):
        memory = open_memory(tmp_path / str(crowded))
        memory.grant("crm", subject=ANA, scope="billing")
        memory.privacy.add_consumer("crm")
        memory.remember("Owes 240 EUR", subject=ANA, scope="billing", ref="invoice")
        for subject, scope in [(ANA, "psychiatry"), (BEN, "billing")] * crowded:
            hidden = [memory.remember(text, subject=subject, scope=scope, ref=text) for text in "ab"]
            memory.correct(hidden[0].id, "c")
            memory.erase(records=[hidden[0].id])
            for kind in ("restriction", "objection"):
                memory.privacy.fulfil(memory.privacy.receive(kind, subject=subject, scope=scope).id)
        memory.erase(subject=BEN)
        memory.erase(subject=ANA)
        heard.append(told(memory.acting_as("crm").privacy))
    assert heard[0] == heard[1] == [("erasure", ANA, ("invoice",), True)]


def test_erasing_a_person_does_not_ask_for_the_erasure_of_whoever_mentions_them(memory):
    crm = fill(memory)
    memory.remember("Came with her brother", subject=ANA, mentions=[BEN], ref="visit")
    memory.erase(subject=BEN)
    assert told(crm) == [("erasure", ANA, ("visit",), False)]


def test_a_certificate_counts_only_the_notices_about_what_it_erased(memory):
    fill(memory)
    erased, kept = memory.records(ANA)
    for record in (erased, kept):
        memory.correct(record.id, "Corrected")
    assert memory.erase(records=[erased.id]).notices_open == 2


def test_a_held_erasure_is_announced_when_it_goes_ahead(memory):
    crm = fill(memory)
    hold = memory.retention.hold(subject=ANA, reason="A claim")
    with pytest.raises(ErasureHeld):
        memory.erase(subject=ANA)
    assert told(crm) == []
    memory.retention.release(hold.id)
    assert told(crm) == [ANAS_ERASURE]


def test_an_unconfirmed_notice_becomes_overdue_and_then_lapses(open_memory, clock, tmp_path):
    memory = open_memory(clock=clock)
    crm = fill(memory)
    memory.retention.set_policy({"scopes": {"billing": {"max_age": "10 days"}}})
    clock.advance(days=11)
    memory.retention.sweep()
    (notice,) = crm.notices()
    assert told(crm) == [("expiry", ANA, (f"invoice-of-{ANA}",), False)]
    assert memory.privacy.deliveries(overdue=True) == []
    clock.advance(days=8)
    assert [(each.notice, each.state) for each in memory.privacy.deliveries(overdue=True)] == [
        (notice.id, "open")
    ]
    clock.advance(days=23)
    memory.retention.sweep()
    assert crm.notices() == [] and f"invoice-of-{ANA}" not in bytescan.readable(memory)
    assert [each.state for each in memory.privacy.deliveries(overdue=True)] == ["lapsed"]

    out = tmp_path / "report"
    memory.audit.report(out, since=clock.now.replace(day=1))
    with next(out.rglob("notices.csv")).open(encoding="utf-8-sig") as file:
        assert [(row["id"], row["principal"], row["deadline"]) for row in csv.DictReader(file)] == [
            (notice.id, "crm", "overdue")
        ]
    assert "1 notice that a system downstream has not confirmed" in (out / "index.html").read_text()
    verify_offline(out, key=out / "key.vkey")
    crm.acknowledge(notice.id)
    assert memory.privacy.deliveries() == []


def test_who_may_do_what(memory):
    crm = fill(memory)
    memory.assign_role("dpo", "privacy_officer")
    officer, other = memory.acting_as("dpo").privacy, memory.acting_as("other").privacy
    for call in (lambda: other.add_consumer("other"), other.deliveries, other.consumers, other.send_notices):
        with pytest.raises(Denied):
            call()
    with pytest.raises(Denied):
        officer.add_consumer("other", url="https://crm.example/notices")
    assert memory.privacy.add_consumer("other", url="https://crm.example/notices").secret.startswith("whsec_")
    changed = officer.add_consumer("other", keep_days=5)
    assert (changed.url, changed.keep_days, changed.secret) == ("https://crm.example/notices", 5, None)
    memory.erase(subject=ANA)
    (notice,) = crm.notices()
    assert other.notices() == officer.notices() == []
    for id in (notice.id, "0" * 32, "\0"):
        with pytest.raises(NotFound):
            other.acknowledge(id)
    officer.remove_consumer("crm")
    assert [each.principal for each in officer.consumers()] == ["other"]
    assert ANA not in bytescan.readable(memory)


@pytest.mark.parametrize(
    "url", ["crm.example", "ftp://crm.example", "http://crm.example", "https://a:b@crm.example"]
)
def test_a_url_that_would_expose_a_notice_is_refused(memory, url):
    with pytest.raises(InvalidInput, match="url must"):
        memory.privacy.add_consumer("crm", url=url)
    assert memory.privacy.consumers() == []


@pytest.mark.parametrize("lost", ["nothing", "the keys and the ledger"])
def test_open_notices_survive_restores_and_confirmed_ones_stay_closed(open_memory, folder, tmp_path, lost):
    memory = open_memory()
    crm = fill(memory)
    first, second = memory.records(ANA)
    memory.correct(first.id, "Owes 24 EUR")
    memory.maintenance.backup(tmp_path / "backup")
    memory.correct(second.id, "Has mild asthma")
    for notice in crm.notices():
        crm.acknowledge(notice.id)
    memory.erase(subject=ANA)
    before = crm.notices()
    for _ in range(2):
        memory.close()
        if lost != "nothing":
            shutil.rmtree(folder / "keys" / "slots")
            (folder / "ledger.db").unlink()
        restore(folder, tmp_path / "backup", replace=True, models=StandInModels())
        memory = open_memory()
        crm = memory.acting_as("crm").privacy
        assert crm.notices() == before and told(crm) == [ANAS_ERASURE]
    crm.acknowledge(before[0].id)
    memory.close()
    restore(folder, tmp_path / "backup", replace=True, models=StandInModels())
    memory = open_memory()
    assert memory.privacy.deliveries() == [] and ANA not in bytescan.readable(memory)
    memory.verify()


@pytest.mark.parametrize("step", [0, 1, 4])
def test_a_killed_erasure_leaves_its_notice_or_did_not_happen(open_memory, folder, step):
    with open_memory() as memory:
        fill(memory)
    assert killing.run(killing.erase, folder, {}, ANA, step=step) is None
    memory = open_memory()
    assert told(memory.acting_as("crm").privacy) == ([] if list(memory.records(ANA)) else [ANAS_ERASURE])


def test_the_commands(open_memory, folder):
    with open_memory() as memory:
        memory.remember("Has asthma", subject=ANA, ref="chart")
        memory.grant("crm", subject=ANA)

    def attestmem(*arguments):
        return run(*arguments, "--store", folder)

    assert "crm  polls" in attestmem("consumer", "add", "crm").out
    attestmem("erase", "--subject", ANA, "--yes")
    assert "1 open notice" in attestmem("consumer", "list").out
    assert "erasure to crm" in attestmem("notice", "status").out
    assert f"{ANA}  the person  refs: chart" in attestmem("notice", "list", "--as", "crm").out
    (notice,) = attestmem("notice", "list", "--as", "crm", "--json").json()
    assert attestmem("notice", "acknowledge", notice["id"], "--as", "crm").code == 0
    assert "No notice is open" in attestmem("notice", "send").out
    assert attestmem("consumer", "remove", "crm").code == 0
