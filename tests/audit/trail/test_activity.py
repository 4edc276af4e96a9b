import json
from datetime import date, timedelta

import pytest
from hypothesis import given, strategies as st

from attestmem import Denied, Memory
from attestmem.audit.trail.activity import DayOfRecalls
from attestmem.audit.wording import ENDINGS
from attestmem.console.auditor.chart import HEIGHT, WIDTH, chart
from support.commands import run
from support.standin import StandInModels

QUESTION = "What is the overdraft limit?"


@pytest.fixture
def store_settings(any_database):
    return any_database


def test_recalls_are_counted_by_day_and_true_cause(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.remember("The overdraft limit is 500 EUR.", subject="C-1")
    bot = memory.acting_as("bot")
    for caller in (memory, memory, bot):
        caller.recall(QUESTION, subject="C-1")
    list(memory.records())
    clock.advance(days=2)
    bot.recall(QUESTION, subject="C-2")
    first, last = date(2026, 3, 2), date(2026, 3, 4)

    def counted(**terms):
        return [(each.day, each.endings) for each in memory.audit.activity(**terms)]

    assert counted() == [(first, {"found": 2, "not_permitted": 1}), (last, {"nothing_stored": 1})]
    assert counted(principal="bot", until=first) == [(first, {"not_permitted": 1})]
    assert counted(since=last) == [(last, {"nothing_stored": 1})]
    with pytest.raises(Denied):
        bot.audit.activity()


def test_the_command_prints_the_days(tmp_path):
    with Memory.open(tmp_path / "store", models=StandInModels()) as memory:
        memory.recall(QUESTION)
    ran = run("audit", "activity", "--store", tmp_path / "store", "--json")
    assert [each["endings"] for each in json.loads(ran.out)] == [{"nothing_stored": 1}]


ENDED = st.dictionaries(st.sampled_from(list(ENDINGS)), st.integers(1, 10**7), min_size=1)


@given(st.dictionaries(st.integers(0, 4_000), ENDED, min_size=1, max_size=8))
def test_the_chart_shows_every_recall_inside_its_frame(days):
    start = date(2026, 1, 1)
    drawn = chart(
        [DayOfRecalls(day=start + timedelta(number), endings=days[number]) for number in sorted(days)]
    )
    blocks = [block for bar in drawn.bars for block in bar.blocks]
    assert sum(block.recalls for block in blocks) == sum(sum(each.values()) for each in days.values())
    assert all(-1e-6 <= block.top <= HEIGHT for block in blocks)
    assert drawn.bars[-1].left + drawn.bar_width <= WIDTH
