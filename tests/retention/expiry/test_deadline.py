"""The due date, as a pure function."""

from datetime import date, timedelta

from dateutil.relativedelta import relativedelta
from hypothesis import given, strategies as st

from attestmem import Policy
from attestmem.access.schedules.agenda import blurred
from attestmem.access.schedules.deadline import NEVER, UNDATED, after, day_of, deadline, end_of, start_of

DAYS = st.dates(date(1, 1, 1), date(9000, 1, 1)) | st.sampled_from([date(2024, 2, 29), date(2023, 12, 31)])
MOMENTS = st.builds(lambda day, micros: start_of(day) + micros, DAYS, st.integers(0, 86_399_999_999))
CHART = [{"for": "10 years", "from": "last_record"}, {"for": "28 years", "from": "event:born"}]


def schedule(**keys):
    return Policy(content=keys).content.schedule()


@given(MOMENTS, st.integers(1, 1200))
def test_months_end_on_the_same_day_or_else_on_the_next_first(start, months):
    clamped = day_of(start) + relativedelta(months=months)
    expected = clamped if clamped.day == day_of(start).day else clamped + timedelta(days=1)
    assert after(start, f"{months} months") == start_of(expected)


def test_a_leap_day_has_its_anniversary_in_march_unless_the_year_is_a_leap_year():
    born = start_of(date(2000, 2, 29))
    ends = [day_of(after(born, f"{years} years")) for years in (1, 28, 100)]
    assert ends == [date(2001, 3, 1), date(2028, 2, 29), date(2100, 3, 1)]


@given(MOMENTS, st.integers(1, 5000))
def test_days_end_at_midnight_and_hours_are_exact(start, count):
    assert after(start, f"{count} days") == start_of(day_of(start) + timedelta(days=count))
    assert after(start, f"{count} hours") == start + count * 3_600_000_000


@given(MOMENTS, MOMENTS)
def test_the_latest_rule_wins_and_rounding_keeps_the_year(last, born):
    starts = {"last_record": last, "event:born": born}
    plain = deadline(schedule(keep=CHART), starts)
    assert plain.due == plain.least == max(after(last, "10 years"), after(born, "28 years"))
    rounded = deadline(schedule(keep=CHART, round="year_end"), starts)
    assert rounded.due == end_of(date(day_of(plain.due).year, 12, 31))


@given(MOMENTS, MOMENTS, MOMENTS)
def test_a_late_event_keeps_the_record_and_a_later_date_never_shortens_it(last, one, other):
    chart = schedule(keep=CHART, round="year_end")
    waiting = deadline(chart, {"last_record": last})
    assert (waiting.due, waiting.rule.start) == (UNDATED, "event:born")
    earlier, later = (deadline(chart, {"last_record": last, "event:born": on}) for on in sorted((one, other)))
    assert earlier.due <= later.due < UNDATED


def test_a_date_past_the_calendar_is_never_reached():
    for length in ("10 years", "400 days"):
        rounded = schedule(keep=length, round="year_end")
        assert deadline(rounded, {"logged": start_of(date(9999, 1, 1))}).due == NEVER


@given(MOMENTS, MOMENTS)
def test_the_agenda_is_never_late_and_hides_a_distant_day(due, now):
    entered = blurred(due, now)
    assert now < entered <= due if due > now else entered == 0
    if day_of(due).year > day_of(now).year:
        assert day_of(entered) == date(day_of(due).year, 1, 1)
