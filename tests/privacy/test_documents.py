from pathlib import Path
from typing import get_args

import pytest
from babel.messages import extract, pofile

from attestmem import Denied, InvalidInput
from attestmem.ledger.events.requests import RefusalGround
from attestmem.privacy import languages
from attestmem.privacy.documents import package_files
from support.commands import run

SOURCES = Path(__file__).parents[2] / "privacy"
OTHERS = [each for each in get_args(languages.Language) if each != "en"]
CONTROLLER = {
    "name": "Lindenhof Clinic",
    "contact": "1 Mill Lane",
    "data_protection_officer": "dpo@clinic.example",
}
CHART = {"label": "Patient chart", "purposes": ["Treatment"], "legal_basis": "Art. 9(2)(h)"}


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.audit.set_register(
        {"controller": CONTROLLER, "scopes": {"chart": CHART, "hr": {"label": "Staff"}}}
    )
    memory.people.register("ana", names=["Ana <b>Ruiz</b>"])
    memory.remember("The dose is 5 mg", subject="ana", scope="chart")
    return memory


@pytest.fixture(scope="module")
def messages():
    found = extract.extract_from_dir(SOURCES, [("**.py", "python"), ("**.jinja", "jinja2")])
    return {message if isinstance(message, str) else message[:2] for _, _, message, _, _ in found}


@pytest.mark.parametrize("language", OTHERS)
def test_a_catalogue_translates_exactly_the_messages_in_use(messages, language):
    with (SOURCES / "locale" / f"{language}.po").open("rb") as file:
        catalogue = pofile.read_po(file, abort_invalid=True)
    translated = {
        each.id for each in catalogue if each.id and each.string and all(each.string) and not each.fuzzy
    }
    assert translated == messages
    assert list(catalogue.check()) == []


def test_the_package_names_the_controller_the_processing_and_the_end_user(memory):
    memory.grant("bot", subject="ana", purpose="Care")
    list(memory.acting_as("bot", user="nurse-7", purpose="Night round").records("ana"))
    package = memory.privacy.package(memory.privacy.receive("access", subject="ana").id).package
    assert package.controller.model_dump(exclude_none=True) == CONTROLLER
    assert {scope: each.label for scope, each in package.processing.items()} == {"chart": "Patient chart"}
    assert [(each.user, each.purpose) for each in package.disclosures] == [("nurse-7", "Night round; Care")]
    page = package_files.page(package)
    for shown in (*CONTROLLER.values(), "Patient chart", "Treatment", "Art. 9(2)(h)", "(bot), for nurse-7"):
        assert shown in page
    assert "Staff" not in page


def test_a_withheld_record_has_its_reason_in_the_package_and_the_letter(memory):
    request, record = memory.privacy.receive("access", subject="ana").id, next(memory.records("ana")).id
    with pytest.raises(InvalidInput, match="not that of one"):
        memory.privacy.package(request, reasons={"0" * 32: "Unknown"})
    package = memory.privacy.package(request, reasons={record: "Serious harm <i>"}).package
    assert (package.records, package.records_withheld) == ((), 1)
    assert "Serious harm &lt;i&gt;" in package_files.page(package)
    assert "Serious harm <i>" in memory.privacy.letter(request).text


def test_a_package_has_its_own_words_in_the_persons_language(memory):
    memory.retention.set_policy({"scopes": {"chart": {"max_age": "5 years"}}})
    memory.remember("Came with ben", subject="ana", scope="chart", mentions=["ben"])
    list(memory.records("ana"))
    request = memory.privacy.receive("access", subject="ana").id
    page = package_files.page(memory.privacy.package(request, language="pl").package)
    for shown in (
        'lang="pl"',
        "2 wpisy (chart) w zestawieniu",
        "5 lat",
        "2 marca 2026",
        "Came with [inna osoba]",
    ):
        assert shown in page
    with pytest.raises(InvalidInput, match="language"):
        memory.privacy.package(request, language="xx")


def test_a_letter_follows_the_request_from_receipt_to_refusal(memory):
    privacy = memory.privacy
    request = privacy.receive("access", subject="ana").id
    letter = privacy.letter(request)
    assert "We will answer by 2 April 2026." in letter.text and letter.warning is None
    assert "Dear Ana &lt;b&gt;Ruiz&lt;/b&gt;," in letter.html
    privacy.extend(request, months=1, reason="Three clinics")
    assert "Reason: Three clinics\n\nWe will answer by 2 May 2026." in privacy.letter(request).text
    for ground in get_args(RefusalGround):
        refused = privacy.refuse(
            privacy.receive("erasure", subject="ana").id, ground=ground, reason="No reply"
        )
        text = privacy.letter(refused.id).text
        assert "Reason: No reply" in text and "complain" in text and "erased" not in text
    with pytest.raises(Denied):
        memory.acting_as("bot").privacy.letter(request)


def test_each_kind_of_request_has_an_answer_in_each_language_with_the_controller(memory):
    privacy = memory.privacy
    answers = {
        "access": "Records in them: 1",
        "portability": "Records in them: 1",
        "rectification": "Records corrected: 1",
        "objection": "stopped the use",
        "restriction": "restricted the use",
        "erasure": "Records erased: 1",
    }
    for kind, answer in answers.items():
        request = privacy.receive(kind, subject="ana").id
        if kind == "rectification":
            memory.correct(next(memory.records("ana")).id, "The dose is 6 mg")
        elif kind in ("access", "portability"):
            privacy.package(request)
        privacy.fulfil(request)
        english = privacy.letter(request, addressee="Ms Ruiz")
        assert answer in english.text
        for language in OTHERS:
            letter = privacy.letter(request, language=language, addressee="Ms Ruiz")
            assert all(
                each in letter.text and each in letter.html for each in (*CONTROLLER.values(), "Ms Ruiz")
            )
            assert set(letter.text.split("\n\n")) & set(english.text.split("\n\n")) == {"Lindenhof Clinic\n"}
    assert "Ruiz" not in privacy.letter(request).text


def test_the_answer_to_a_held_erasure_says_what_is_kept_and_why(memory):
    memory.remember("Asked for the opening hours", subject="ana", scope="chat")
    hold = memory.retention.hold(subject="ana", scope="chart", reason="Suit 117", ground="legal_obligation")
    request = memory.privacy.fulfil(memory.privacy.receive("erasure", subject="ana").id)
    assert (request.state, [(each.hold, len(each.records)) for each in request.kept]) == (
        "held",
        [(hold.id, 1)],
    )
    text = memory.privacy.letter(request.id).text
    assert "Patient chart – Records kept: 1. Ground: a legal obligation." in text and "Suit 117" not in text
    memory.remember("A later note", subject="ana", scope="chart")
    memory.retention.release(hold.id)
    done = memory.privacy.request(request.id)
    assert (done.state, done.kept, done.subject) == ("completed", (), "ana")
    assert memory.retention.certificate(done.certificate).records_erased == 1


def test_a_package_has_the_schedule_and_the_dates_that_it_counts_from(memory):
    keep = [{"for": "10 years", "from": "last_record"}, {"for": "28 years", "from": "event:born"}]
    memory.retention.set_policy({"scopes": {"chart": {"keep": keep, "round": "year_end"}}})
    memory.retention.mark("ana", "born", on="2010-05-04")
    page = package_files.page(
        memory.privacy.package(memory.privacy.receive("access", subject="ana").id).package
    )
    for shown in (
        "10 years after your last record",
        "28 years after the event “born”",
        "end of that year",
        "4 May 2010",
    ):
        assert shown in page


def test_the_command_writes_a_letter_and_warns_that_it_has_no_controller(open_memory, tmp_path):
    with open_memory(store := tmp_path / "other") as memory:
        request = memory.privacy.receive("access", subject="ana").id
    ran = run(
        "request", "letter", request, "--language", "FR", "--out", tmp_path / "a.html", "--store", store
    )
    assert "names no controller" in ran.err
    assert "Madame, Monsieur," in (tmp_path / "a.html").read_text()
