"""Each role's work in Chromium."""

import json
import re
import shutil
import threading
import zipfile
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from attestmem.api.privacy import Privacy
from attestmem.audit.verify.offline import verify_offline
from attestmem.console.web import dispatch
from attestmem.memory import Memory
from support.servers.console import AUDITOR, OFFICER, OWNER, bank


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with bank(tmp_path_factory.mktemp("console") / "bank") as site:
        yield site


def test_the_check_of_a_page_can_fail(check):
    for title, body in (("Unlabelled", "<input>"), ("Too wide", f"<p class='nowrap'>{'wide ' * 30}</p>")):
        page = SimpleNamespace(title=title.strip, content=f"<html lang=en><title>.</title>{body}".strip)
        with pytest.raises(AssertionError, match=title):
            check(page)


def test_an_officer_takes_an_erasure_from_the_list_to_its_certificate(site, signed_in):
    officer = signed_in(OFFICER)
    expect(officer.page.locator("tbody tr").first).to_contain_text("Overdue")
    officer.click("View", row="Rosa Keller")
    officer.click("Link subjects")
    officer.click("Link", row="rosa.keller@example.org")
    officer.click("The request")
    officer.click("Preview the answer")
    officer.sees("Not reviewed: 1 mention")
    officer.click("Review them")
    officer.sees("statements by post", "can co-sign")
    officer.page.get_by_label("It is them").check()
    officer.click("Save the decisions")
    officer.click("Preview the answer")
    assert (officer.figure("Erased now"), officer.figure("Inside a minimum")) == ("6", "2")
    officer.fill("Reason", "No duty to keep them applies.")
    officer.confirm("Erase")
    officer.sees("Completed")
    assert site.memory.retention.erasures()[-1].reason == "No duty to keep them applies."
    note = officer.download("Download the certificate")
    assert verify_offline(note, key=site.memory.verify().verifier_key).kind == "certificate"
    officer.fill("Addressed to", "Ms Keller")
    assert "Ms Keller" in officer.download("Download the letter").read_text()
    officer.click("What the certificate says")
    assert officer.figure("Records erased") == "6"
    assert not [each for each in site.memory.records() if "Rosa" in each.text or each.subject == "C-1041"]
    officer.click("Notices")
    expect(officer.page.locator("tbody tr", has_text="Erasure").first).to_contain_text("crm")


def test_an_officer_takes_an_access_request_from_intake_to_its_package(site, signed_in, monkeypatch):
    officer = signed_in(OFFICER)
    officer.click("Log a request")
    officer.find("varga ilse")
    officer.click("Ilse Varga")
    officer.fill("Received on", "2999-01-01")
    officer.fill("Note", "By <b>letter</b>")
    officer.click("Log the request")
    expect(officer.page.get_by_role("alert")).to_be_focused()
    expect(officer.page.get_by_label("Note")).to_have_value("By <b>letter</b>")
    officer.fill("Received on", "")
    officer.click("Log the request")
    officer.sees("By <b>letter</b>")
    officer.click("Check the package")
    officer.withhold("replacement card", "A trade secret")
    release, make = threading.Event(), Privacy.package
    monkeypatch.setattr(
        Privacy, "package", lambda *given, **terms: release.wait(60) and make(*given, **terms)
    )
    with officer.page.expect_download() as started:
        officer.page.get_by_text("Download the package").click()
        expect(waiting := officer.page.get_by_text("Still working")).to_be_visible()
        release.set()
    expect(waiting).to_be_hidden()
    with zipfile.ZipFile(started.value.path()) as archive:
        package = json.loads(archive.read("package.json"))
        assert "A trade secret" in archive.read("package.html").decode()
    assert package["records_withheld"] == 1
    assert "The overdraft limit is 1,000 EUR." in [each["text"] for each in package["records"]]
    officer.click("Go on to close the request")
    officer.confirm("Close the request")
    officer.click("C-1043")
    officer.sees("Completed", "lending-agent", "Records schedule, item 4.2")


def test_an_officer_sees_what_a_hold_keeps_and_what_a_policy_would_erase(site, signed_in):
    officer = signed_in(OFFICER)
    officer.click("View", row="Tomas Reyl")
    officer.click("Preview the answer")
    officer.sees("legal claims keeps 2 records in accounts")
    officer.fill("Reason", "The claim is all that needs them.")
    officer.confirm("Erase")
    officer.click("See the holds")
    officer.click("Release", row="claim 2291")
    assert officer.figure("Erased on release") == "2"
    officer.confirm("Release the hold")
    officer.sees("No hold is in force")

    officer.click("Disposal")
    officer.page.locator("tr", has_text="C-1046").get_by_role("checkbox").check()
    officer.confirm("Approve their destruction")
    officer.click("Preview a sweep")
    officer.confirm("Sweep now")
    officer.sees("The sweep destroyed 1 record.")

    officer.click("Policy")
    written = officer.page.get_by_label("Policy", exact=True).input_value()
    officer.fill("Policy", written.replace('"90 days"', '"10 days"'))
    officer.click("Preview the change")
    chats = [each for each in site.memory.records() if each.scope == "chat"]
    assert officer.figure("Erased at once") == str(len(chats)) != "0"
    officer.click("Edit it further")
    edited = officer.page.get_by_label("Policy", exact=True).input_value()
    officer.fill("Policy", edited.replace('"10 days"', '"60 days"'))
    officer.click("Preview the change")
    officer.confirm("Put it in force")
    assert site.memory.retention.policy().policy.scopes["chat"].max_age == "60 days"


def test_an_auditor_finds_why_an_agent_abstained_and_takes_the_proof(site, signed_in, tmp_path, monkeypatch):
    site.memory.remember("The mortgage rate is 3 percent.", subject="C-1045", scope="mortgages")
    agent = site.memory.acting_as("support-agent")
    agent.recall("What is the mortgage rate?", subject="C-1045", reference="TICKET-9")
    auditor = signed_in(AUDITOR)
    since = auditor.page.get_by_label("From").input_value()
    assert auditor.figure("Recalls") == str(
        len(list(site.memory.audit.reads(operation="recall", since=since)))
    )
    auditor.click("Not permitted")
    assert set(auditor.page.locator("tbody .badge").all_inner_texts()) == {"Not permitted"}
    auditor.fill("Receipt or reference", "TICKET-9")
    auditor.click("Open")
    auditor.sees("Not permitted", "The caller was not told this")
    assert not re.search("mortgage|C-1045|Kai|TICKET", auditor.page.content())

    release, verify = threading.Event(), Memory.verify
    monkeypatch.setattr(dispatch, "PATIENCE", 0)
    monkeypatch.setattr(Memory, "verify", lambda memory: release.wait(60) and verify(memory))
    auditor.click("Integrity and reports")
    auditor.page.get_by_role("button", name="Verify the log").click()
    expect(auditor.page.get_by_role("progressbar", name="Verifying the log")).to_be_visible()
    auditor.page.wait_for_load_state()
    auditor.look()
    release.set()
    auditor.sees("The log verifies.")
    auditor.click("Make the report")
    shutil.unpack_archive(auditor.download("Download the report"), tmp_path, "zip")
    assert verify_offline(tmp_path / "report", key=site.memory.verify().verifier_key).kind == "bundle"


def test_an_owner_tries_a_recall_by_keyboard_and_manages_access(site, signed_in):
    owner = signed_in(OWNER)
    owner.sees("Calibration in force", "Threshold")
    owner.click("Try a recall")
    keyboard = owner.page.keyboard
    for key in ("Tab", "Enter"):  # The link that skips the menu.
        keyboard.press(key)
    for text in ("What is the overdraft limit?", "support-agent", "C-1045"):
        keyboard.press("Tab")
        keyboard.insert_text(text)
    keyboard.press("Enter")
    owner.sees("The overdraft limit is 1,500 EUR.")
    owner.fill("As the principal", "lending-agent")
    owner.click("Recall")
    owner.sees("No match", "Not permitted")
    assert "1,500" not in owner.page.content()

    owner.click("Roles")
    owner.fill("To the principal", "eva")
    owner.choose("Role", "Auditor")
    owner.click("Assign the role")
    owner.click("Grants")
    owner.fill("To the principal", "eva")
    owner.fill("Subject", "C-1045")
    owner.click("Give the grant")
    assert (site.memory.roles()["eva"], len(site.memory.grants("eva"))) == (["auditor"], 1)
    owner.click("Revoke", row="eva")
    owner.confirm("Revoke the grant")
    assert site.memory.grants("eva") == []
    owner.click("Tokens")
    owner.fill("For the principal", "support-agent")
    owner.fill("Label", "Pilot")
    owner.click("Create the token")
    token = owner.page.locator("#secret").inner_text()
    with Memory.connect(site.url, token=token) as agent:
        assert list(agent.records("C-1045"))
    owner.page.reload()
    assert token not in owner.page.content()
    owner.click("Exposure", row="Pilot")
    assert "C-1045" in owner.download("Download the people as CSV").read_text()
    owner.click("Tokens")
    owner.click("Revoke", row="Pilot")
    owner.confirm("Revoke the token")
    assert site.memory.tokens.identify(token) is None
