import csv
import re
import shutil
from collections import defaultdict
from itertools import product

import pytest
from hypothesis import given, strategies as st

from attestmem import IntegrityError
from attestmem.audit.report.summary import SUMMARY_FILES
from attestmem.audit.report.suppression import Breakdown, suppress
from attestmem.audit.verify.offline import verify_offline
from attestmem.audit.wording import ENDINGS


def given_away(rule, parts, minimum, most):
    """The tables in which a reader who knows the rule can work out a small count, by trying them all."""
    alike = defaultdict(list)
    for counts in product(range(most + 1), repeat=parts):
        shown = rule(dict(enumerate(counts)), minimum)
        alike[shown.total, tuple(shown.parts.values())].append((*counts, sum(counts)))
    return [
        tables[0]
        for tables in alike.values()
        if any(len(set(cell)) == 1 and 0 < cell[0] < minimum for cell in zip(*tables, strict=True))
    ]


@pytest.mark.parametrize(("parts", "minimum"), [(1, 3), (2, 3), (2, 11), (3, 3), (3, 5), (4, 4), (5, 3)])
def test_no_small_count_can_be_worked_out_even_by_one_who_knows_the_rule(parts, minimum):
    assert given_away(suppress, parts, minimum, 2 * minimum) == []


def test_hiding_only_the_small_counts_would_give_them_away():
    def naive(parts, minimum):
        return Breakdown(sum(parts.values()), {k: None if 0 < n < minimum else n for k, n in parts.items()})

    assert (1, 5, 5, 11) in given_away(naive, 3, 3, 6)


@given(st.lists(st.integers(0, 12) | st.integers(0, 10**6), min_size=1, max_size=60), st.integers(3, 20))
def test_what_is_shown_is_true_and_what_the_total_leaves_over_is_not_small(counts, minimum):
    shown = suppress(dict(enumerate(counts)), minimum)
    hidden = [counts[part] for part, count in shown.parts.items() if count is None]
    assert all(count in (None, counts[part]) for part, count in shown.parts.items())
    assert not any(0 < count < minimum for count in (*shown.parts.values(), shown.total) if count)
    assert bool(hidden) == any(0 < count < minimum for count in counts)
    assert len({count for count in hidden if count >= minimum}) <= 1
    if hidden and shown.total is not None:
        assert len(hidden) > 1
        assert sum(hidden) >= minimum


@pytest.fixture(scope="module")
def summary(clinic, tmp_path_factory):
    return clinic.auditor.audit.report(tmp_path_factory.mktemp("summary"), until="2026-03-31", min_count=5)


def test_a_summary_hides_small_counts_and_carries_no_event_or_principal(clinic, summary):
    with (summary.folder / "counts.csv").open(newline="") as file:
        counts = {(row["breakdown"], row["part"]): row["count"] for row in csv.DictReader(file)}
    expected = suppress({ending: clinic.month.count(ending=ending) for ending in ENDINGS}, 5).parts
    assert (expected["found"], expected["unavailable"]) == (clinic.month.count(ending="found"), None)
    for ending, count in expected.items():
        assert counts["reads_by_ending", ending] == ("suppressed" if count is None else str(count))
    assert not {"1", "2", "3", "4"} & set(counts.values())
    assert not re.search(r'class="num[^>]*>[1-4]<|: [1-4]</title>', summary.index.read_text())
    assert {path.name for path in summary.folder.iterdir()} == SUMMARY_FILES
    everything = "".join(path.read_text() for path in summary.folder.iterdir())
    assert not re.search("-agent|registrar|RecallAnswered|" + clinic.month.receipts["found"], everything)
    assert summary.figures is summary.checkpoint is None


@pytest.mark.parametrize("name", [*sorted(SUMMARY_FILES), "reads.csv"])
def test_a_summary_is_signed_file_by_file(clinic, summary, tmp_path, name):
    copy = shutil.copytree(summary.folder, tmp_path / "copy")
    assert verify_offline(copy, key=clinic.key).kind == "summary"
    with (copy / name).open("a") as file:
        file.write(" ")
    with pytest.raises(IntegrityError, match=name.partition(".")[0]):
        verify_offline(copy, key=clinic.key)


def test_a_summary_that_replaces_a_bundle_leaves_none_of_its_facts(clinic, bundle):
    clinic.auditor.audit.report(bundle, min_count=5)
    assert {path.name for path in bundle.iterdir()} == SUMMARY_FILES
