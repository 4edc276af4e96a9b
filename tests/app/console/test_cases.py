"""Pages tell the truth and can be got about in: in Chromium, and again on PostgreSQL with two workers."""

import json
import zipfile
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import pytest
from playwright.sync_api import expect

from attestmem import ALL, IntegrityError, Memory, NotFound
from attestmem.console import sample
from attestmem.console.web.context import PAGE_SIZE
from attestmem.runtime.attention import note_verification
from support.commands import run
from support.servers.console import AUDITOR, OFFICER, OWNER
from support.servers.databases import DATABASES, database_settings
from support.servers.serving import served
from support.standin import StandInModels

POLICY = {"scopes": {"old": {"max_age": "10 days", "review": True}}}


@pytest.fixture(scope="module", params=DATABASES)
def site(request, tmp_path_factory):
    models, clock = StandInModels(), sample.PastClock()
    with (
        database_settings(request.param) as chosen,
        mock.patch.dict("os.environ", {f"ATTESTMEM_{name.upper()}": chosen[name] for name in chosen}),
        Memory.open(tmp_path_factory.mktemp("cases") / "store", clock=clock, models=models) as memory,
    ):
        memory.retention.set_policy(POLICY)
        rows = [{"text": f"Old {n}", "subject": "OLD", "scope": "old"} for n in range(PAGE_SIZE + 1)]
        old = [each.id for each in memory.remember_many(rows)]
        derived = memory.remember("Derived", subject="OLD", derived_from=old[:1]).id
        clock.behind *= 0
        memory.assign_role(sample.STAFF[OFFICER], "privacy_officer")
        memory.assign_role(sample.STAFF[AUDITOR], "auditor")
        memory.grant("mailer", subject=ALL, purpose="Marketing")
        tokens = {role: memory.tokens.create(name).token for role, name in sample.STAFF.items()}
        with served(memory, workers=2 if chosen else 1) as url:
            yield SimpleNamespace(memory=memory, tokens=tokens, url=url, old=old, derived=derived)


def person(site, subject, name, *texts, kind=None, **terms):
    """Gives the address of their request, if they make one, and their records' ids."""
    site.memory.people.register(subject, names=[name], identifiers=[f"{subject}@example.org"])
    ids = [site.memory.remember(text, subject=subject).id for text in texts]
    return kind and f"/requests/{site.memory.privacy.receive(kind, subject=subject, **terms).id}", *ids


def packed(officer):
    with zipfile.ZipFile(officer.download("Download the package")) as archive:
        return json.loads(archive.read("package.json"))


def test_a_package_is_checked_decided_on_and_not_closed_when_outdated(site, signed_in, real_recogniser):
    texts = ("Her ex-husband Viktor Brandt, phone +49 30 5550 9911, has debts", "The lodger left", "A secret")
    at, *_ = person(site, "A-1", "Rosa Keller", *texts, kind="access")
    (officer := signed_in(OFFICER)).open(f"{at}/package")
    assert officer.page.locator("mark").all_inner_texts() == ["Viktor Brandt", "+49 30 5550 9911"]
    officer.sees("names no controller")
    officer.withhold("A secret", "Serious harm")
    officer.fill("Passage", "lodger")
    officer.click("Mask it")
    officer.click("Unmask Viktor Brandt")
    officer.click("Undo", row="Unmask “Viktor Brandt”")
    officer.choose("Language", "German")
    package = packed(officer)
    assert [each["text"].replace("[andere Person]", "#") for each in package["records"]] == [
        "Her ex-husband #, phone #, has debts",
        "The # left",
    ]
    assert list(package["reasons_withheld"].values()) == ["Serious harm"]
    site.memory.people.link("A-1", "A-chat")
    officer.click("Go on to close the request")
    officer.sees("The package is out of date")
    expect(officer.page.get_by_label("Note")).to_have_attribute("required", "")


def test_an_erasure_proposes_her_address_shows_anothers_hold_and_survives_back(site, signed_in):
    at, own = person(site, "B-1", "Ines Vogt", "A fall", kind="erasure")
    site.memory.remember("A chat", subject="B-1@example.org")
    site.memory.remember("Rests on a fall", subject="B-2", derived_from=[own])
    hold = site.memory.retention.hold(subject="B-2", reason="Claim 77")
    (officer := signed_in(OFFICER)).open(f"{at}/answer")
    officer.sees("match the person's identifiers: B-1@example.org", "record, in 1 version")
    officer.confirm("Erase")
    officer.back()
    officer.sees("This request has been answered")
    officer.click("See the holds")
    officer.click("Release", row="Claim 77")
    officer.confirm("Release the hold")
    officer.open(f"/holds/{hold.id}/release")
    officer.sees("This hold has been released")
    officer.open(at)
    notes = {officer.download(f"Download the certificate of part {part}").read_text() for part in (1, 2)}
    assert len(notes) == 2


def test_purposes_are_picked_and_a_lift_says_what_still_stands(site, signed_in):
    at, _ = person(site, "C-1", "Katharina Schmidt", "A note", kind="restriction")
    site.memory.privacy.fulfil(at.rpartition("/")[2])
    site.memory.grant("writer", subject="C-1", actions=("write",))
    (officer := signed_in(OFFICER)).open("/people")
    officer.find("Katarina Schmitt")
    officer.sees("Near spelling")
    officer.click("Katharina Schmidt")
    assert "writer" not in officer.text and "mailer" not in officer.text
    site.memory.privacy.lift(at.rpartition("/")[2])
    officer.click("Log a request")
    officer.choose("What they ask for", "Objection")
    officer.page.get_by_text("only a part of their data").click()
    officer.choose("Purpose", "Marketing")
    officer.fill("Received on", "2999-01-01")
    officer.click("Log the request")
    officer.sees("“Received on” must be")
    officer.fill("Received on", "")
    officer.click("Log the request")
    site.memory.privacy.fulfil(site.memory.privacy.requests(subject="C-1")[0].id)
    site.memory.privacy.fulfil(site.memory.privacy.receive("restriction", subject="C-1").id)
    officer.page.reload()
    officer.click("Lift it")
    officer.confirm("Lift it")
    officer.sees("Another restriction or objection of this person is still in force", "Lifted")


def test_a_name_and_a_mention_can_be_put_right_and_no_control_can_only_fail(site, signed_in):
    at, _ = person(site, "D-1", "Odile Pragger", "Her note", kind="rectification", received_on="2026-01-01")
    site.memory.remember("Came with Odile", subject="D-2")
    (officer := signed_in(OFFICER)).open(f"{at}/records")
    officer.page.get_by_label("It is someone else").check()
    officer.click("Save the decisions")
    officer.click("It is them after all")
    assert officer.page.get_by_text("Correct this record").count() == 1
    officer.click("It is someone else after all")
    officer.open(at)
    assert "Extend the deadline" not in officer.text
    officer.click("Link subjects")
    officer.fill("What is right, or blank to remove it", "Odile Prager")
    officer.click("Save the correction")
    officer.open(f"{at}/answer")
    officer.confirm("Close the request")
    officer.sees("From Odile Prager", "Completed")
    stranger = site.memory.privacy.receive("access", subject="Nobody Known").id
    site.memory.privacy.refuse(stranger, ground="withdrawn", reason="By phone")
    officer.open(f"/requests/{stranger}")
    assert "someone of whom the store holds nothing" in officer.text and "rased" not in officer.text


def test_disclosures_have_dates_a_total_and_a_file_and_notices_their_ids(site, signed_in):
    _, record = person(site, "E-1", "Femi Adeyemi", "A note")
    site.memory.privacy.add_consumer("mailer")
    site.memory.acting_as("mailer").get(record)
    (officer := signed_in(OFFICER)).person("Femi Adeyemi")
    officer.sees("Who has read them: 1 read")
    assert record in officer.download("Download the reads as CSV").read_text()
    officer.fill("From", "2026-05-02")
    officer.fill("Through", "2026-04-01")
    officer.click("Show")
    officer.sees("“From” must be before “Through”")
    site.memory.erase(subject="E-1")
    officer.open("/notices")
    officer.sees(site.memory.acting_as("mailer").privacy.notices()[-1].id)


def test_disposal_keeps_ticks_across_pages_and_takes_what_derives_with_its_source(site, signed_in):
    (officer := signed_in(OFFICER)).open("/disposal")
    officer.sees(site.derived, "Goes with its source")
    officer.page.get_by_label(f"Approve {site.old[0]}").check()
    officer.click("Next page")
    officer.page.get_by_label(f"Approve {site.old[-1]}").check()
    officer.confirm("Approve their destruction")
    officer.sees("Approved: 2 records")
    officer.find("Nobody Atall", "Search")
    assert "Download as CSV" not in officer.text


def test_health_is_not_green_after_a_failed_verification_or_with_an_overdue_request(site, signed_in):
    site.memory.privacy.receive("access", subject="F-1", received_on="2026-01-01")
    note_verification(site.memory._store.ledger, IntegrityError("altered", 7))
    owner = signed_in(OWNER)
    owner.sees("failed to verify", "Past the deadline")
    assert owner.page.locator(".note.good").count() == 0
    note_verification(site.memory._store.ledger, None)


def test_back_keeps_a_policys_edit_and_shows_nothing_erased_after_a_trial(site, signed_in):
    (owner := signed_in(OWNER)).open("/policy")
    edit = owner.page.get_by_label("Policy", exact=True).input_value() + '\n[scopes.new]\nmax_age = "9 years"'
    owner.fill("Policy", edit)
    owner.click("Preview the change")
    owner.back()
    expect(owner.page.get_by_label("Policy", exact=True)).to_have_value(edit)
    owner.click("Preview the change")
    owner.confirm("Put it in force")
    owner.back()
    owner.sees("That preview is of an earlier version")
    _, record, _ = person(site, "G-1", "Gus Amato", "The overdraft limit is 900 EUR.", "Likes tea.")
    owner.open("/trial")
    owner.fill("Question", "What is the overdraft limit?")
    owner.fill("About the subject", "G-1")
    owner.click("Recall")
    owner.sees("What the principal gets")
    owner.click("Open the receipt")
    site.memory.erase(records=[record])
    owner.back()
    assert "What the principal gets" in owner.text and "900" not in owner.text
    owner.click("Recall")
    owner.sees("Possibly erased", "may have held the answer")


def test_grants_say_when_they_open_nothing_or_have_a_twin_and_fit_a_phone(site, signed_in):
    person(site, "H-1", "Hana Ito")
    for _ in range(2):
        site.memory.grant("twin", subject="f" * 64)
    (owner := signed_in(OWNER)).open("/grants")
    owner.fill("To the principal", "twin")
    owner.fill("Subject", "Hana Ito")
    owner.click("Give the grant")
    assert "stored under another" in owner.text and "is in force" not in owner.text
    cells = owner.page.locator("tr", has_text="f" * 64).first.locator("td")
    assert cells.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth + 1)")
    owner.page.set_viewport_size({"width": 360, "height": 640})
    button = owner.page.get_by_role("link", name="Revoke").first.bounding_box()
    assert button["x"] + button["width"] <= 360 and owner.page.locator(".side").bounding_box()["height"] < 130
    owner.click("Revoke", row="f" * 64)
    owner.confirm("Revoke the grant")
    owner.sees("keeps access through 1 other grant")
    owner.open("/trail")
    fields = owner.page.locator("[type=date]")
    assert fields.evaluate_all("all => all.every(each => each.offsetWidth <= each.parentNode.offsetWidth)")


def test_a_double_click_makes_one_token_and_shows_it(site, signed_in):
    (owner := signed_in(OWNER)).open("/tokens")
    owner.fill("For the principal", "hasty")
    # The first click's answer arrives whole, and is thrown away.
    owner.page.get_by_text("Create the token").evaluate(
        "b => fetch(b.form.action, {method: 'POST', body: new URLSearchParams(new FormData(b.form))})"
    )
    owner.click("Create the token")
    assert site.memory.tokens.identify(owner.page.locator("#secret").inner_text()) == "hasty"
    assert len(site.memory.tokens.list("hasty")) == 1


def test_someone_without_a_role_can_sign_out_and_a_shared_link_survives_signing_in(site, signed_in):
    receipt, auditor = site.memory.recall("Any pets?").receipt, signed_in(AUDITOR)
    site.memory.remove_role(sample.STAFF[AUDITOR], "auditor")
    auditor.open("/trail")
    auditor.click("Sign out")
    auditor.complaints.clear()  # Chromium notes the status of the refusal.
    site.memory.assign_role(sample.STAFF[AUDITOR], "auditor")
    auditor.open(f"/trail/{receipt}?after={'0' * 32}")
    auditor.fill("Token", site.tokens[AUDITOR])
    auditor.click("Sign in")
    auditor.sees(receipt)


def test_recalls_are_counted_alike_on_the_page_and_in_the_report_with_trials_apart(site, signed_in, tmp_path):
    memory, since = site.memory, datetime.now(UTC)
    _, record = person(site, "K-1", "Kira Lund", "The limit is 5 EUR.")
    memory.grant("counted", subject="K-2")
    agent = memory.acting_as("counted", user="Kira Lund")
    receipt = agent.recall("What is the limit?", subject="K-1").receipt
    with pytest.raises(NotFound):
        agent.get(record)
    (owner := signed_in(OWNER)).open("/trial")
    owner.fill("Question", "What is the limit?")
    owner.fill("As the principal", "counted")
    owner.click("Recall")
    owner.sees("An owner's trial")
    owner.open("/recalls")
    owner.fill("Principal", "counted")
    owner.click("Show")
    owner.sees("Not counted here: 1 trial")
    figures = memory.audit.report(tmp_path / "report", since=since).figures
    assert (int(owner.figure("Recalls")), figures.trials) == (sum(figures.recalls.values()), 1) == (1, 1)
    owner.fill("Principal", "countde")
    owner.click("Show")
    assert "no such principal" in owner.text and "No recall was made" not in owner.text
    owner.click("Sign out")
    (auditor := signed_in(AUDITOR)).open(f"/trail/{receipt}")
    assert "Acting for" in auditor.text and "Kira" not in auditor.page.content()


def test_the_download_is_the_report_that_the_form_shows_and_verifies_as_it_is(site, signed_in):
    (auditor := signed_in(AUDITOR)).open("/integrity")
    auditor.choose("For", "A wider audience: small counts hidden")
    auditor.click("Make the report")
    expect(auditor.page.get_by_label("For", exact=True)).to_have_value("11")
    assert "Download the report" not in auditor.text
    key = site.memory.maintenance.verifier_keys().current
    assert (
        "The summary is verified" in run("verify", auditor.download("Download the summary"), "--key", key).out
    )


def test_a_revoked_tokens_exposure_names_the_mentioned_and_lists_what_it_wrote(site, signed_in):
    memory = site.memory
    memory.grant("leaky", subject="L-1", actions=("read", "write"))
    issued, record = memory.tokens.create("leaky"), memory.remember("A note", subject="L-1", mentions=["L-2"])
    with Memory.connect(site.url, token=issued.token) as leaky:
        leaky.challenge(leaky.get(record.id).id)
        planted = leaky.remember("Planted", subject="L-1")
    memory.tokens.revoke(issued.id)
    (officer := signed_in(OFFICER)).open("/exposure")
    officer.click("Exposure", row="Revoked")
    officer.sees("L-2", planted.id, "Memory challenged")
    assert "L-2" in officer.download("Download the people as CSV").read_text()
