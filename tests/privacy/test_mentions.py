import pytest

from attestmem import Denied, InvalidInput, Memory
from attestmem.privacy import export
from attestmem.privacy.documents import package_files
from support.commands import run
from support.servers.serving import served

MASK = "[another person]"


@pytest.fixture
def officer(memory):
    memory.people.register("C-12", names=["Rosa Keller"], identifiers=["+49 30 5550 1234", "rk@example.org"])
    memory.people.register(
        "C-13", names=["Tom Keller"], identifiers=["DE89370400440532013000", "0171 5550999"]
    )
    memory.assign_role("dpo", "privacy_officer")
    return memory.acting_as("dpo").privacy


def test_search_finds_what_names_the_person_and_says_why(memory, officer, real_recogniser):
    notes = {
        "Came with KELLER, Rósa": "name",
        "Ring his sister on 030/55501234": "identifier",
        "His sister Rosa drove": "part_of_name",
        "Signed by R. Keller": "part_of_name",
        "Tom Keller and Rosa Meier called": None,
        "The walls are rosa": None,
        "Mrs Keller called": "part_of_name",
        "Llamó la Señora Keller": "part_of_name",
        "Seine Schwester Rosa fährt ihn": "part_of_name",
        "Phoned Rosa about it": "part_of_name",
        "Phoned Keller": "part_of_name",
        "Call Keller": "part_of_name",
        "Met Rosa Tuesday": "part_of_name",
        "ROSA CALLED TODAY": "part_of_name",
        "spoke to keller about it": "part_of_name",
        "Rosa Kellers Antrag fehlt": "part_of_name",
        "Mr Tom Keller and Rosa Kellermann": None,
    }
    ids = {memory.remember(text, subject="C-13").id: why for text, why in notes.items()}
    hidden = memory.remember("A letter", subject="C-13", metadata={"cc": ["RK@example.org"]})
    earlier = memory.remember("Rosa Keller paid", subject="C-13")
    memory.correct(earlier.id, "Someone paid")
    memory.remember("Rosa Keller is listed", subject="C-13", mentions=["C-12"])
    memory.remember("Rosa Keller's own", subject="C-12")
    found = officer.search("C-12")
    expected = {id: why for id, why in ids.items() if why} | {hidden.id: "identifier", earlier.id: "name"}
    assert {each.record: each.why for each in found} == expected
    assert (found[1].field, found[1].matched) == ("metadata", "rk@example.org")
    assert (officer.search("nobody"), [each.why for each in officer.search("Rosa Meier")][:1]) == (
        [],
        ["name"],
    )
    with pytest.raises(Denied):
        memory.acting_as("bot").privacy.search("C-12")


def test_a_name_stored_with_the_surname_first_tells_a_relative_apart_too(memory, officer, real_recogniser):
    memory.people.register("C-20", names=["Vogt, Ines"])
    hers, _ = (memory.remember(text, subject="C-13") for text in ("Tante Ines kam", "Jan Vogt und Ines Roth"))
    assert [each.record for each in officer.search("C-20")] == [hers.id]


def test_an_erasure_takes_the_confirmed_and_counts_the_unreviewed(memory, officer):
    own = memory.correct(memory.remember("Dose 5 mg", subject="C-12").id, "Dose 10 mg")
    yes, no, left = (memory.remember(f"Rosa Keller, note {n}", subject="C-13").id for n in range(3))
    unrelated = memory.remember("Likes tea", subject="C-13").id
    request = officer.receive("erasure", subject="C-12").id
    review = officer.review(request)
    assert (review.records, [each.text for each in review.earlier_versions]) == ((own,), ["Dose 5 mg"])
    assert (review.mentions[0].record, review.mentions[0].text) == (yes, "Rosa Keller, note 0")
    (logged,) = officer.disclosures("C-13")
    assert (logged.recipient, set(logged.records)) == ("dpo", {yes, no, left})
    for wrong in (unrelated, own.id, "unknown"):
        with pytest.raises(InvalidInput, match="seems to name"):
            officer.confirm(request, [yes, wrong])
    officer.confirm(request, [yes, no])
    officer.dismiss(request, [no, left])
    assert officer.search("C-12") == []
    review = officer.review(request)
    assert (review.confirmed, {each.id for each in review.dismissed}) == ((yes,), {no, left})
    memory.correct(left, "Rosa Keller, corrected")
    memory.rebuild()
    done = officer.fulfil(request)
    assert (done.state, done.records, done.unreviewed, done.notify) == ("completed", 2, 1, ())
    assert {each.id for each in memory.records()} == {no, left, unrelated}
    with pytest.raises(InvalidInput, match="already answered"):
        officer.review(request)


def test_a_package_covers_the_person_and_masks_registered_others(memory, officer):
    memory.people.link("C-12", "chat-1")
    memory.people.register("C-99", names=["Rosa Keller", "May"], identifiers=["500"])
    memory.people.register("C-14", names=["Ines Vogt"])
    written = (
        "Rosa Keller came with Tom Keller. Tom pays from DE89 3704 0044 0532 0130 00",
        "Mrs Keller may take 500 mg; call 030 55501234 or +49 171 555 0999",
    )
    shown = (
        f"Rosa Keller came with {MASK}. {MASK} pays from {MASK}",
        f"Mrs Keller may take 500 mg; call 030 55501234 or {MASK}",
    )
    for text, subject in zip(written, ("C-12", "chat-1"), strict=True):
        memory.remember(text, subject=subject)
    memory.remember("Met Ines", subject="C-12", mentions=["C-14"])
    memory.remember("Rosa Keller is his sister", subject="C-13")
    package = officer.package(officer.receive("access", subject="C-12").id).package
    assert [each.text for each in package.records] == [*shown, f"Met {MASK}"]
    assert (package.subjects, package.names, package.unreviewed) == (("C-12", "chat-1"), ("Rosa Keller",), 1)
    assert "rk@example.org" in package_files.page(package)


def test_a_package_is_made_outside_the_lock_and_holds_nothing_erased_meanwhile(memory, officer, monkeypatch):
    gone, kept = (memory.remember(text, subject="C-12").id for text in ("First", "Second"))
    assemble, pending = export._assemble, [gone]

    def then_erase(*arguments):
        made = assemble(*arguments)
        if pending:
            memory.erase(records=[pending.pop()])
        return made

    monkeypatch.setattr(export, "_assemble", then_erase)
    package = officer.package(officer.receive("access", subject="C-12").id).package
    assert [each.id for each in package.records] == [kept]


def test_from_a_letter_to_the_answer_on_the_command_line(folder):
    def attestmem(*arguments):
        ran = run(*arguments, "--store", folder)
        assert ran.code == 0, ran.err
        return ran

    attestmem("people", "register", "B-901", "--name", "Kai Berg", "--identifier", "+49 30 5550 1234")
    attestmem("remember", "Claim for water damage", "--subject", "B-901")
    attestmem("remember", "Asked about hours", "--subject", "kai.berg@example.org", "--scope", "chat")
    note = attestmem("remember", "Came with Kai Berg", "--subject", "B-902", "--json").json()["id"]
    assert "Found by name: Kai Berg" in attestmem("people", "find", "berg, kai").out
    assert (
        "  kai.berg@example.org" in attestmem("erase", "--subject", "Kai.Berg@example.org", "--dry-run").out
    )
    assert "Also stored as: kai.berg" in attestmem("people", "link", "B-901", "kai.berg@example.org").out
    assert "Erased 1 record" in attestmem("erase", "--subject", "B-901", "--scope", "chat", "--yes").out
    request = attestmem("request", "receive", "erasure", "--subject", "B-901", "--json").json()["id"]
    assert attestmem("request", "search", "--subject", "B-901").out.startswith(f"{note}  name in text")
    assert "Came with Kai Berg" in attestmem("request", "review", request).out
    assert "1 other record may name" in run("request", "fulfil", request, "--store", folder).out
    attestmem("request", "confirm", request, note)
    assert "Erased 2 records" in attestmem("request", "fulfil", request, "--yes").out
    assert attestmem("people", "find", "Kai Berg", "--json").json() == []


def test_a_people_request_runs_over_http(memory, officer):
    note = memory.remember("Came with Rosa Keller", subject="C-13").id
    with served(memory) as url, Memory.connect(url, token=memory.tokens.create("dpo").token) as remote:
        remote.people.register_many([{"subject": "chat-1", "identifiers": ["rosa@example.org"]}])
        remote.people.link("C-12", "chat-1")
        assert remote.people.find("ROSA@example.org") == memory.people.find("ROSA@example.org") != []
        assert remote.erase(subject="Chat-1").near_matches == ("chat-1",)
        request = remote.privacy.receive("erasure", subject="chat-1").id
        assert [each.text for each in remote.privacy.review(request).mentions] == ["Came with Rosa Keller"]
        remote.privacy.confirm(request, [note])
        assert remote.privacy.fulfil(request).records == 1
