"""A multilingual store, with the real models and the shipped calibrations."""

import json
from itertools import count

import pytest

from attestmem import Memory, verify_offline
from attestmem.ledger.errors import ModelMismatch
from attestmem.models.pins import MULTILINGUAL
from attestmem.recall.calibration.parameters import PROFILES, shipped
from support import bytescan
from support.commands import run
from support.standin import CredulousModels

MISSED = pytest.mark.xfail(reason="the judge does not know these two words for one")
SUBJECTS = count()
DUE = "Der Entbindungstermin ist der 12. März."
GERMAN = [DUE, "Die Patientin ist gegen Penicillin allergisch.", "Sie wohnt seit einem Jahr in Passau."]


@pytest.fixture(scope="module")
def store(tmp_path_factory, multilingual_models):
    folder = tmp_path_factory.mktemp("languages")
    with Memory.open(folder, models=multilingual_models, languages="multilingual") as memory:
        yield memory


@pytest.fixture(scope="module")
def credulous(tmp_path_factory, multilingual_models):
    """Only an exact check can refuse anything here."""
    models = CredulousModels(multilingual_models.digests("careful"))
    with Memory.open(tmp_path_factory.mktemp("checks"), models=models, languages="multilingual") as memory:
        yield memory


def answers(memory, record, *queries, profile=None):
    subject = memory.remember(record, subject=f"s{next(SUBJECTS)}").subject
    return [memory.recall(query, subject=subject, profile=profile).outcome for query in queries]


@pytest.mark.parametrize(
    ("record", "answerable", "unanswerable"),
    [
        pytest.param(DUE, "Wann ist der Geburtstermin?", "Wer ist die Hebamme?", marks=MISSED),
        (DUE, "Wann soll sie entbinden?", "Wer ist die Hebamme?"),
        (DUE, "When is the due date?", "Who is the midwife?"),
        ("The rent is 900 EUR a month.", "Wie hoch ist die Miete?", "Wer ist der Vermieter?"),
        pytest.param(
            "The excess is 250 EUR.", "Wie hoch ist die Selbstbeteiligung?", "Wer zahlt?", marks=MISSED
        ),
        ("Elle est allergique aux noix.", "À quoi est-elle allergique ?", "Quel est son groupe sanguin ?"),
        ("La cuota mensual es de 42 euros.", "¿Cuánto paga al mes?", "¿Cuándo vence la póliza?"),
        ("Abita a Bologna, in via Marsala 4.", "Dove abita?", "Dove lavora?"),
        ("De huur bedraagt 900 euro per maand.", "Hoeveel is de huur?", "Wie is de verhuurder?"),
        ("Pacjent jest uczulony na penicylinę.", "Na co pacjent jest uczulony?", "Ile pacjent waży?"),
        ("Takes 10 mg of lisinopril each morning.", "What is the lisinopril dose?", "Who is the GP?"),
    ],
)
def test_each_language_is_answered_and_refused(store, record, answerable, unanswerable):
    assert answers(store, record, answerable, unanswerable) == ["found", "no_match"]


@pytest.mark.parametrize("profile", PROFILES)
def test_each_profile_has_a_calibration_of_its_own(store, profile):
    assert store.calibration(profile).digests != shipped(profile).digests
    asked = ("Wie viel beträgt die Miete?", "Wer hat das Auto repariert?")
    assert answers(store, "Die Miete beträgt 900 Euro.", *asked, profile=profile) == ["found", "no_match"]


@pytest.mark.parametrize(
    ("record", "right", "wrong"),
    [
        ("Die Kontrolle war am 12. März 2026.", "Was war am 12.03.2026?", "Was war am 12.04.2026?"),
        ("Le contrôle a eu lieu le 3 août 2025.", "Qu'y a-t-il eu en août 2025 ?", "Et en juin 2025, quoi ?"),
        ("Frau Weiß nimmt 5 mg Ramipril.", "Was nimmt Frau Weiss?", "Was nimmt Frau Schwarz?"),
        (
            "Die Rechnung R-4711 ist offen.",
            "Ist die Rechnung R-4711 offen?",
            "Ist die Rechnung R-4712 offen?",
        ),
        (
            "Sie zahlt die Miete bar.",
            "Wie zahlt die Kundin ihre Wohnung?",
            "Wie zahlt Herr Öztürk die Miete?",
        ),
        (
            "Jan Kowalski bierze 5 mg ramiprylu.",
            "Jaka jest dawka dla Jana Kowalskiego?",
            "Jaka jest dawka dla Jana Nowaka?",
        ),
        ("Er nimmt Prednison 20 mg.", "Wie viel Prednison nimmt er?", "Wie viel Prednisolon nimmt er?"),
    ],
)
def test_the_exact_checks_read_other_languages(credulous, record, right, wrong):
    assert answers(credulous, record, right, wrong) == ["found", "no_match"]


def test_an_amount_matches_however_it_is_written(store):
    asked = ("1250 €", "1,250.00", "1.350,00 €")
    told = answers(store, "Erstattet wurden 1.250,00 € für die Brille.", *asked, profile="fast")
    assert told == ["found", "found", "no_match"]


def test_an_english_store_says_that_it_is_given_another_language(folder, tmp_path):
    (file := tmp_path / "notes.json").write_text(json.dumps([{"text": each} for each in GERMAN]))
    assert 'languages = "multilingual"' in run("import", file, "--subject", "p-1", "--store", folder).err
    assert "reembed --languages multilingual" in run("status", "--store", folder).out


def test_an_interrupted_conversion_loses_nothing_and_is_finished_later(
    open_memory, folder, real_models, multilingual_models, monkeypatch
):
    with open_memory(models=real_models) as english:
        english.remember_many({"text": text, "subject": "p-1"} for text in [*GERMAN, "Lives alone."])

    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr("attestmem.recall.reembed._BATCH", 2)
    with open_memory(models=multilingual_models, languages="multilingual") as converting:
        with pytest.raises(KeyboardInterrupt):
            converting.reembed(interrupt)
        with pytest.raises(ModelMismatch, match="reembed"):
            converting.recall("Wann ist der Geburtstermin?")
    with open_memory(models=real_models) as english:
        assert english.recall("Does she live alone?").answerable
    command = ("reembed", "--languages", "multilingual", "--store", folder, "--json")
    assert run(*command, models=multilingual_models).json() == {"versions": 2}
    converted = open_memory(models=multilingual_models)
    assert {role: getattr(converted._runtime.config, role) for role in MULTILINGUAL} == MULTILINGUAL
    assert converted.recall("When is the due date?").evidence[0].record.text == DUE
    assert converted.status().notices == ()
    assert converted.verify().ok


def test_an_erasure_leaves_nothing_and_the_auditor_sees_why(
    open_memory, folder, multilingual_models, tmp_path
):
    memory, subject = open_memory(models=multilingual_models, languages="multilingual"), "Jördis Weiß"
    memory.remember_many({"text": text, "subject": subject} for text in GERMAN)
    memory.remember("Zahlt per Lastschrift.", subject="p-2")
    memory.grant("bot", subject=subject)

    def cause(principal):
        result = memory.acting_as(principal).recall("Wogegen ist sie allergisch?", subject=subject)
        return result.outcome, memory.audit.recall(result.receipt).cause

    assert [cause("bot"), cause("stranger")] == [("found", None), ("no_match", "not_permitted")]
    traces = bytescan.traces(memory, folder, subject, GERMAN)
    needles = traces.words | traces.keys | {row[:16].tobytes() for row in multilingual_models.embed(GERMAN)}
    assert bytescan.found(folder, needles)
    memory.erase(subject=subject)
    assert cause("bot") == ("no_match", "was_erased")
    assert not bytescan.found(folder, needles)
    assert memory.verify().ok
    memory.audit.report(tmp_path / "report")
    assert verify_offline(tmp_path / "report", key=tmp_path / "report" / "key.vkey").kind == "bundle"
