"""What the console refuses and keeps to itself, over plain HTTP."""

import logging
import os
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from attestmem.audit.witness import client
from attestmem.audit.witness.notary import Notary
from attestmem.audit.witness.server import listening, server_of
from attestmem.audit.witness.settings import WitnessAddress
from attestmem.console import sample
from attestmem.console.menu import MENU
from attestmem.console.web import dispatch
from attestmem.console.web.context import PAGE_SIZE
from attestmem.console.web.sessions import Session
from attestmem.console.web.submissions import Submission
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.memory import Memory
from attestmem.runtime.restoration import restore
from attestmem.service import process
from support.commands import run
from support.servers.console import AUDITOR, OFFICER, OWNER, Visitor, bank, field, link
from support.servers.serving import served
from support.servers.tenants import created, hosting
from support.standin import StandInModels

MARKUP = "<script>alert(1)</script>"
AUDIT = {"/recalls", "/trail", "/erasures", "/integrity", "/attention"}
OWNERS = {"/health", "/tokens", "/roles", "/trial"}
SECTIONS = {section.path: section for group in MENU.values() for section in group}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    with bank(folder / "bank", busiest=0, console_dir=folder / "sessions") as site:
        site.sessions = folder / "sessions"
        yield site


@pytest.fixture
def officer(site):
    return Visitor(site.url, site.tokens[OFFICER])


def routes(paths):
    for section in map(SECTIONS.get, paths):
        pages = [(method, page.path) for page in section.pages for method in page.methods]
        for method, path in (*pages, *(("POST", action.path) for action in section.actions)):
            yield method, re.sub(r"{\w+}", "0" * 32, f"/console{path}")


def intake(officer, who, choice=None):
    return officer.get(link(officer.search("/requests/new", who=who), choice or who))


def test_a_stranger_is_sent_to_sign_in_from_everywhere(site):
    stranger = Visitor(site.url)
    assert {stranger.client.request(*each).url.path for each in routes(SECTIONS)} == {"/console/sign-in"}


@pytest.mark.parametrize(("role", "closed"), [(AUDITOR, SECTIONS.keys() - AUDIT), (OFFICER, OWNERS)])
def test_a_role_cannot_reach_the_pages_or_forms_of_another(site, role, closed):
    user = Visitor(site.url, site.tokens[role])
    form = {"csrf": field(user.landing, "csrf")}
    assert {user.client.request(*each, data=form).status_code for each in routes(closed)} == {403}
    assert not [path for path in closed if f'href="/console{path}"' in user.landing.text]
    assert {user.get(path).status_code for path in SECTIONS.keys() - closed} == {200}
    assert site.memory.audit.exposure(token=site.tokens[role]).other_events["CallDenied"] >= len(closed)


def test_the_store_decides_what_may_be_done_on_a_page(site, officer):
    reply = officer.send(officer.get("/grants"), "/grants/new", principal="x", everyone="yes", actions="read")
    assert "This needs the role of owner" in reply.text
    assert site.memory.grants("x") == []


def test_only_a_token_in_force_with_a_role_signs_in(site):
    for token, cause in (
        ("", "not in force"),
        ("ä", "not in force"),
        (site.memory.tokens.create("bot").token, "role"),
    ):
        user = Visitor(site.url)
        reply = user.send(user.get("/sign-in"), "/sign-in", token=token)
        assert (reply.status_code, cause in reply.text) == (403, True)
        assert "attestmem_session" not in user.client.cookies


@pytest.mark.parametrize("wanted", ["/console/holds", "//elsewhere.invalid", "/console/../v1"])
def test_signing_in_leads_only_to_the_console(site, wanted):
    user = Visitor(site.url)
    form = {"csrf": field(user.get("/sign-in"), "csrf"), "token": site.tokens[OFFICER]}
    reply = user.client.post("/console/sign-in", params={"next": wanted}, data=form, follow_redirects=False)
    assert reply.headers["location"] == (wanted if wanted == "/console/holds" else "/console")


def test_a_form_needs_the_token_of_its_own_session(site, officer):
    page, other = intake(officer, "Ilse Varga"), Visitor(site.url, site.tokens[OFFICER])
    for token in ({}, {"csrf": "x"}, {"csrf": field(page, "csrf")}):
        assert other.client.post("/console/requests/new", data={"kind": "access", **token}).status_code == 403
    assert site.memory.privacy.requests(subject="C-1043") == []
    assert (
        Visitor(site.url).client.post("/console/sign-in", data={"token": site.tokens[OWNER]}).status_code
        == 403
    )
    assert other.client.get(page.url).status_code == 404


def test_cookies_and_headers_are_strict(site, officer):
    cookie = officer.landing.history[0].headers.get_list("set-cookie")[0]
    assert {"HttpOnly", "SameSite=lax", "Max-Age=28800", "Path=/console"} <= set(cookie.split("; "))
    for reply in (
        officer.landing,
        officer.landing.history[0],
        officer.get("/no/page"),
        officer.get("/sign-in"),
    ):
        policy = reply.headers["content-security-policy"]
        assert reply.headers["cache-control"] == "no-store"
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    behind_a_proxy = officer.get("/sign-in", headers={"origin": "https://localhost"})
    assert "Secure" in behind_a_proxy.headers["set-cookie"]


@pytest.mark.parametrize("ending", ["sign out", "revoke", "idle", "age"])
def test_a_session_ends(site, ending):
    site.memory.assign_role("temp", "auditor")
    issued = site.memory.tokens.create("temp")
    user, copy = Visitor(site.url, issued.token), Visitor(site.url)
    copy.client.cookies = user.client.cookies
    session = Session(site.sessions, user.client.cookies["attestmem_session"])
    assert copy.get("/trail").url.path == "/console/trail"
    if ending == "sign out":
        user.send(user.landing, "/sign-out")
    elif ending == "revoke":
        site.memory.tokens.revoke(issued.id)
    elif ending == "idle":
        then = session.folder.stat().st_mtime - 31 * 60
        os.utime(session.folder, (then, then))
    else:
        held = session.credentials()
        session.hold(held.model_copy(update={"since": held.since - 481 * 60}))
    assert "Your session has ended" in copy.get("/trail").text
    assert not session.folder.exists()


def test_a_form_that_is_sent_twice_and_to_two_servers_acts_once(site, officer):
    page = intake(officer, "Luca Moretti")
    with served(site.memory, console_dir=site.sessions) as url, ThreadPoolExecutor(4) as pool:
        twin = Visitor(url)
        twin.client.cookies = officer.client.cookies
        replies = list(
            pool.map(lambda user: user.send(page, "/requests/new", kind="access"), [officer, twin] * 2)
        )
    (request,) = site.memory.privacy.requests(subject="C-1047")
    assert {each.url.path for each in replies} == {f"/console/requests/{request.id}"}


def test_work_whose_process_died_says_so(site, officer):
    session = Session(site.sessions, officer.client.cookies["attestmem_session"])
    Submission(session, "a" * 32).begin("Erasing", "/console/requests")
    assert "Check whether it took effect" in officer.get(f"/work/{'a' * 32}").text


def test_nothing_is_erased_unconfirmed_or_beyond_its_preview(site, officer):
    site.memory.remember("One.", subject="D-1")
    address = f"/requests/{site.memory.privacy.receive('erasure', subject='D-1').id}/answer"
    page = officer.get(address)
    assert "Tick the box" in officer.send(page, address, seen=field(page, "seen")).text
    site.memory.remember("Two.", subject="D-1")
    page = officer.confirm(page, note="Kept as typed")
    assert "has changed since the preview" in page.text and "Kept as typed" in page.text
    assert len(list(site.memory.records("D-1"))) == 2
    assert "The request is answered" in officer.confirm(page).text
    assert list(site.memory.records("D-1")) == []


def test_mentions_are_decided_together_and_records_are_read_only_where_shown(site, officer):
    memory = site.memory
    memory.people.register("D-3", names=["Odile Prager"])
    ids = [memory.remember(f"Met Odile Prager on day {day}.", subject="D-4").id for day in range(3)]
    at = f"/requests/{memory.privacy.receive('erasure', subject='D-3').id}"
    assert "Not reviewed: 3 mentions" in officer.get(f"{at}/answer").text
    assert list(memory.audit.reads(handle=ids[0])) == []
    page = officer.send(officer.get(f"{at}/records"), f"{at}/mentions")
    assert "at least one mention" in page.text
    decisions = {f"mention-{id}": choice for id, choice in zip(ids, ("confirm", "dismiss", ""), strict=True)}
    assert "Mentions to review (1)" in officer.send(page, f"{at}/mentions", **decisions).text
    assert memory.retention.preview(subject="D-3").records == (ids[0],)
    assert list(memory.audit.reads(handle=ids[0]))


def test_the_role_of_owner_does_not_recall_as_someone_else(site):
    site.memory.assign_role("deputy", "owner")
    deputy = Visitor(site.url, site.memory.tokens.create("deputy").token)
    reply = deputy.send(deputy.get("/trial"), "/trial/recall", question="Which plan?", principal="crm")
    assert "leave the principal blank" in reply.text and 'value="Which plan?"' in reply.text


def test_a_downstream_system_is_added_and_removed(site, officer):
    def systems():
        return [each.principal for each in site.memory.privacy.consumers()]

    officer.send(officer.get("/notices"), "/notices/consumers", principal="mailer")
    assert systems() == ["crm", "mailer"]
    page = officer.get(re.findall(r'/console/notices/consumers/remove[^"]*', officer.get("/notices").text)[1])
    officer.confirm(page)
    assert (systems(), officer.client.get(page.url).url.path) == (["crm"], "/console/notices")


def test_a_schedule_is_shown_in_words_and_its_event_is_marked(site, officer):
    retention = site.memory.retention
    loans = '[scopes.loans]\nkeep = [{ for = "6 years", from = "event:closed" }]\nround = "year_end"\n'
    policy = f"{retention.policy().policy.to_toml()}\n{loans}"
    page = officer.send(officer.get("/policy"), "/policy/preview", policy=policy)
    page = officer.confirm(page, "/policy/change", policy=policy)
    text = " ".join(re.sub("<[^>]*>", " ", page.text).split())
    assert "accounts 6 years Never chat No minimum 90 days from logged Automatic" in text
    assert "loans 6 years from event:closed The last of its rules At the end of that year" in text
    site.memory.remember("A loan.", subject="D-5", scope="loans")
    officer.confirm(officer.get(link(officer.get("/disposal"), "Mark its day")), day="2025-03-01")
    assert [str(each.on) for each in retention.due("2040-01-01", subject="D-5")] == ["2031-12-31"]


def test_an_erasure_in_parts_has_the_certificate_of_each(site, officer):
    memory = site.memory
    memory.remember_many({"text": "A note.", "subject": "D-6", "scope": scope} for scope in ("held", "free"))
    hold = memory.retention.hold(subject="D-6", scope="held", reason="A claim")
    request = memory.privacy.fulfil(memory.privacy.receive("erasure", subject="D-6").id).id
    memory.retention.release(hold.id)
    page = officer.get(f"/requests/{request}")
    linked = [link(page, f"The certificate of part {part}").rpartition("/")[2] for part in (1, 2)]
    assert linked == list(memory.privacy.request(request).certificates)


def test_a_certificate_is_found_by_its_id(site, officer):
    page, id = officer.get("/erasures"), site.memory.retention.erasures()[0].id
    assert officer.send(page, "/erasures/open", certificate=id).url.path == f"/console/erasures/{id}"
    assert 'role="alert"' in officer.send(page, "/erasures/open", certificate="../trail").text


def test_the_other_kinds_of_request_are_answered(site, officer):
    privacy = site.memory.privacy
    (objection,), (rectification,) = privacy.requests(subject="C-1048"), privacy.requests(subject="C-1045")
    page = officer.get(f"/requests/{objection.id}/answer")
    assert page.text.index("crm") < page.text.index("go on working") < page.text.index("support-agent")
    officer.confirm(page)
    assert list(site.memory.acting_as("crm").records("C-1048")) == []
    officer.confirm(officer.get(f"/requests/{objection.id}/lift"))
    assert list(site.memory.acting_as("crm").records("C-1048"))

    at, record = f"/requests/{rectification.id}", next(site.memory.records("C-1045"))
    change = {"text": "The limit is 9 EUR.", "version": "1", "reason": "His contract"}
    page = officer.send(officer.get(f"{at}/records"), f"{at}/records/{record.id}", **change, metadata="{")
    assert "must be JSON" in page.text and "His contract" in page.text
    assert "1 earlier version" in officer.send(page, f"{at}/records/{record.id}", **change).text
    officer.send(officer.get(at), f"{at}/extend", months="1", reason="Many records")
    assert privacy.request(rectification.id).state == "extended"
    officer.confirm(officer.get(f"{at}/answer"))
    assert privacy.request(rectification.id).state == "completed"
    assert "limit is 9" not in officer.get(f"{at}/records").text

    (other,) = privacy.requests(subject="C-1046")
    officer.confirm(officer.get(f"/requests/{other.id}/refuse"), ground="withdrawn", reason="She rang")
    assert privacy.request(other.id).refusal == "withdrawn"


def test_what_a_leaked_principal_wrote_goes_into_quarantine_and_out(site, officer):
    site.memory.grant("leaky", subject="D-2", actions=("write",))
    record = site.memory.acting_as("leaky").remember("Planted.", subject="D-2")
    stale = officer.search("/exposure", principal="leaky")
    site.memory.erase(records=[record.id])
    record = site.memory.acting_as("leaky").remember("Planted again.", subject="D-2")

    def quarantine(page):
        seen = field(page, "seen")
        return officer.send(page, "/exposure/quarantine", reason="Leak", seen=seen)

    assert "changed since the preview" in quarantine(stale).text
    page = quarantine(officer.search("/exposure", principal="leaky"))
    assert [each.id for each in site.memory.quarantined()] == [record.id]
    officer.send(page, "/exposure/unquarantine", record=record.id, version="1")
    assert site.memory.quarantined() == []
    assert 'role="alert"' in officer.search("/exposure", principal="laeky").text


def test_a_hold_that_keeps_nothing_is_not_shown_as_a_success(site, officer):
    site.memory.remember("A note.", subject="D-3", scope="chart")
    person = officer.get(
        re.search(r'href="/console(/people/person[^"]*)"', officer.search("/people", who="D-3").text)[1]
    )
    form = officer.get(re.search(r'href="/console(/holds/new[^"]*)"', person.text)[1])
    page = officer.send(form, "/holds/new", reason="Claim", ground="legal_claims", scope="Chart").text
    assert 'role="alert"' in page and "Did you mean" in page and "note good" not in page


def test_users_text_stays_text_and_out_of_addresses_logs_and_files(site, officer, caplog):
    caplog.set_level(logging.INFO, "attestmem")
    subject, name = f'Zq"{MARKUP}', f"Zelda Quist {MARKUP}"
    site.memory.remember(MARKUP, subject=subject, scope=MARKUP, metadata={MARKUP: MARKUP})
    site.memory.people.register(subject, names=[name])
    request = site.memory.privacy.receive("access", subject=subject, note=MARKUP).id
    found = officer.search("/people", who=name)
    person = officer.get(re.search(r'/console/people/person\?[^"]*', found.text)[0])
    holding = officer.get(link(person, "Place a hold"))
    pages = [found, person, holding, officer.send(holding, "/holds/new", reason=name, ground="none")]
    pages.append(officer.send(holding, "/holds/new", reason=name, ground="research", scope=MARKUP))
    pages += [officer.get(f"/requests/{request}{part}") for part in ("", "/records", "/answer", "/package")]
    for page in pages:
        assert "&lt;script&gt;alert" in page.text and MARKUP not in page.text
    addresses = [str(each.url) for page in pages for each in (page, *page.history)]
    kept = [path.read_bytes().decode("latin-1") for path in site.sessions.glob("*/*")]
    logged = [each.getMessage() for each in caplog.records if each.name.startswith("attestmem")]
    assert any("/console/requests/{id}/records" in line for line in logged)
    assert not re.search(f"Zelda|alert|{site.tokens[OFFICER]}", " ".join((*addresses, *kept, *logged)))


def test_a_list_is_paged_under_its_filter(site):
    for number in range(PAGE_SIZE + 2):
        site.memory.tokens.create("fleet", label=f"car {number}")
    owner = Visitor(site.url, site.tokens[OWNER])
    first = owner.search("/tokens", principal="fleet")
    second = owner.get(link(first, "Next page"))
    assert re.findall(r"car (\d+)", first.text + second.text) == [str(each) for each in range(PAGE_SIZE + 2)]
    assert "Next page" not in second.text and "Contact centre" not in second.text


def test_bad_input_gets_a_page_that_names_the_cause(site, officer):
    reply = officer.search("/recalls", since="2026-05-02", until="2026-04-01")
    assert "“From” must be before “Through”" in reply.text and 'value="2026-05-02"' in reply.text
    reply = officer.send(officer.get("/policy"), "/policy/preview", policy="[scopes.chat\nbroken")
    assert 'role="alert"' in reply.text and "[scopes.chat\nbroken</textarea>" in reply.text
    assert "No read has this" in officer.send(reply, "/trail/open", receipt_or_reference="x").text
    assert officer.search("/people", who="x" * 9_000).status_code == 422
    assert officer.client.post("/console/search", content=b"\xff").status_code == 400
    for method, path in routes(SECTIONS.keys() - OWNERS - {"/integrity"}):
        sent = officer.client.request(method, path, data={"csrf": field(officer.landing, "csrf")})
        assert sent.status_code < 500 and dispatch.UNEXPECTED not in sent.text, path


def test_a_log_that_does_not_verify_is_shown_without_the_servers_folders(site, officer, monkeypatch):
    def damaged(memory):
        raise IntegrityError(f"{memory._runtime.folder}/ledger was altered", 7)

    monkeypatch.setattr(Memory, "verify", damaged)
    text = officer.send(officer.get("/integrity"), "/integrity/verify").text
    assert "does not verify, from position 7" in text and "&lt;store&gt;/ledger was altered" in text


def test_the_witnesses_that_cosigned_are_told_from_those_that_did_not(site, officer, tmp_path, monkeypatch):
    runtime, key = site.memory._runtime, VerifierKey.parse(site.memory.verify().verifier_key)
    notary, absent = (Notary.create(tmp_path / name, name, [key], None) for name in ("present", "absent"))
    listener, url = listening("127.0.0.1", 0)
    named = [WitnessAddress(url=url, key=str(each.key)) for each in (notary, absent)]
    server = server_of(notary)
    monkeypatch.setattr(client, "PATIENCE", 60)
    with ThreadPoolExecutor(1) as pool, closing(client.Witnesses(runtime.store.ledger, named)) as witnesses:
        monkeypatch.setattr(runtime, "witnesses", witnesses)
        pool.submit(server.run, [listener])
        try:
            text = officer.send(officer.get("/integrity"), "/integrity/verify").text
        finally:
            server.should_exit = True
    states = re.findall(r"<td>(present|absent)</td>\s*<td><span[^>]*>([^<]*)", text)
    assert states == [("present", "Cosigned"), ("absent", "Has not cosigned")]


def test_the_demo_prints_a_sign_in_for_each_role_and_leaves_nothing(tmp_path, monkeypatch):
    def use(_, service):
        printed = sys.stdout.getvalue()
        assert f"{service.url}/console" in printed
        landings.extend(
            Visitor(service.url, each).landing.url.path for each in re.findall(r"amt_\S+", printed)
        )

    landings = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sample, "fill", partial(sample.fill, busiest=0))
    monkeypatch.setattr(process, "serve_until", use)
    ran = run("demo", "--console")
    assert (ran.code, landings) == (0, ["/console/requests", "/console/recalls", "/console/health"]), ran.err
    assert list(tmp_path.iterdir()) == []


def test_a_token_names_its_tenant(tmp_path):
    tokens = {name: created(tmp_path, name) for name in ("north", "south")}
    with hosting(tmp_path) as tenants:
        with tenants.connect(tokens["north"]) as north:
            request = north.privacy.receive("access", subject="N-1").id
        users = {name: Visitor(tenants.url, token) for name, token in tokens.items()}
        assert [name for name, user in users.items() if "N-1" in user.get("/requests").text] == ["north"]
        south = users["south"]
        south.send(intake(south, "S-1", "Log it under what you typed"), "/requests/new", kind="access")
        assert [name for name, user in users.items() if "S-1" in user.get("/requests").text] == ["south"]
        hidden, absent = (users["south"].get(f"/requests/{each}") for each in (request, "0" * 32))
        assert hidden.status_code == absent.status_code == 404
        assert hidden.text.partition("<main")[2] == absent.text.partition("<main")[2]


def test_a_slow_page_shows_its_progress_and_is_then_handed_over_once(site, officer, monkeypatch):
    release, status, calls = threading.Event(), Memory.status, []
    monkeypatch.setattr(dispatch, "PATIENCE", 0)
    monkeypatch.setattr(Memory, "status", lambda memory: calls.append(release.wait(60)) or status(memory))
    waiting = officer.client.get("/console/attention")
    assert "/work/" in waiting.url.path and "Running for" in waiting.text
    release.set()
    assert "Past the deadline" in officer.get(waiting.url.path).text and calls == [True]
    assert list(site.sessions.glob("*/*.page")) == []


def test_an_officer_confirms_a_restore(open_memory, folder, tmp_path):
    with open_memory() as memory:
        token = memory.tokens.create("owner").token
        memory.maintenance.backup(tmp_path / "backup")
        memory.remember("Lost", subject="R-1")
    restore(folder, tmp_path / "backup", replace=True, models=StandInModels())
    with served(memory := open_memory()) as url:
        user = Visitor(url, token)
        page = user.get(link(user.get("/health"), "Confirm the restore"))
        assert "Tick the box" in user.send(page, "/attention/restore", seen=field(page, "seen")).text
        assert memory.status().restore_wait
        assert "Nothing needs attention" in user.confirm(page).text
        assert memory.status().restore_wait is None
