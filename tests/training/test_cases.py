import pytest

from training import kept_out
from training.cases import BadCase, read_all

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
