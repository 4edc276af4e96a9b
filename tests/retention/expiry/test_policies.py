from datetime import date, timedelta

import pytest
from hypothesis import given, strategies as st

from attestmem import InvalidInput
from attestmem.api.retention import read_policy
from attestmem.ledger.durations import seconds
from attestmem.privacy.deadlines import due_on
from attestmem.retention.expiry.policy import Policy

SAMPLE = """sweep_every = "15 min"
[content]
max_age = "10 Years"
min_keep = "1y"
[scopes."Pflege-Übergabe"]
max_age = "30d"
min_keep = "0 days"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_reads_alike_however_it_was_saved(tmp_path, encoding):
    file = tmp_path / "policy.toml"
    file.write_bytes(SAMPLE.replace("\n", "\r\n").encode(encoding))
    policy = read_policy(file)
    assert policy.sweep_every == "15 minutes"
    assert policy.ages("Pflege-Übergabe").max_age == "30 days"
    assert policy.ages("other").model_dump() == {"max_age": "10 years", "min_keep": "1 year"}


def test_a_policy_pasted_from_a_page_keeps_its_names():
    policy = Policy.from_toml('```toml\n[scopes."a\u00a0b"]\nmax_age\u00a0=\u00a0"30\u00a0days"\n```\n')
    assert policy.ages("a\u00a0b").max_age == "30 days"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("[content", "not valid TOML"),
        ("content.max_age = “30 days”", "curly quotes"),
        ("content.max_age = 30", "content.max_age must be a whole number and a unit"),
        ('content.max_age = "6m"', "a unit"),
        ('content.max_age = "6 ms"', "a unit"),
        ('content.max_age = "1.5 years"', "whole number"),
        ('content.max_age = "-3 days"', "whole number"),
        ('content.max_age = "0 days"', "longer than zero"),
        ('content.max_age = "99999 years"', "limit"),
        ('content.maxage = "3 days"', "content.maxage is not a known field"),
        ('scopes.chat = "3 days"', "scopes.chat must be a table"),
        ('tombstones.max_age = "forever"', "cannot be"),
        ('audit.max_age = "5 months"', r"\[audit\].*shorter than min_keep \(6 months\)"),
        ('content.min_keep = "1 year"\nscopes.chat.max_age = "30 days"', r"\[scopes.chat\]"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        Policy.from_toml(text)


@given(st.text(min_size=1, max_size=12).filter(str.strip))
def test_a_shown_policy_reads_back_the_same(scope):
    policy = Policy(scopes={scope: {"max_age": "2 weeks"}})
    assert Policy.from_toml(policy.to_toml()) == policy


@given(st.dates(date(1990, 1, 1), date(2200, 1, 1)), st.integers(1, 240))
def test_months_never_end_before_their_calendar_date(start, months):
    late = start + timedelta(seconds=seconds(f"{months} months")) - due_on(start, months - 1)
    assert 0 <= late.days <= 5


@pytest.mark.parametrize(
    ("received", "extra", "due"),
    [
        ("2026-01-31", 0, "2026-02-28"),
        ("2028-01-31", 0, "2028-02-29"),
        ("2026-01-31", 1, "2026-03-31"),
        ("2026-01-31", 2, "2026-04-30"),
        ("2026-12-15", 0, "2027-01-15"),
        ("2026-11-30", 2, "2027-02-28"),
    ],
)
def test_a_deadline_is_a_calendar_month(received, extra, due):
    assert due_on(date.fromisoformat(received), extra).isoformat() == due
