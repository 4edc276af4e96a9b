import pytest
from hypothesis import given, settings, strategies as st

from attestmem import ALL, Denied, InvalidInput, NotFound
from attestmem.access.sight import sight_of
from attestmem.projections.tables import names
from attestmem.records.people import spelling
from attestmem.records.people.register import names_for
from support import bytescan
from support.standin import StandInModels
from support.worlds import CALLER, two_worlds

PEOPLE = {
    "C-12": (["Rosa Keller"], ["rosa.keller@example.org", "+49 30 5550 1234", "DE89370400440532013000"]),
    "C-13": (["Tom Keller"], ["(415) 555-0132"]),
    "C-14": (["Jürgen Müller"], ["+49 40 5550 1234"]),
    "C-15": (["Łukasz Sørensen"], []),
    "C-16": (["Ana María de la Cruz", "Ana O'Neill"], []),
    "C-17": (["王伟"], []),
}


@pytest.fixture
def people(memory):
    memory.people.register_many(
        [{"subject": key, "names": called, "identifiers": ids} for key, (called, ids) in PEOPLE.items()]
    )
    return memory.people


def found(people, text):
    return [each.subject for each in people.find(text)]


def test_find_forgives_how_a_name_or_a_number_is_written(people):
    meant = {
        "C-12": [
            *("KELLER, Rosa", "Mrs Rosa M. Keller", "Rosa.Keller@Example.org", "c 12"),
            *("030 55501234", "0049 (30) 5550-1234", "+49 (0)30 5550 1234", "de89 3704 0044 0532 0130 00"),
        ],
        "C-13": ["+1 415 555 0132", "415.555.0132"],
        "C-14": ["Juergen Mueller", "muller jurgen", "Mu\u0308ller"],
        "C-15": ["Lukasz Sorensen"],
        "C-16": ["ana cruz", "Ana ONeill"],
        "C-17": ["王 伟"],
    }
    for subject, texts in meant.items():
        assert {text: found(people, text) for text in texts} == {text: [subject] for text in texts}
    assert found(people, "Keller") == ["C-12", "C-13"]
    for stranger in ("Rosa Meier", "rosa.keller@example.com", "+41 30 5550 1234", "de la", "%", "*"):
        assert found(people, stranger) == []


def test_a_whole_name_comes_before_part_of_one(people):
    people.register("C-1", names=["Rosa Maria Keller"])
    people.register("C-2", names=["Keller Rosa"])
    matches = people.find("Rosa Keller")
    assert [(each.subject, each.why) for each in matches] == [
        ("C-12", "name"),
        ("C-2", "name"),
        ("C-1", "part_of_name"),
    ]
    assert [each.subject for each in people.find("Rosa Keller", limit=2)] == ["C-12", "C-2"]


@settings(max_examples=50)
@given(st.lists(st.text("abeouzéüøßŁİ", min_size=1, max_size=6), min_size=1, max_size=5), st.randoms())
def test_the_order_and_case_of_words_never_count(words, rng):
    other = ", ".join(word.upper() for word in rng.sample(words, len(words)))
    assert spelling.name_keys(" ".join(words))[0] == spelling.name_keys(other)[0]


def test_registering_adds_and_only_an_officer_replaces(memory, people):
    memory.grant("crm", subject="C-13", actions=("write",))
    crm = memory.acting_as("crm").people
    crm.register("C-13", names=["Thomas Keller", "Tom Keller"])
    assert people.get("C-13").names == ("Tom Keller", "Thomas Keller")
    with pytest.raises(Denied):
        crm.register("C-13", names=["X"], replace=True)
    assert found(people, "415 555 0132") == ["C-13"]
    people.register("C-13", names=["Tom Berg"], replace=True)
    assert (found(people, "415 555 0132"), found(people, "Tom Keller"), found(people, "Berg")) == (
        [],
        [],
        ["C-13"],
    )
    with pytest.raises(InvalidInput, match="at least one"):
        people.register("C-13")
    with pytest.raises(InvalidInput, match="must be a list"):
        people.register("C-13", names="Tom")
    with pytest.raises(NotFound):
        people.get("nobody")


def test_only_officers_read_and_link_and_only_writers_register(memory, people):
    memory.grant("bot", subject=ALL)
    memory.grant("bot", subject="C-12", scope="identity", actions=("write",))
    bot = memory.acting_as("bot").people
    for call in (
        lambda: bot.find("Rosa"),
        lambda: bot.get("C-12"),
        lambda: bot.link("C-12", "C-13"),
        lambda: bot.unlink("C-12"),
        lambda: bot.register_many([{"subject": key, "names": ["Zed"]} for key in ("C-12", "C-13")]),
    ):
        with pytest.raises(Denied):
            call()
    assert found(people, "Zed") == []


def test_links_chain_and_can_be_undone(memory, people):
    people.link("C-12", "a")
    people.link("a", "b")
    people.link("C-12", "a")
    assert people.find("b")[0].subjects == ("b", "C-12", "a")
    assert people.get("b").names == ("Rosa Keller",)
    with pytest.raises(InvalidInput, match="only through others"):
        people.unlink("C-12", "b")
    with pytest.raises(InvalidInput, match="different"):
        people.link("a", "a")
    people.unlink("a")
    memory.rebuild()
    assert (people.get("a").subjects, people.get("b").subjects) == (("a",), ("b", "C-12"))
    people.unlink("b", "C-12")
    assert people.get("b").subjects == ("b",)


def test_names_are_used_only_for_a_reader_of_the_identity_scope(memory, people):
    memory.grant("bot", subject="C-12", scope="care")
    memory.grant("bot", subject="C-13", scope="identity")
    people.link("C-12", "C-13")
    with memory._store.reading() as reading:
        handles = [names.handle(reading, "subject", each) for each in ("C-12", "C-13")]
        assert names_for(reading, sight_of(reading, "bot"), handles) == {handles[1]: ("Tom Keller",)}


def test_nothing_of_an_erased_person_is_left_and_an_old_list_does_not_bring_it_back(open_memory, folder):
    memory = open_memory(keep_queries=True)
    rows = [{"subject": key, "names": called, "identifiers": ids} for key, (called, ids) in PEOPLE.items()]
    memory.people.register_many(rows)
    memory.people.link("C-12", "chat-7731")
    memory.remember("Asked about the weather", subject="chat-7731")
    memory.recall("Has Rosa Keller called?", subject="C-13")
    labels = ["chat-7731", *PEOPLE["C-12"][0], *PEOPLE["C-12"][1]]
    assert all(each in bytescan.readable(memory) for each in labels)
    keys = set().union(*(bytescan.traces(memory, folder, each, []).keys for each in ("C-12", "chat-7731")))
    assert found(memory.people, "Rosa") == ["C-12"] and len(keys) == 4
    memory.erase(subject="chat-7731")
    counts = memory.people.register_many(rows)
    assert (counts.registered, counts.erased) == (5, 1)
    assert [each for each in labels if each in bytescan.readable(memory) or memory.people.find(each)] == []
    assert bytescan.found(folder, {*keys, *bytescan.spellings(*labels)}) == set()
    assert found(memory.people, "Keller") == ["C-13"]
    memory.verify()


def test_the_register_and_its_links_change_nothing_for_a_caller_who_cannot_read_them(tmp_path):
    def seen(world):
        agent = world.memory.acting_as(CALLER)
        results = [
            agent.recall(question, subject=subject)
            for question in ("What is Ada Quist's blood group?", "What is Dan Holm's spoken language?")
            for subject in ("ada", "dan", None)
        ]
        world.memory.grant(CALLER, subject=ALL, scope="identity", actions=("write",))
        counts = agent.people.register_many([{"subject": "ada", "names": ["Ada Quist"]}])
        with pytest.raises(Denied) as refusal:
            agent.people.find("Ada Quist")
        outcomes = [(each.outcome, each.confidence) for each in results]
        return outcomes, [each.text for each in agent.records()], counts, str(refusal.value)

    with two_worlds(tmp_path, 1, StandInModels(), size=12) as (bare, crowded):
        crowded.memory.people.register("ada", names=["Ada Quist"])
        crowded.memory.people.register("dan", names=["Dan Holm"])
        crowded.memory.people.link("ada", "dan")
        assert seen(bare) == seen(crowded)


def test_an_apostrophe_may_be_left_out_or_put_in(memory):
    memory.people.register("C-40", names=["Zoë O\u2019Brien-Núñez"])
    memory.people.register("C-41", names=["Luca Dangelo"])
    meant = {"zoe obrien": "C-40", "O'Brien, Zoe": "C-40", "OBRIEN": "C-40", "D'Angelo, Luca": "C-41"}
    assert {text: found(memory.people, text) for text in meant} == {text: [meant[text]] for text in meant}


def test_slips_and_prefixes_are_found_after_exact_matches_and_marked_as_near(memory, people):
    people.register("C-30", names=["Katharina Schmidt"])
    people.register("C-31", names=["Katarina Schmidt"])
    memory.remember("A note", subject="Ingeborg Falk")
    assert [(each.subject, each.why) for each in people.find("Katarina Schmidt")] == [
        ("C-31", "name"),
        ("C-30", "near"),
    ]
    for text in ("Schmitt", "Schm", "Kathraina Shmidt", "Frau Katharine Schmidt", "Kath Schm"):
        assert ("C-30", "near") in [(each.subject, each.why) for each in people.find(text)], text
    assert found(people, "Ingborg Falck") == ["Ingeborg Falk"]
    assert found(people, "Sc") == found(people, "Katharina Schulze") == []
    memory.erase(subject="C-30")
    assert found(people, "Schmitt") == ["C-31"]


def test_a_name_is_replaced_or_removed_under_whichever_subject_has_it(people):
    people.link("C-16", "chat-1")
    people.correct("chat-1", "Ana O'Neill", "Ana O'Neil")
    people.correct("C-16", "Ana María de la Cruz")
    assert (people.get("C-16").names, found(people, "Cruz")) == (("Ana O'Neil",), [])
    with pytest.raises(NotFound, match="exactly"):
        people.correct("C-16", "Rosa Keller")


def test_a_grant_on_a_persons_name_or_one_that_has_ended_warns(memory, people):
    assert "stored under another" in memory.grant("bot", subject="Rosa Keller").warning
    assert "has ended" in memory.grant("bot", subject="C-12", expires_at="2020-01-01").warning
    assert memory.grant("bot", subject="New Customer").warning is None
