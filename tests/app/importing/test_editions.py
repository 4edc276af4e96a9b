"""A newer edition of a document replaces what changed, and leaves the rest be."""

import pytest
from hypothesis import given, settings, strategies as st

from attestmem import Memory
from attestmem.importing import ImportOptions, import_file
from benchmarks.documents.formats import save as save_as
from support.servers.serving import served

FIRST = "# Terms\n\n## Dental\n\nWe pay 300.\n\n## Eyes\n\nWe pay 60.\n\n## Travel\n\nWe pay all.\n"
SECOND = "# Terms\n\n## Ears\n\nWe pay 10.\n\n## Dental\n\nWe pay 450.\n\n## Eyes\n\nWe pay 60.\n"


@pytest.fixture
def bring(memory, save):
    def run(text, name="terms.md", into=memory, subject="s", **options):
        return import_file(into, save(text, name), ImportOptions(subject=subject, **options))

    return run


def current(memory):
    return {each.text: each for each in memory.records("s") if "removed" not in each.metadata}


def test_changed_and_removed_sections_stop_being_current_and_the_others_stay(memory, bring):
    bring(FIRST)
    before = current(memory)
    with served(memory) as url, Memory.connect(url, token=memory.tokens.create("owner").token) as remote:
        summary = bring(SECOND, into=remote)
    after = current(memory)
    assert (summary.rows, summary.written, summary.existing, summary.replaced) == (3, 2, 1, 2)
    assert after.keys() == {"We pay 10.", "We pay 450.", "We pay 60."}
    assert after["We pay 60."] == before["We pay 60."]
    assert after["We pay 450."].replaces == (before["We pay 300."].id,)
    assert memory.get(before["We pay all."].id).superseded_by is not None
    again = bring(SECOND)
    assert (again.written, again.existing, again.replaced) == (0, 3, 0)


def test_the_last_of_any_editions_is_the_current_one(memory, bring):
    names = iter(range(1_000))

    @settings(max_examples=12)
    @given(st.lists(st.lists(st.tuples(st.sampled_from("AB"), st.integers(1, 3)), max_size=4), max_size=4))
    def run(editions):
        subject = f"s{next(names)}"
        for sections in editions:
            bring("# T\n\nKept.\n" + "".join(f"\n## {h}\n\nPay {n}.\n" for h, n in sections), subject=subject)
            stored = [(each.heading, each.text) for each in memory.records(subject) if each.heading]
            assert sorted(stored) == sorted(
                [("T", "Kept."), *((f"T > {h}", f"Pay {n}.") for h, n in sections)]
            )

    run()


def test_what_was_erased_or_corrected_stays_so_in_a_later_edition(memory, bring):
    bring(FIRST)
    memory.erase(records=[current(memory)["We pay 60."].id])
    memory.correct(current(memory)["We pay all."].id, "We pay most.")
    assert bring(FIRST.replace("300", "450")).erased == 1
    assert current(memory).keys() == {"We pay 450.", "We pay most."}


def test_the_same_file_under_another_name_adds_nothing_and_undoes_no_erasure(memory, bring):
    bring(FIRST)
    memory.erase(records=[current(memory)["We pay 60."].id])
    summary = bring(FIRST, "terms (copy).md")
    assert (summary.written, summary.existing, summary.erased) == (0, 2, 1)


def test_an_edition_under_another_name_is_named_by_the_option(memory, bring):
    bring(FIRST)
    bring(SECOND, "terms-2027.md", document="terms.md")
    assert {text: each.source for text, each in current(memory).items()} == {
        "We pay 60.": "terms.md",
        "We pay 10.": "terms-2027.md",
        "We pay 450.": "terms-2027.md",
    }


def test_another_document_of_the_same_name_replaces_nothing(memory, bring):
    bring(FIRST)
    assert "--document" in bring("# Letter\n\nThank you.\n").warnings[0]
    bring(SECOND, scope="other")
    assert (bring(FIRST).replaced, len(list(memory.records()))) == (0, 7)


def test_a_writer_that_cannot_read_replaces_nothing_and_adds_nothing_twice(memory, bring):
    memory.grant("feed", subject="s", actions=("write",))
    written = [bring(text, into=memory.acting_as("feed")).written for text in (FIRST, FIRST, SECOND)]
    assert (written, len(list(memory.records()))) == ([3, 0, 2], 5)


def test_an_unchanged_piece_that_has_moved_names_its_new_page(memory, tmp_path):
    for text in (FIRST, FIRST.replace("## Travel", '<div style="break-before: page"></div>\n\n## Travel')):
        summary = import_file(memory, save_as(text, tmp_path / "terms.pdf"), ImportOptions(subject="s"))
    assert (summary.written, summary.existing) == (0, 3)
    assert [(each.metadata["page"], each.version) for each in memory.records()] == [(1, 1), (1, 1), (2, 2)]
