import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from attestmem.importing import ImportOptions, import_file
from attestmem.importing.options import FIELDS, parse_map
from attestmem.inputs.arguments import Draft
from attestmem.ledger.errors import Denied, InvalidInput, ServiceUnavailable


class Recorder:
    """Shows what an import sends, and in which order."""

    def __init__(self, on_call=lambda rows, check: None):
        self.calls = []
        self.rows = []
        self.runs = []
        self.on_call = on_call

    def import_rows(self, rows, *, check=False, run=None):
        self.on_call(rows, check)
        self.calls.append((check, len(rows)))
        self.runs += [] if check else [("writing", run)]
        self.rows += [] if check else rows
        return SimpleNamespace(written=len(rows), existing=0, erased=0)

    def finish_import(self, run):
        self.runs.append(("finished", run))


@pytest.fixture
def send(tmp_path):
    def run(content, memory=None, **options):
        memory = memory or Recorder()
        path = tmp_path / "rows"
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        path.write_text(text, encoding="utf-8")
        import_file(memory, path, ImportOptions(**options))
        return memory.rows

    return run


@pytest.fixture
def read(send):
    return lambda content, **options: [row.fields for row in send(content, **options)]


@pytest.fixture
def column(read):
    def run(name, *values, **options):
        rows = [{"text": "t", "subject": "s", name: value} for value in values]
        return [fields[name] for fields in read(rows, **options)]

    return run


def test_the_fields_are_the_arguments_of_remember():
    assert set(FIELDS) == set(Draft.model_fields)


def test_mapped_columns_become_fields_and_the_others_metadata(read):
    table = 'ID;Subject;Customer;text;Metadata;PIN;Spare\n01;Card lost;007;x;"{""ward"": 4}";9;\n'
    columns = parse_map(["Text=subject", "subject=customer"])
    assert read(table, columns=columns, ignore=("pin",), scope="cards") == [
        {
            "text": "Card lost",
            "subject": "007",
            "scope": "cards",
            "heading": "id: 01; text: x",
            "metadata": {"ward": 4, "id": "01", "text": "x"},
        }
    ]


def test_the_default_subject_fills_gaps_only(read):
    assert [row["subject"] for row in read("text,subject\na,\nb,own\n", subject="given")] == ["given", "own"]


@pytest.mark.parametrize(
    ("spelling", "instant"),
    [
        ("2024-03-25", "00:00:00"),
        ("20240325", "00:00:00"),
        ("2024年3月25日", "00:00:00"),
        ("3/25/24", "00:00:00"),
        ("25-Mar-24", "00:00:00"),
        ("25. März 2024", "00:00:00"),
        ("25 de marzo de 2024", "00:00:00"),
        ("2024-03-25 14:30", "14:30:00"),
        ("2024-03-25T20:00:00+0530", "14:30:00"),
        ("2024-03-25 14:30:00 UTC", "14:30:00"),
        ("2024-03-25t14:30:00z", "14:30:00"),
        ("2024/3/25 9:05", "09:05:00"),
        ("25.03.2024, 14:30:15,5", "14:30:15.500000"),
        ("25/03/2024 14:30 -02:00", "16:30:00"),
        ("3/25/2024 12:30 AM", "00:30:00"),
        ("March 25th, 2024 at 2pm", "14:00:00"),
        ("1:56 pm on 25 March, 2024", "13:56:00"),
        ("Mon, 25 Mar 2024 14:30:00 GMT", "14:30:00"),
        ("Mon Mar 25 2024 15:30:00 GMT+0100 (Central European Time)", "14:30:00"),
        ("Mon Mar 25 14:30:00 2024", "14:30:00"),
        ("Tues, 25 mars 2024 2:30 p.m.", "14:30:00"),
        ("202403251430", "14:30:00"),
        ("45376,5", "12:00:00"),
        (1711377000, "14:30:00"),
        (1711377000000, "14:30:00"),
    ],
)
def test_date_spellings(column, spelling, instant):
    assert column("occurred_at", spelling) == [f"2024-03-25T{instant}Z"]


def test_an_option_or_any_one_date_settles_the_order(column):
    assert column("occurred_at", "03/04/2026", date_order="mdy") == ["2026-03-04T00:00:00Z"]
    assert column("occurred_at", "03/04/26", date_order="ymd") == ["2003-04-26T00:00:00Z"]
    assert column("occurred_at", "03/04/2026", "25/04/2026")[0] == "2026-04-03T00:00:00Z"
    assert column("occurred_at", "03/04/2026", "04/25/2026")[0] == "2026-03-04T00:00:00Z"
    assert column("occurred_at", "04/04/2026") == ["2026-04-04T00:00:00Z"]
    with pytest.raises(InvalidInput, match=r"Row 2: occurred_at is ambiguous.*--date-order dmy or"):
        column("occurred_at", "2026-04-25", "03/04/2026")
    with pytest.raises(InvalidInput, match=r"Row 2.*another order"):
        column("occurred_at", "25/04/2026", "04/25/2026")
    with pytest.raises(InvalidInput, match="under --date-order mdy"):
        column("occurred_at", "25/04/2026", date_order="mdy")


def test_the_time_zone_applies_to_times_without_one(column):
    times = ("2024-01-10 12:00", "2024-07-10 12:00", "2024-07-10T12:00Z")
    assert [time[11:16] for time in column("occurred_at", *times, timezone="Europe/Berlin")] == [
        "11:00",
        "10:00",
        "12:00",
    ]
    for change in ("2024-03-31 02:30", "2024-10-27 02:30"):
        with pytest.raises(InvalidInput, match="skips or repeats"):
            column("occurred_at", change, timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("name", "spelling", "value"),
    [
        ("confidence", "0,85", 0.85),
        ("confidence", "85,5 %", 0.855),
        ("confidence", "8.5E-01", 0.85),
        ("confidence", "０.８５", 0.85),
        ("confidence", 0, 0.0),
        ("subject", 482, "482"),
        ("subject", 482.0, "482"),
        ("subject", "4.82E+02", "482"),
        ("ref", "0012", "0012"),
        ("ref", "12e45", "12e45"),
        ("mentions", "Doe, Jane; Bob", ["Doe, Jane", "Bob"]),
        ("mentions", '["Ann", 7]', ["Ann", "7"]),
        ("mentions", "['Ann', \"O'Neil\"]", ["Ann", "O'Neil"]),
        ("derived_from", "a, b", ["a", "b"]),
    ],
)
def test_value_spellings(column, name, spelling, value):
    assert column(name, spelling) == [value]


def test_the_list_separator_settles_a_comma(column):
    assert column("mentions", "Doe, Jane", list_separator=",") == [["Doe", "Jane"]]
    assert column("mentions", "Doe, Jane", list_separator=";") == [["Doe, Jane"]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": None}, "has no text"),
        ({"subject": " "}, "has no subject.*--subject"),
        ({"text": "SECRET" * 20_000}, "limit"),
        ({"text": ["SECRET"]}, "text must be text"),
        ({"subject": "1.23E+11"}, "rounded by a spreadsheet"),
        ({"subject": 1.5}, "Put it in quotes"),
        ({"confidence": "85"}, "from 0 to 1"),
        ({"confidence": "inf"}, "not a number"),
        ({"confidence": True}, "not a number"),
        ({"occurred_at": "SECRET"}, "not a date"),
        ({"occurred_at": "March 2024"}, "not a date"),
        ({"occurred_at": "25 March"}, "not a date"),
        ({"occurred_at": "25 March 14.30"}, "not a date"),
        ({"occurred_at": "240325"}, "not a date"),
        ({"occurred_at": "2024-03-25 10:00 (CST)"}, "occurred_at"),
        ({"occurred_at": 2024}, "not a date"),
        ({"occurred_at": "2024-02-30"}, "not a day in the calendar"),
        ({"occurred_at": "2024-03-25 25:00"}, "not a date"),
        ({"occurred_at": "25/03/24"}, "dmy or --date-order ymd"),
        ({"occurred_at": "2024-03-25 10:00 CST"}, "--timezone"),
        ({"mentions": "SECRET, Jane"}, "--list-separator"),
        ({"metadata": "SECRET"}, "must be a JSON object"),
        ({"metadata": '{"SECRET": '}, "not valid JSON"),
        ({"metadata": {"SECRET": 1}, "SECRET": 2}, "same name"),
        ({"ref": "0"}, "repeats the ref of row 1"),
        ({"idempotency_key": "0"}, "repeats the idempotency_key of row 1"),
    ],
)
def test_a_bad_last_row_is_named_before_the_store_is_called(send, change, cause):
    good = [{"text": "t", "subject": "SECRET", "ref": str(n), "idempotency_key": str(n)} for n in range(300)]
    memory = Recorder()
    with pytest.raises(InvalidInput, match=f"Row 301.*{cause}") as refusal:
        send([*good, {"text": "SECRET", "subject": "SECRET", **change}], memory)
    assert "SECRET" not in str(refusal.value)
    assert memory.calls == []


def test_a_ref_may_repeat_with_the_same_content_or_in_another_subject(read):
    assert len(read("ref,subject,text\n1,a,x\n1,a,x\n1,b,y\n")) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"colour": "c"}}, "FIELD=COLUMN"),
        ({"columns": {"scope": "Wrad"}}, "No row has the column 'Wrad'"),
        ({"ignore": ("Wrad",)}, "No row has the column 'Wrad'"),
        ({"timezone": "Mars/Olympus"}, "--timezone"),
        ({"date_order": "ydm"}, "--date-order"),
    ],
)
def test_a_misspelt_option_is_refused(read, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read("text,subject,Ward\na,b,c\n", **options)


def test_a_real_mem0_export_is_read_without_its_hashes():
    path = Path(__file__).with_name("mem0_export.json")
    exported = json.loads(path.read_text())["results"]
    memory = Recorder()
    import_file(memory, path)
    records = {row.fields["text"]: row.fields for row in memory.rows}
    assert {text: fields["subject"] for text, fields in records.items()} == {
        "Allergic to penicillin": "00417",
        "Préfère être appelée le matin": "00417",
        "Escalate refunds above 500 EUR": "billing-bot",
        "The caller was verified by postcode": "call-88",
    }
    assert records["Allergic to penicillin"]["metadata"]["ward"] == 4
    assert records["Préfère être appelée le matin"]["metadata"]["agent_id"] == "triage"
    for item in exported:
        fields = records[item["memory"]]
        assert fields["ref"] == item["id"]
        assert fields["occurred_at"] == item["created_at"].replace("+00:00", "Z")
        assert item["hash"] not in json.dumps(fields)


def test_our_own_records_are_read_back_without_what_the_store_assigned(read):
    assigned = {"id": "m1", "version": 2, "recorded_at": "2026-01-01T00:00:00Z", "written_by": "owner"}
    record = {"text": "a", "subject": "s", "metadata": {"id": 7, "gap": None}}
    assert read([{**assigned, **record, "superseded_by": "m2", "key": None}]) == [record]


def test_every_batch_is_checked_before_any_is_written(send):
    memory = Recorder()
    send("text\n" + "a\n" * 1100, memory, subject="s")
    assert memory.calls == [(True, 1024), (True, 76), (False, 1024), (False, 76)]


def test_the_store_is_told_which_import_is_running_and_when_it_has_finished(send):
    memory = Recorder()
    for _ in range(2):
        send("text\n" + "a\n" * 1100, memory, subject="s")
    steps, runs = zip(*memory.runs, strict=True)
    assert (steps, len(set(runs) - {None})) == (("writing", "writing", "finished") * 2, 1)


def test_a_refusal_by_the_store_writes_nothing(send):
    def refuse(rows, check):
        if rows[0].number > 2:
            raise Denied("no grant")

    memory = Recorder(refuse)
    with pytest.raises(Denied):
        send("text\n" + "a\n" * 1100, memory, subject="s")
    assert memory.rows == []


def test_a_failure_while_writing_says_how_far_the_import_got(send):
    def fail(rows, check):
        if rows[0].number > 2 and not check:
            raise ServiceUnavailable("The database is down.")

    with pytest.raises(ServiceUnavailable, match="after writing at least 1,024 records"):
        send("text\n" + "a\n" * 1100, Recorder(fail), subject="s")


def test_a_file_that_changes_after_its_check_is_not_written(send, tmp_path):
    memory = Recorder(lambda rows, check: (tmp_path / "rows").write_text("text\nanother\n"))
    with pytest.raises(InvalidInput, match="changed"):
        send("text\na\n", memory, subject="s")
    assert memory.rows == []


def test_an_origin_changes_only_with_an_option_that_changes_the_row(send):
    def origins(**options):
        return [row.origin for row in send("text\na\na\n", **options)]

    first = origins(subject="s")
    assert len(set(first)) == 2
    assert origins(subject="s", encoding="utf-8", timezone="Asia/Tokyo", scope="default") == first
    assert not set(origins(subject="other")) & set(first)
