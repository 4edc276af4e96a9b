import pytest

from training import kept_out
from training.cases import BadCase, read_all, read_folder

CASE = "= Ann\n1 Pays 40 EUR a month.\n2 [Bo] She moved to Gent.\n"


def read(tmp_path, text):
    path = tmp_path / "en" / "trade.txt"
    path.parent.mkdir()
    path.write_text(text, "utf-8")
    return read_all(folder=tmp_path)


def test_a_case_is_read_with_its_speakers_answers_and_parts(tmp_path):
    lines = "? fact 1 | The fee? | 40 EUR\n? parts 2+- | Town and age? | Which town? + What age?\n"
    (case,) = read(tmp_path, CASE + lines)
    fact, whole = case.requests
    assert (case.language, case.trade, case.subject) == ("en", "trade", "Ann")
    assert [record.speaker for record in case.records] == [None, "Bo"]
    assert (fact.records, fact.answer) == ((0,), "40 EUR")
    assert [(part.text, part.records) for part in whole.parts] == [("Which town?", (1,)), ("What age?", ())]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("4 Skips a number.", "expected record 3"),
        ("? fact 3 | The fee?", "no list of this case's records"),
        ("? fact 1 1 | The fee?", "no list of this case's records"),
        ("? fact - | The fee?", "no kind of an unanswerable request"),
        ("? detail 1 | The fee?", "no kind of an answerable request"),
        ("? fact 1 | The fee? | 50 EUR", "not in the first record"),
        ("? parts 1+2 | Fee and town? | The fee?", "each of two or more parts"),
        ("? fact 1 The fee?", "expected '. KIND"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path, line, complaint):
    with pytest.raises(BadCase, match=rf"trade\.txt:4: .*{complaint}"):
        read(tmp_path, f"{CASE}{line}\n")


def test_each_case_is_in_exactly_one_group():
    grouped = [case for group in ("training", "fitting", "reporting") for case in kept_out.cases(group)]
    assert len(grouped) == len(set(grouped))
    assert set(grouped) == set(read_all())


def test_no_english_trade_is_both_trained_on_and_kept_out():
    trained = {case.trade for case in kept_out.cases("training", "en") + kept_out.more_cases()}
    kept = {case.trade for group in ("fitting", "reporting") for case in kept_out.cases(group, "en")}
    assert kept == {*kept_out.FITTING, *kept_out.REPORTING}
    assert trained.isdisjoint(kept)


def test_a_raw_file_is_read_with_what_another_writer_asked_about_it(tmp_path):
    (tmp_path / "rent.txt").write_text("= Ann\n1 @2026-01-04 [user] rent is 845\n2 It is 880.\\nBo\n")
    asked = (
        "~ replaces 2 1\n? latest 2 ! 1 | due? >> Monday. >> how much | 880\n> outdated 2 1 | It is 845.\n"
    )
    (tmp_path / "rent.asked.txt").write_text(asked)
    (case,) = read_folder(tmp_path)
    (request,) = case.requests
    assert (case.records[1].text, str(case.records[1].day)) == ("It is 880.\nBo", "2026-01-04")
    assert (case.relations, request.records, request.outdated) == ((("replaces", 1, 0),), (1,), (0,))
    assert (request.text, request.conversation) == ("how much", ("due?", "Monday."))
    assert [(each.verdict, each.records) for each in request.replies] == [("outdated", (1, 0))]


def test_no_raw_request_that_is_kept_out_is_trained_on():
    def asked(*groups):
        cases = (case for group in groups for case in kept_out.raw_cases(group))
        return {
            (r.text, case.records[r.records[0]].text) for case in cases for r in case.requests if r.records
        }

    assert asked("training")
    assert asked("training").isdisjoint(asked("fitting", "reporting"))
