import csv
import io
import json
import sys

import pytest

from attestmem import Certificate, Memory
from attestmem.cli import prompts
from attestmem.retention.expiry.policy import Policy
from support.commands import run
from support.servers.serving import served


@pytest.fixture
def command(open_memory, folder):
    with open_memory() as memory:
        record = memory.remember("Takes warfarin", subject="Ana")
        memory.grant("=bot\x1b[2J", subject="Ana", purpose='=HYPERLINK("x")')
        memory.acting_as("=bot\x1b[2J").get(record.id)
    return lambda *arguments: run(*arguments, "--store", folder)


def test_erase_shows_what_would_go_and_needs_a_yes(command, tmp_path):
    shown, refused = (command("erase", "--subject", "Ana", *flags) for flags in (["--dry-run", "--yes"], []))
    assert (shown.code, refused.code, shown.out) == (0, 2, refused.out)
    assert "Would erase 1 record" in shown.out
    assert "=bot\\x1b[2J: 1 record in 1 read" in shown.out
    assert command("erase", "--subject", "Ana", "--yes", "--certificate", tmp_path / "no" / "file").code == 2
    assert command("erasures", "--json").json() == []
    file = tmp_path / "certificate.txt"
    assert "Erased 1 record" in command("erase", "--subject", "Ana", "--yes", "--certificate", file).out
    certificate = Certificate.read(file.read_text())
    certificate.verify(command("verify", "--json").json()["verifier_key"])
    assert command("erasures", certificate.id).out == certificate.note
    assert command("erase", "--subject", "Bo", "--yes", "--certificate", file).code == 2


@pytest.mark.parametrize(("typed", "agrees"), [("y\n", True), ("\n", False), ("", False)])
def test_at_a_terminal_only_a_yes_goes_ahead(monkeypatch, typed, agrees):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Terminal(typed))
    monkeypatch.setattr(sys, "stderr", Terminal())
    if agrees:
        prompts.confirm("Erase?", needs_yes="")
    else:
        with pytest.raises(ValueError, match="not confirmed"):
            prompts.confirm("Erase?", needs_yes="")
    assert "cannot be undone" in sys.stderr.getvalue()


def test_a_policy_and_a_sweep_from_the_command_line(command, tmp_path):
    file = tmp_path / "policy.toml"
    file.write_text('[content]\nmax_age = "1 year"\n[scopes.chta]\nmax_age = "1 day"\n')
    assert "chta" in command("policy", file, "--dry-run").err
    assert command("policy", "--json").json()["version"] == 0
    assert command("policy", file).out == "Version 1 is in force.\n"
    file.write_text(command("policy").out)
    assert not command("policy", file, "--json").json()["changed"]
    assert command("sweep").out == "Nothing is due.\n"


def test_a_policy_that_expires_stored_records_needs_a_yes(open_memory, folder, clock, tmp_path):
    clock.now = clock.now.replace(year=2020)
    with open_memory(clock=clock) as memory:
        memory.remember("Takes warfarin", subject="Ana")
    file = tmp_path / "policy.toml"
    file.write_text('content.max_age = "1 year"')
    assert run("policy", file, "--store", folder).code == 2
    assert "next sweep to erase: 1 record" in run("policy", file, "--yes", "--store", folder).out
    assert run("sweep", "--dry-run", "--store", folder).out.startswith("Would erase 1 record.\n")
    assert run("sweep", "--json", "--store", folder).json()["records"] == 1


def test_an_erasure_request_under_a_hold_from_the_command_line(command):
    hold = command("hold", "--subject", "Ana", "--reason", "case 7", "--json").json()["id"]
    received = ("request", "receive", "erasure", "--subject", "Ana", "--received-on", "2020-01-31", "--json")
    request = command(*received).json()["id"]
    assert "OVERDUE" in command("request", "list", "--overdue").out
    asked = command("request", "fulfil", request)
    assert (asked.code, hold in asked.out) == (2, True)
    assert "legal hold" in command("request", "fulfil", request, "--yes").out
    assert "Erased 1 record" in command("hold", "--release", hold, "--yes").out
    shown = command("request", "show", request).out
    assert ("completed" in shown, "to notify" in shown, "Ana" in shown) == (True, True, False)


def test_the_disclosure_list_is_text_in_a_spreadsheet(command, tmp_path):
    file = tmp_path / "list.csv"
    assert command("disclosures", "--subject", "Ana", "--out", file).code == 0
    (row,) = csv.DictReader(io.StringIO(file.read_text("utf-8-sig")))
    assert (row["recipient"], row["purpose"]) == ("'=bot\\x1b[2J", '\'=HYPERLINK("x")')


def test_an_officer_can_do_it_all_over_http(memory, tmp_path):
    memory.remember("Takes warfarin", subject="Ana", metadata={"dose": 5})
    memory.assign_role("dpo", "privacy_officer")
    token = memory.tokens.create("dpo").token
    with served(memory) as url, Memory.connect(url, token=token) as officer:
        policy = Policy(scopes={"chat": {"max_age": "30 days"}})
        assert officer.retention.set_policy(policy).version == 1
        assert officer.retention.policy().policy == policy
        assert officer.retention.sweep().outcome == "swept"
        assert officer.retention.preview(subject="Ana") == memory.retention.preview(subject="Ana")
        request = officer.privacy.receive("access", subject="Ana", received_on="2020-01-31")
        officer.privacy.export(request.id, tmp_path / "out")
        (row,) = json.loads((tmp_path / "out" / "package.json").read_text())["records"]
        assert (row["text"], row["metadata"]) == ("Takes warfarin", {"dose": 5})
        assert officer.privacy.fulfil(request.id) == memory.privacy.request(request.id)
        assert officer.privacy.disclosures("Ana") == memory.privacy.disclosures("Ana")
        assert officer.privacy.fulfil(officer.privacy.receive("erasure", subject="Ana").id).records == 1
