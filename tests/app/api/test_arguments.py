from datetime import timedelta
from itertools import repeat

import pytest
from pydantic import ValidationError

from attestmem import FactRule, InvalidInput, Memory, StoreError
from attestmem.api.operation import OPERATIONS


def test_a_list_past_its_limit_is_refused_before_its_items_are_read(memory):
    endless = repeat("bob")
    for call in (
        lambda: memory.remember("x", subject="ann", mentions=endless),
        lambda: memory.remember_many([{"text": "x", "subject": "ann", "derived_from": endless}]),
        lambda: memory.check_citations("receipt", endless),
    ):
        with pytest.raises(InvalidInput, match="more than the limit of 1,000 items"):
            call()


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("remember_many", "rows"),
        ("import_rows", "rows"),
        ("erase", "records"),
        ("fit_calibration", "questions"),
    ],
)
def test_a_list_with_no_limit_is_checked_only_as_far_as_its_first_fault(name, field):
    with pytest.raises(ValidationError) as caught:
        OPERATIONS[name].arguments.model_validate({field: [1] * 500})
    assert caught.value.error_count() == 1


def test_a_flood_of_unknown_fields_is_counted_and_not_spelt_out(memory):
    with pytest.raises(InvalidInput, match="has 20,000 wrong fields"):
        memory.remember_many([{"text": "x", "subject": "ann", **{f"f{n}": 1 for n in range(20_000)}}])


@pytest.mark.parametrize(
    "metadata", [{("Ilse",): 1}, {b"Ilse": 1}, {"Ilse": 10**5000}, ["Ilse"]], ids=range(4)
)
def test_wrong_metadata_is_refused_without_being_quoted(memory, metadata):
    with pytest.raises(InvalidInput, match=r"^metadata (has|must) ") as caught:
        memory.remember("x", subject="ann", metadata=metadata)
    assert "Ilse" not in str(caught.value)


def test_sets_and_generators_serve_as_lists_and_a_string_does_not(memory):
    assert memory.remember("x", subject="ann", mentions=set("dcba")).mentions == tuple("abcd")
    with pytest.raises(InvalidInput, match="records must be a list"):
        memory.erase(records="abc")
    with pytest.raises(InvalidInput, match="records must not be empty"):
        memory.erase(records=iter(()))
    assert memory.erase(records=(each.id for each in memory.records("ann"))).records_erased == 1


def test_a_corrections_idempotency_key_serves_one_text(memory):
    record = memory.remember("5 mg", subject="ann")
    second = memory.correct(record.id, "7 mg", idempotency_key="k")
    with pytest.raises(InvalidInput, match="idempotency_key was used before"):
        memory.correct(record.id, "9 mg", idempotency_key="k")
    assert memory.correct(record.id, "7 mg", idempotency_key="k") == second == memory.get(record.id)


@pytest.mark.parametrize(
    ("spelt", "hours"),
    [("12 hours", 12), ("12h", 12), ("90\xa0Days", 2160), ("2 weeks", 336), ("1 month", 744), ("PT12H", 12)],
)
def test_freshness_is_spelt_as_in_a_retention_policy_or_in_iso_8601(spelt, hours):
    rule = FactRule(fresh_for=spelt)
    assert rule.fresh_for == timedelta(hours=hours)
    assert FactRule.model_validate_json(rule.model_dump_json()) == rule


@pytest.mark.parametrize("spelt", [90, "90", True, "5m", "forever", "P", ""])
def test_freshness_with_no_clear_unit_is_refused(spelt):
    with pytest.raises(InvalidInput, match=r"^fresh_for must be a number with its unit"):
        FactRule(fresh_for=spelt)
    with pytest.raises(InvalidInput, match=r"^rules\.0\.fresh_for must be a number with its unit"):
        OPERATIONS["set_rules"].check(([{"fresh_for": spelt}],), {})


@pytest.mark.parametrize("path", ["", "a\0b", "~no-such-user/store", "\ud800", 7], ids=range(5))
def test_a_path_that_names_no_folder_is_bad_input(path):
    with pytest.raises(InvalidInput, match="the store's path"):
        Memory.open(path)


def test_a_path_that_the_system_refuses_is_a_store_error(tmp_path):
    with pytest.raises(StoreError, match="too long"):
        Memory.open(tmp_path / ("x" * 300))
