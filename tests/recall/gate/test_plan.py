"""What is read from a request's text alone: its parts and its times."""

from datetime import date

import pytest

from attestmem.recall.gate.plan import MOST_PARTS, parts_of
from attestmem.recall.gate.text.dates import periods
from attestmem.recall.gate.text.tokens import Text

TODAY = date(2026, 12, 25)


@pytest.mark.parametrize(
    ("request_", "parts"),
    [
        ("What is her name and address?", ["What is her name?", "What is her address?"]),
        ("When is the scan? Who does it?", ["When is the scan?", "Who does it (scan)?"]),
        ("When and where is the scan?", ["When is the scan?", "where is the scan?"]),
        ("For the file: rent, deposit and notice period", ["rent", "deposit", "notice period"]),
        ("Give me Noor's dose and the next visit.", ["Give me Noor's dose", "Give me the next visit (Noor)"]),
        ("Wo wohnt sie und wann zieht sie um?", ["Wo wohnt sie?", "wann zieht sie um?"]),
    ],
)
def test_a_request_for_several_things_has_a_part_for_each(request_, parts):
    assert [part.question.written for part in parts_of(Text.of(request_))] == parts


@pytest.mark.parametrize(
    ("request_", "focus"),
    [
        ("Can you help? I am covering for Sam. What is the excess?", "What is the excess?"),
        ("As of now, what is the excess?", "what is the excess?"),
        ("Does he use a chip and signature card?", None),
        ("Where did Ann and Bo meet?", None),
        ("When was she admitted to St. Vincent?", None),
        ("What was paid between 3 May and 5 June?", None),
        ("Perché il pacco è fermo in dogana?", None),
    ],
)
def test_a_request_for_one_thing_stays_whole_and_its_framing_is_no_part_of_its_focus(request_, focus):
    (part,) = parts_of(Text.of(request_))
    assert (part.question.written, part.focus.written) == (request_, focus or request_)


def test_a_very_long_list_has_a_bounded_number_of_parts_and_loses_nothing():
    parts = parts_of(Text.of(", ".join(f"item{n}" for n in range(40)) + " and the rest"))
    assert len(parts) == MOST_PARTS
    assert parts[-1].question.written.endswith("item39, the rest")


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 24 December 2026", "2026-12-24", "2026-12-24"),
        ("since 2019", "2019-01-01", "9999-12-31"),
        ("before March 2020", "0001-01-01", "2020-02-29"),
        ("between 3 May and 5 June 2021", "2021-05-03", "2021-06-05"),
        ("in the last 3 months", "2026-09-25", "2026-12-25"),
        ("two weeks ago", "2026-12-07", "2026-12-13"),
        ("last month", "2026-11-01", "2026-11-30"),
        ("Der Termin ist am 12.03.2026", "2026-03-12", "2026-03-12"),
        ("Sie zahlt seit dem 12. März 2025", "2025-03-12", "9999-12-31"),
        ("Elle est née le 1er août 1980", "1980-08-01", "1980-08-01"),
        ("¿Qué pasó el 3 de marzo de 2024?", "2024-03-03", "2024-03-03"),
        ("Che cosa ha pagato ieri?", "2026-12-24", "2026-12-24"),
        ("Wat is er op 5 mei 2025 gebeurd?", "2025-05-05", "2025-05-05"),
        ("Co się stało w marcu 2024?", "2024-03-01", "2024-03-31"),
    ],
)
def test_a_time_is_read_as_its_days(text, first, last):
    assert [(str(each.first), str(each.last)) for each in periods(Text.of(text), TODAY)] == [(first, last)]


@pytest.mark.parametrize(
    "text",
    [
        "Is May allergic?",
        "a fee of 2019 EUR",
        "a gift for Jan",
        "How do I get in and out?",
        "Was nimmt sie am Morgen?",
    ],
)
def test_a_name_an_amount_or_a_time_of_day_is_no_date(text):
    assert periods(Text.of(text), TODAY) == []
