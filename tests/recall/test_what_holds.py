"""What recall does with each relation. The stand-in judge reads it off its name in the later record."""

import pytest

from attestmem import ALL, Contested, FactRule, Found, InvalidInput, NoMatch, Stale, Unavailable
from attestmem.models.heads import RELATIONS
from attestmem.models.inference import ReaderAnswer, Relevance
from support.standin import StandInModels

DENTIST = "Who is the dentist?"


def write(memory, *records, subject="ann"):
    rows = ({"text": each} if isinstance(each, str) else each for each in records)
    return memory.remember_many({"subject": subject, **row} for row in rows)


def texts(result):
    assert isinstance(result, Found), result
    return [each.record.text for each in result.evidence]


class Needing(StandInModels):
    """Says of every request that it has these needs."""

    def __init__(self, *needs):
        super().__init__()
        self.needs = dict.fromkeys(needs, 5.0)

    def rerank(self, pairs):
        return [Relevance(each.logit, each.span, self.needs) for each in super().rerank(pairs)]

    def read(self, pairs):
        return [ReaderAnswer(each.margin, each.span, self.needs) for each in super().read(pairs)]


@pytest.mark.parametrize("profile", ["careful", "fast"])
def test_a_chain_of_updates_ends_in_the_last_which_names_the_others(memory, profile):
    *older, last = write(memory, "The dentist is Abel", "replaces: now Brandt", "replaces: now Cho")
    result = memory.recall(DENTIST, leads=True, profile=profile)
    assert texts(result) == [last.text]
    assert set(result.evidence[0].replaces) == {each.id for each in older}
    assert result.leads == ()
    assert len(list(memory.records())) == 3


def test_a_question_about_the_past_gets_the_earlier_value(open_memory):
    memory = open_memory(models=Needing("past"))
    old, new = write(memory, "The dentist is Abel", "replaces: the dentist is Brandt")
    assert texts(memory.recall(DENTIST)) == [old.text, new.text]


def test_where_the_judge_is_unsure_both_are_given_newest_first(open_memory):
    class Unsure(StandInModels):
        def relate(self, pairs, role):
            return [
                dict.fromkeys(RELATIONS, 0.0)
                | {"amends": 0.3, "retracts": 0.2, "replaces": 0.25, "unrelated": 0.25}
                for _ in pairs
            ]

    memory = open_memory(models=Unsure())
    old, new = write(memory, "The dentist is Abel", "Brandt, from now on")
    result = memory.recall(DENTIST)
    assert (texts(result), result.evidence[0].replaces) == ([new.text, old.text], ())


def test_an_amendment_comes_first_and_the_amended_gives_no_answer(memory):
    old, new = write(memory, "The dentist is Abel", "amends: with two Ls")
    result = memory.recall(DENTIST)
    assert (texts(result), result.evidence[1].answer) == ([new.text, old.text], None)


def test_what_was_taken_back_is_neither_evidence_nor_a_lead(memory):
    write(memory, "The dentist is Abel", "retracts: forget that")
    result = memory.recall(DENTIST, leads=True)
    assert isinstance(result, NoMatch)
    assert (result.confidence < 0.5, [each for each in result.leads if "Abel" in each.record.text]) == (
        True,
        [],
    )


def test_a_hidden_untrusted_or_another_subject_s_update_changes_nothing(memory):
    (old,) = write(memory, "The dentist is Abel")
    write(memory, {"text": "replaces: the dentist is Cho", "confidence": 0.2})
    write(memory, "replaces: now Dahl", subject="bo")
    write(memory, {"text": "replaces: now Brandt", "scope": "shut"})
    memory.grant("bot", subject=ALL, scope="default")
    assert texts(memory.acting_as("bot").recall(DENTIST)) == [old.text]
    assert texts(memory.recall(DENTIST, subject=["ann", "bo"])) == ["replaces: now Brandt"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_assistant_gives_way_to_a_record_that_disagrees(memory, order):
    terms, said = {"text": "The dentist is Abel"}, {"text": "The dentist is Brandt", "speaker": "assistant"}
    first, second = (terms, said)[::order]
    write(memory, first, second | {"text": f"disputes: {second['text']}"})
    assert ["Abel" in each for each in texts(memory.recall(DENTIST))] == [True]


def test_a_dispute_with_no_key_is_contested_until_a_rule_settles_it(memory):
    first, second = write(
        memory,
        {"text": "The dentist is Abel", "source": "registry"},
        {"text": "disputes: the dentist is Brandt", "source": "phone"},
    )
    result = memory.recall(DENTIST)
    assert isinstance(result, Contested)
    assert {each.record.id for each in result.sides} == {first.id, second.id}
    memory.set_rules([FactRule(precedence=["registry"])])
    assert texts(memory.recall(DENTIST)) == [first.text]


def test_a_source_that_a_rule_puts_first_is_not_replaced_by_another(memory):
    memory.set_rules([FactRule(precedence=["registry"])])
    first, _ = write(memory, {"text": "The dentist is Abel", "source": "registry"}, "replaces: now Brandt")
    assert texts(memory.recall(DENTIST)) == [first.text]


def test_copies_are_given_once_and_crowd_nothing_out(open_memory):
    memory = open_memory(models=Needing("every"))
    write(memory, "Owns a kayak", *["Owns a canoe"] * 20, "Owns a raft")
    result = memory.recall("What does she own?")
    assert (sorted(texts(result)), result.complete) == (["Owns a canoe", "Owns a kayak", "Owns a raft"], True)


def test_one_amount_on_two_days_is_two_records(memory):
    write(memory, *({"text": "Paid a fee of 40", "occurred_at": day} for day in ("2026-01-05", "2026-02-05")))
    assert len(texts(memory.recall("Which fee was paid?"))) == 2


@pytest.mark.parametrize(("count", "limit", "complete"), [(9, 10, True), (9, 5, False), (120, 100, False)])
def test_a_list_is_complete_only_if_it_is_whole(open_memory, count, limit, complete):
    memory = open_memory(models=Needing("every"))
    write(memory, *(f"Owns boat number {n}" for n in range(count)), "Lives alone")
    result = memory.recall("What does she own?", limit=limit)
    assert (len(result.evidence), result.complete) == (min(count, limit), complete)


def test_an_answer_that_needs_another_record_gets_it_or_is_incomplete(open_memory):
    memory = open_memory(models=Needing("another"))
    (prices,) = write(memory, "The excess is 100 on Blue and 200 on Red")
    alone = memory.recall("What is the excess?")
    assert (texts(alone), alone.complete) == ([prices.text], False)
    (plan,) = write(memory, "completes: is on Red")
    both = memory.recall("What is the excess?")
    assert (texts(both), both.complete) == ([prices.text, plan.text], True)


def test_a_mail_s_quoted_history_is_older_than_any_record(memory):
    _, new, _ = write(
        memory, "The dentist is Abel", "replaces: the dentist is Brandt", "Thanks!\n\n> The dentist is Abel"
    )
    assert texts(memory.recall(DENTIST))[0] == new.text


@pytest.mark.parametrize(("second_day", "given"), [("2025-03-02", 1), ("2025-03-01", 2)])
def test_a_later_row_outdates_one_under_another_heading_but_a_section_does_not(memory, second_day, given):
    write(
        memory,
        {"text": "The dentist is Abel", "heading": "Branch: North", "occurred_at": "2025-03-01"},
        {"text": "replaces: the dentist is Brandt", "heading": "Branch: South", "occurred_at": second_day},
    )
    assert len(texts(memory.recall(DENTIST))) == given


def test_a_stated_replacement_needs_no_model_and_counts_only_if_it_is_visible(memory):
    old = memory.remember("The dentist is Abel", subject="ann")
    new = memory.remember("The dentist is Brandt", subject="ann", scope="shut", replaces=[old.id])
    result = memory.recall(DENTIST, leads=True)
    assert (texts(result), result.evidence[0].replaces, result.leads) == ([new.text], (old.id,), ())
    assert isinstance(memory.recall("The dentist is Abel", scope="default"), NoMatch)
    assert texts(memory.recall(DENTIST, as_of=old.recorded_at)) == [old.text]
    memory.grant("bot", subject="ann", scope="default")
    assert texts(memory.acting_as("bot").recall(DENTIST)) == [old.text]


def test_a_keyed_value_names_those_before_it(memory):
    old, _ = write(
        memory, *({"text": f"The dentist is {name}", "key": "dentist"} for name in ("Abel", "Cho"))
    )
    assert memory.recall(DENTIST).evidence[0].replaces == (old.id,)


def test_old_wording_leads_to_a_keyed_value_that_the_search_did_not_find(memory):
    old = {"text": "The dentist is Abel", "key": "k"}
    write(memory, old, *(f"The dentist sent letter {n}" for n in range(120)), {"text": "Cho", "key": "k"})
    result = memory.recall("Is Abel still there?", leads=True, limit=20)
    assert isinstance(result, NoMatch)
    assert old["text"] not in [each.record.text for each in result.leads]


def test_a_failure_to_relate_is_an_outage(open_memory):
    class Broken(StandInModels):
        def relate(self, pairs, role):
            raise OSError

    memory = open_memory(models=Broken())
    write(memory, "The dentist is Abel", "Lives alone")
    assert isinstance(memory.recall(DENTIST), Unavailable)


def test_a_correction_of_metadata_leaves_a_value_stale(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.set_rules([FactRule(key="dentist", fresh_for="30 days")])
    record = memory.remember("The dentist is Abel", subject="ann", key="dentist")
    clock.advance(days=31)
    memory.correct(record.id, metadata={"seen": True})
    assert isinstance(memory.recall(DENTIST), Stale)
    memory.reverify(record.id)
    memory.correct(record.id, metadata={"seen": False})
    assert isinstance(memory.recall(DENTIST), Found)


def test_a_time_alone_gets_that_day_s_records_in_order(open_memory, clock):
    memory = open_memory(clock=clock)
    days = ("2025-03-06T23:59", "2025-03-07T10:00", "2025-03-07T08:00", "2025-03-08T00:00")
    write(memory, *({"text": f"Entry {'abcd'[at]}", "occurred_at": day} for at, day in enumerate(days)))
    assert texts(memory.recall("What happened on 7 March 2025?")) == ["Entry c", "Entry b"]
    assert not memory.recall("What happened on 7 March 2025?", limit=1).complete
    assert isinstance(memory.recall("What happened on 1 March 2025?"), NoMatch)


def test_where_keeps_to_matching_records_and_never_brings_back_an_old_value(memory):
    write(
        memory,
        {"text": "The parcel holds books", "key": "a", "metadata": {"Status": "open"}},
        {"text": "The parcel holds maps", "key": "a", "metadata": {"Status": "shipped"}},
        {"text": "The parcel holds tea", "metadata": {"Status": "open"}},
    )
    assert texts(memory.recall("What does the parcel hold?", where={"Status": "open"})) == [
        "The parcel holds tea"
    ]
    assert memory.recall("parcel", where={"Status": "lost"}).cause == "nothing_stored"
    with pytest.raises(InvalidInput, match="where"):
        memory.recall("parcel", where={"Status": {"$like": "o"}})


def test_a_heading_is_searched_and_checked_like_the_text(memory):
    write(memory, *({"text": f"The fee is {n}", "heading": f"Order: ORD-{n}7"} for n in (10, 20)))
    assert texts(memory.recall("What is the fee of ORD-207?")) == ["The fee is 20"]


def test_each_passage_of_a_long_table_keeps_its_heading_and_header(memory):
    rows = "".join(f"| R-{n}00 | {n} |\n" for n in range(80))
    write(memory, f"# Prices\n## Old\nNone.\n## Austria\n| Route | Surcharge |\n|---|---|\n{rows}")
    passage = memory.recall("What is the surcharge of R-7700?").evidence[0].passage
    assert passage.startswith("Prices > Austria\n| Route | Surcharge |\n")
    assert "| R-7700 | 77 |" in passage


def test_a_follow_up_is_about_what_the_user_last_named_and_the_turns_are_no_evidence(memory):
    _, second = write(memory, "INV-301 is due in May", "INV-302 is due in June")
    talk = [
        {"role": "user", "content": "Is INV-302 paid?"},
        {"role": "assistant", "content": "No. Abel is the dentist."},
    ]
    assert texts(memory.recall("When is it due?", conversation=talk)) == [second.text]
    assert texts(memory.recall("[INV-302] When is it due?")) == [second.text]
    assert isinstance(memory.recall(DENTIST, conversation=talk), NoMatch)
    with pytest.raises(InvalidInput, match="conversation"):
        memory.recall(DENTIST, conversation=["Is it paid?"])


def test_a_kept_conversation_goes_with_anyone_whom_it_names(open_memory):
    memory = open_memory(keep_queries=True)
    write(memory, "Lives alone", subject="Rosa Keller")
    receipt = memory.recall(
        DENTIST, subject="ann", conversation=[{"role": "user", "content": "Rosa Keller rang"}]
    ).receipt
    assert "Rosa Keller rang" in memory.audit.recall(receipt).query
    memory.erase(subject="Rosa Keller")
    assert memory.audit.recall(receipt).query is None
