import json

import pytest

from support.commands import run
from support.shared import shared_data


@pytest.fixture(autouse=True)
def store(folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_STORE", str(folder))


def test_a_record_goes_from_remember_to_erase():
    record = run("remember", "Dose 5 mg", "--subject", "ann", "--metadata", '{"ward": 4}', "--json").json()
    assert run("correct", record["id"], "Dose 7 mg", "--expected-version", 1).code == 0
    assert run("correct", record["id"], "Dose 9 mg", "--expected-version", 1).code == 1
    assert [each["text"] for each in run("history", record["id"], "--json").json()] == [
        "Dose 5 mg",
        "Dose 7 mg",
    ]
    assert run("get", record["id"], "--json").json()["metadata"] == {"ward": 4}

    def as_bot():
        return run("recall", "dose mg", "--as", "bot", "--json").json()["outcome"]

    grant = run("grant", "bot", "--subject", "ann", "--json").json()
    assert as_bot() == "found"
    assert run("revoke", grant["id"]).code == 0
    assert as_bot() == "no_match"
    assert run("rebuild", "--json").json()["passages"] == 2
    assert run("erase", "--subject", "ann").code == 2
    assert run("erase", "--subject", "ann", "--yes", "--json").json()["records_erased"] == 1
    assert (run("records").out, run("verify").code) == ("", 0)


def test_rules_and_opinions_reach_recall(tmp_path):
    clinic, _ = (
        run(
            "remember", f"Dose {n} mg", "--subject", "ann", "--key", "dose", "--source", source, "--json"
        ).json()
        for n, source in ((5, "clinic"), (7, "patient"))
    )
    assert run("recall", "dose mg").out.startswith("contested\nside: ")
    rules = tmp_path / "rules.toml"
    rules.write_text(
        '[[rule]]\r\nkey = "dose"\r\nprecedence = ["clinic"]\r\nfresh_for = "30 days"\r\n', "utf-16"
    )
    assert run("rules", rules, "--json").json()["version"] == 1
    assert run("challenge", clinic["id"], "--source", "lab").code == 0
    (evidence,) = run("recall", "dose mg", "--json").json()["evidence"]
    assert (evidence["record"]["id"], evidence["trust_basis"]["challengers"]) == (clinic["id"], 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["remember", " ", "--subject", "ann"], "text must not be empty"),
        (["remember", "x", "--subject", "ann", "--metadata", "{"], "JSON object"),
        (["remember", "x", "--subject", "ann", "--occurred-at", "03/04/2026"], "ISO 8601"),
        (["grant", "bot"], "--subject or --all-subjects"),
        (["grant", "owner", "--subject", "ann"], "reserved"),
        (["grant", "bot", "--subject", "ann", "--action", "erase"], "'read' or 'write'"),
        (["role", "bob"], "role must be"),
        (["token", "create", "bot", "--days", 0], "days must be"),
        (["serve", "--port", 99_999], "--port"),
        (["remember", "x", "--subject", "ann", "--as", "bot"], "there is no store"),
        (["remember", "x", "--subject", "ann", "--store", ""], "Invalid value"),
        (["records", "--store", "~no-such-user/store"], "unknown user"),
        (["demo", "--store", __file__], "new or empty folder"),
        (["records"], "there is no store"),
        (["recall", "x"], "there is no store"),
        (["import", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_exits_2_and_creates_no_store(folder, arguments, said):
    ran = run(*arguments)
    assert (ran.code, ran.out, folder.exists()) == (2, "", False)
    assert said in ran.err


@pytest.mark.parametrize("text", ["", "[rule]\nkey = 'a'", "[[rule]]\nfresh_for = 90"])
def test_an_empty_or_wrong_rules_file_changes_nothing(tmp_path, folder, text):
    (tmp_path / "rules.toml").write_text(text)
    assert (run("rules", tmp_path / "rules.toml").code, folder.exists()) == (2, False)


def test_history_points_at_what_replaced_a_value():
    _, new = (run("remember", city, "--subject", "ann", "--key", "city", "--json").json() for city in "AB")
    old, current = run("history", new["id"]).out.splitlines()
    assert f"(superseded by {new['id']})" in old and "superseded" not in current


def test_a_users_text_stays_text_on_the_terminal():
    text = "[red]x[/bold] \x1b]0;title\x07\nfound \u202e"
    run("remember", text, "--subject", "[/]\x1b[2J")
    (line,) = run("records").out.splitlines()
    assert "[red]x[/bold] \\x1b]0;title\\x07 found \\u202e" in line
    assert "\x1b" not in line
    assert run("records", "--json").json()["text"] == text


def test_an_import_adds_no_duplicates_and_no_erased_row(tmp_path):
    file = tmp_path / "notes.csv"
    file.write_text(
        "Notes\n\nPatient;Note;Ward\nann;Café au lait;4\nbo;Likes tea;5\nbo;Likes tea;5\n", "cp1252"
    )

    def imported():
        summary = run("import", file, "--map", "text=Note", "--map", "subject=Patient", "--json").json()
        return summary["written"], summary["existing"], summary["erased"]

    assert (imported(), imported()) == ((3, 0, 0), (0, 3, 0))
    run("erase", "--subject", "bo", "--yes")
    assert imported() == (0, 1, 2)
    assert run("records", "--json").json()["text"] == "Café au lait"


def test_the_demo_tells_its_story_in_a_screen_and_twice(tmp_path, folder, real_models, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_KEYS_DIR", str(tmp_path / "real-keys"))
    monkeypatch.setenv("ATTESTMEM_DATABASE_PASSWORD_FILE", str(tmp_path / "real-password"))
    kept = tmp_path / "kept"
    steps = run("demo", "--out", tmp_path / "report", "--store", kept, "--json", models=real_models).json()
    assert [step["result"]["outcome"] for step in steps[:3]] == ["found", "no_match", "found"]
    assert (kept / "ledger.db").exists()
    ran = run("demo", "--out", tmp_path / "report", models=real_models)
    assert ran.code == 0, ran.err
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert len(lines) <= 30
    assert [line.split()[0] for line in (lines[2], lines[5], lines[8])] == ["found", "no_match", "found"]
    assert "v2: Refunded 420 EUR" in lines[8]
    assert [line.split()[0] for line in lines[10:12]] == ["supported", "outdated"]
    for truth, cause in (
        ("forbidden", "not_permitted"),
        ("erased", "was_erased"),
        ("unknown", "nothing_stored"),
    ):
        assert any(line.endswith(f"({truth}) no_match 0.00 nothing_stored {cause}") for line in lines)
    assert any(line.startswith("IntegrityError: event") for line in lines)
    assert (tmp_path / "report" / "index.html").exists()
    assert not folder.exists()
    assert not (tmp_path / "real-keys").exists()


def test_real_conversations_are_imported_recalled_and_erased(real_models):
    def command(*arguments):
        return run(*arguments, "--json", models=real_models)

    question = "When did Caroline go to the LGBTQ support group?"
    assert command("import", shared_data("locomo/records.jsonl")).json()["written"] == 3341
    before = [json.loads(line) for line in command("records").out.splitlines()]
    assert command("recall", question).json()["evidence"][0]["record"]["ref"] == "conv-26/D1:3"
    assert command("erase", "--subject", "conv-26", "--yes").code == 0
    assert command("recall", question).json()["outcome"] == "no_match"
    after = [json.loads(line) for line in command("records").out.splitlines()]
    assert after == [record for record in before if record["subject"] != "conv-26"]
    assert len({record["subject"] for record in after}) == 5
    assert command("verify").code == 0
