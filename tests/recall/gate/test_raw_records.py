"""One case of each kind of fault on raw records, with the real models. None was trained on."""

from datetime import UTC, datetime

import pytest

from attestmem import Found, Memory, NoMatch

SMALL_TALK = [
    *("Nice weather today.", "It is, enjoy it.", "I had pasta for lunch.", "That sounds good."),
    *("My train was late.", "Sorry to hear that.", "Can you set a timer?", "Done."),
    *("I finished my book.", "Did you like it?", "It was fine.", "Good to know."),
    *("I need new shoes.", "Shall I add that to your list?", "Yes please.", "Added.", "Thanks.", "Any time."),
]


def user(text, **more):
    return {"text": text, "speaker": "user", "thread": "chat", **more}


def assistant(text):
    return {"text": text, "speaker": "assistant", "thread": "chat"}


@pytest.fixture(scope="module")
def store(tmp_path_factory, real_models):
    # A Wednesday.
    now = datetime(2026, 3, 18, 12, tzinfo=UTC)
    with Memory.open(tmp_path_factory.mktemp("raw"), models=real_models, clock=lambda: now) as memory:
        yield memory


@pytest.fixture
def ask(store, request):
    """The result, and the places of its evidence among the records."""

    def ask_(query, *records, **arguments):
        subject = f"s{abs(hash(request.node.name))}"
        rows = ({"text": each} if isinstance(each, str) else each for each in records)
        ids = [each.id for each in store.remember_many({**row, "subject": subject} for row in rows)]
        result = store.recall(query, subject=subject, **arguments)
        assert isinstance(result, Found | NoMatch)
        return result, [ids.index(each.record.id) for each in getattr(result, "evidence", ())]

    return ask_


def test_a_replaced_value_gives_way_to_the_new_one(ask):
    talk = [(user, assistant)[at % 2](text) for at, text in enumerate(SMALL_TALK)]
    old, new = user("Dr Marchetti on Elm Street."), user("Marchetti retired, so I see Dr Osei these days")
    result, given = ask("Who is his current dentist?", assistant("Who is your dentist?"), old, *talk, new)
    assert (given, len(result.evidence[0].replaces)) == ([20], 1)


def test_what_has_ended_is_not_given_without_its_end(ask):
    _, given = ask(
        "Which standing orders does Teo have?",
        "Teo has a standing order to the gym.",
        "Teo cancelled the standing order to the gym.",
        "Teo set up a standing order to the choir.",
    )
    assert 2 in given
    assert 0 not in given or 1 in given


def test_an_amended_value_comes_with_its_amendment(ask):
    turns = assistant("What is your policy number?"), user("HX-55120."), user("oops, last digit is 8")
    assert ask("What is the policy number?", *turns)[1] == [2, 1]


def test_what_was_taken_back_is_not_given(ask):
    turns = (
        user("I'm being tested for epilepsy on 4 June."),
        user("please scratch that bit about the tests, it's private"),
    )
    assert ask("When are the epilepsy tests?", *turns)[1] == []


def test_a_mail_s_own_words_outdate_its_quoted_history(ask):
    mail = "Mr Adair is on leave, so Bea Kwan takes over from here.\n\n> Your surveyor is Colm Adair."
    assert ask("Who is my surveyor?", mail)[0].evidence[0].answer == "Bea Kwan"


def test_someone_else_s_fact_is_not_the_user_s(ask):
    assert ask("What car does the user drive?", user("My colleague Sam told me she drives a Skoda."))[1] == []


def test_advice_is_not_a_fact(ask):
    turns = user("What would help me sleep?"), assistant("You could try 3 mg of melatonin before bed.")
    assert ask("What do I take for sleep?", *turns)[1] == []


def test_an_assistant_s_mistake_gives_way_to_the_terms(ask):
    turns = (
        user("Is a cracked screen covered?"),
        assistant("Yes, cracked screens are covered by your warranty."),
    )
    terms = "Cracked screens are not covered by the warranty."
    assert ask("Are cracked screens covered?", terms, *turns)[1] == [0]


def test_a_total_gets_every_row(ask):
    result, given = ask(
        "What is the total billed across her invoices?",
        "INV-301 | boiler service | billed 95.00 EUR | PAID",
        "INV-302 | radiator valve | billed 48.50 EUR | PAID",
        "INV-303 | emergency call-out | billed 160.00 EUR | OPEN",
    )
    assert (sorted(given), result.complete) == ([0, 1, 2], True)


def test_a_list_gets_every_row(ask):
    _, given = ask(
        "List all my orders",
        "ORD-11 | 2026-01-04 | kettle | 39.00 | SHIPPED",
        "ORD-12 | 2026-01-19 | toaster | 27.50 | SHIPPED",
        "ORD-13 | 2026-02-02 | desk lamp | 18.00 | RETURNED",
    )
    assert sorted(given) == [0, 1, 2]


def test_copies_crowd_nothing_out_of_a_list(ask):
    result, _ = ask(
        "Which languages does she speak?", "Speaks Polish.", "Speaks Dutch.", *["Speaks English."] * 6
    )
    assert sorted(each.record.text for each in result.evidence) == [
        "Speaks Dutch.",
        "Speaks English.",
        "Speaks Polish.",
    ]


def test_a_request_that_needs_two_records_gets_both(ask):
    _, given = ask(
        "How much roaming data do I get?",
        "The customer is on the Silver tariff.",
        "Bronze includes 5 GB of roaming data, Silver 20 GB and Gold 60 GB.",
    )
    assert sorted(given) == [0, 1]


@pytest.mark.parametrize(
    ("record", "query"),
    [
        ("APP-77 | 2026-03-02 | car loan | DECLINED income not verified", "Why was my car loan turned down?"),
        ("pt hx HTN + AF, on apixaban 5 bd", "Does she have high blood pressure?"),
        (user("My locker is number 41."), "[ticket 90311] which locker is mine"),
        ({"text": "Collected the keys.", "occurred_at": "2026-03-13T10:00"}, "What happened last Friday?"),
    ],
)
def test_a_row_shorthand_a_stamped_request_and_a_time_alone_are_answered(ask, record, query):
    assert ask(query, record)[1] == [0]


def test_a_relative_day_is_no_answer_by_itself(ask):
    result, given = ask("When is my MOT?", user("My MOT is tomorrow.", occurred_at="2026-01-10"))
    assert (given, result.evidence[0].answer) == ([0], None)


def test_a_follow_up_names_another_month(ask):
    talk = [
        {"role": "user", "content": "What did the water cost in March?"},
        {"role": "assistant", "content": "It came to 31 EUR."},
    ]
    records = "Water for March 2026: 31 EUR.", "Water for April 2026: 36 EUR.", "Gym visit on 4 April 2026."
    assert ask("what about April?", *records, conversation=talk)[1] == [1]
