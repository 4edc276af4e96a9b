"""Files as people and other programs really save them."""

import json
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pytest

from attestmem import InvalidInput
from attestmem.importing import ImportOptions, import_file, import_people, read_rows
from support import commands

PROSE = [
    "Allergic to penicillin.",
    "May be reached by phone, text, email",
    "Son visits on Monday, Tuesday, Friday",
]


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("null", ["NULL", "\\N"])
def test_a_null_key_supersedes_nothing(memory, save, null):
    import_file(memory, save(f"subject,text,key\np1,Allergic to nuts,{null}\np1,Lives in Graz,{null}\n"))
    assert [each.text for each in memory.records()] == ["Allergic to nuts", "Lives in Graz"]


@pytest.mark.parametrize(
    "null", ["null", "-", "N/A", "#N/A", "(null)", "None", "NaN", "<NA>", "—", " NULL\u200b"]
)
def test_a_null_is_no_value_in_any_field(read, null):
    fields = (
        "subject",
        "scope",
        "key",
        "ref",
        "speaker",
        "occurred_at",
        "confidence",
        "metadata",
        "mentions",
    )
    table = f"text,{','.join(fields)}\na{f',{null}' * len(fields)}\n"
    for content in (table, lines({"text": "a", **dict.fromkeys(fields, null)})):
        seen = read(content, subject="p1")
        assert seen.rows == [{"text": "a", "subject": "p1"}]
        assert "--keep-nulls" in seen.said
    assert read(f"text,mentions\na,p2;{null}\n", subject="p1")["mentions"] == [["p2"]]
    with pytest.raises(InvalidInput, match="Row 2 has no subject"):
        read(table)


def test_what_only_looks_like_a_null_is_kept(read):
    assert read("text,subject,key\nNone,Nan,Na\n").rows == [{"text": "None", "subject": "Nan", "key": "Na"}]
    assert read("text,subject,scope\na,p1,NA\n", keep_nulls=True)["scope"] == ["NA"]


@pytest.mark.parametrize(
    "name", ["p1 ", " p1", "p1\u200b", "\ufeffp1\xa0", "p\xad1\u200e", "p1\t\u2060", "\x1b[32mp1\x1b[0m"]
)
def test_a_name_is_read_as_it_prints(read, name):
    table = f'text,subject,mentions\na,"{name}","{name}"\n'
    for content in (table, lines({"text": "a", "subject": name, "mentions": [name]})):
        assert read(content).rows == [{"text": "a", "subject": "p1", "mentions": ["p1"]}]


@pytest.mark.parametrize("name", ["notes.txt", "notes.md", "notes.csv", "notes"])
@pytest.mark.parametrize(
    "notes",
    [
        PROSE,
        PROSE[1:],
        ["owes 1,200 EUR, text, then call her", "a, b, c"],
        ["Likes tea.", "Prefers phone, text, email", "A, B, C"],
    ],
)
def test_prose_that_holds_a_column_s_name_is_read_whole(read, name, notes):
    seen = read("\n".join(notes), name, subject="p1")
    assert seen["text"] == notes
    assert "--format table" in seen.said


def test_a_file_with_two_readings_names_the_option_that_settles_it(read):
    doubtful = "Phone, text, email\nMonday, Tuesday, Friday\n"
    seen = read(doubtful, subject="p1")
    assert (seen["text"], "--format notes" in seen.said) == (["Tuesday"], True)
    for format, texts in (("table", ["Tuesday"]), ("notes", doubtful.splitlines())):
        seen = read(doubtful, subject="p1", format=format)
        assert (seen["text"], seen.said) == (texts, "")


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "Note,Ward\nx,1\n"), ("a.md", "|Note|Ward|\n|-|-|\n|x|1|\n")]
)
def test_a_table_with_no_known_column_gives_each_row_its_header(read, name, content):
    assert read(content, name, subject="p1")["text"] == ["Note: x; Ward: 1"]


@pytest.mark.parametrize("content", ["Note\nx\n", "C-1042,2024-03-25,120\nC-1043,2024-03-26,80\n"])
def test_a_table_whose_first_row_may_be_a_record_is_refused(read, content):
    with pytest.raises(InvalidInput, match=r"--map text=COLUMN.*--format notes"):
        read(content, "a.csv", subject="p1")


def test_markdown_notes_keep_what_gives_each_its_meaning(read):
    seen = read(
        "---\nsubject: p1\n---\n# Context\n\nShe came in with her daughter, and asked that we speak only to\n"
        "Dr Novak.\n\n## Allergies\n- penicillin\n- Nuts cause a rash.\n\n"
        "Does not take:\n\n1. aspirin\n   - any dose\n\n"
        "| Source | Dose |\n|---|---|\n| Insulin | 12 |\n\n> 5 mg is too much\n\n## No stairs\n",
        "notes.md",
    )
    assert seen["text"] == [
        "She came in with her daughter, and asked that we speak only to Dr Novak.",
        "Allergies: penicillin",
        "Nuts cause a rash.",
        "Does not take: 1. aspirin\nany dose",
        "Source: Insulin; Dose: 12",
        "> 5 mg is too much",
        "No stairs",
    ]
    assert (set(seen["subject"]), seen["metadata"][2]["section"], seen.said) == ({"p1"}, "Allergies", "")
    assert seen["heading"] == ["Context", *["Context > Allergies"] * 5, "Context"]


@pytest.mark.parametrize("note", ["[2024-03-25] Rang back", "[1] See file", "[[Anna]] rang", "[ ] Ring back"])
def test_a_note_that_opens_like_json_is_a_note(read, note):
    assert read(note, "a.txt", subject="p1")["text"] == [note]


def test_an_assumed_encoding_is_named(read):
    data = "subject,text\np1,Seen by Dr Dvořák\n".encode("cp1250")
    assert "Windows-1252" in read(data).said
    assert "--encoding" in read(data).said
    named = read(data, encoding="cp1250")
    assert (named["text"], named.said) == (["Seen by Dr Dvořák"], "")


@pytest.mark.parametrize(
    ("column", "field"),
    [
        ("mention", "mentions"),
        ("Mentioned People", "mentions"),
        ("occured_at", "occurred_at"),
        ("keys", "key"),
    ],
)
def test_a_column_that_nearly_names_a_field_is_pointed_out(read, column, field):
    assert f"--map {field}={column}" in read(f"subject,text,{column}\np1,a,p2\n").said
    assert read("subject,text,score,context,next\np1,a,1,2,3\n").said == ""


def test_ten_digits_that_are_also_a_date_need_an_option(read):
    for digits in ("2024032514", "2403251400"):
        table = f"subject,text,occurred_at\np1,a,{digits}\n"
        with pytest.raises(InvalidInput, match=r"ambiguous.*--date-order unix"):
            read(table)
        assert read(table, date_order="ymd")["occurred_at"] == ["2024-03-25T14:00:00Z"]
        assert read(table, date_order="unix")["occurred_at"][0] > "2034"


@pytest.mark.parametrize(
    "table",
    [
        "| subject | text |\n|---|---|\n| p1 | Tea \\| coffee |\n",
        "# Notes\n\n| **Subject** | **Text** |\n| :-- | --: |\n| p1 | Tea \\| coffee |\n",
        'subject | text\n--- | ---\np1 | "Tea | coffee"\n',
    ],
)
def test_a_markdown_table_gives_its_rows(read, table):
    assert read(table, "a.md").rows == [{"subject": "p1", "text": "Tea | coffee"}]


def test_a_subject_column_that_overrules_the_option_is_pointed_out(read):
    table = "Ticket,Subject,Text\n7,Refund request,Paid twice\n"
    said = read(table, subject="ACME-1").said
    assert all(each in said for each in ("column 'subject'", "--subject", "--ignore subject"))
    settled = read(table, subject="ACME-1", ignore=("subject",))
    assert (settled["subject"], settled.said) == (["ACME-1"], "")


@pytest.mark.parametrize("cell", ['"Never call me" she said', '"Never call me', '5" tall'])
def test_quotes_between_tabs_are_read_as_typed(read, cell):
    assert read(f"subject\ttext\np1\t{cell}\np2\tb\n")["text"] == [cell, "b"]


def test_quotes_that_may_swallow_a_row_are_pointed_out(read):
    table = 'subject\ttext\np1\t"Never\np2\tIs 6 ft 1"\n'
    assert "--keep-quotes" in read(table).said
    assert read(table, keep_quotes=True)["subject"] == ["p1", "p2"]


def book(path, merged=None, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    made.save(path)
    return path.read_bytes()


def test_a_workbook_is_read_by_its_cells(read, tmp_path):
    rows = [[], [None, "Subject", "Text", "Occurred At", "Confidence"]]
    rows += [
        [
            None,
            48201,
            'Said "no", twice\nand left',
            datetime(2024, 3, 4, 14, 30, tzinfo=UTC).replace(tzinfo=None),
            0.85,
        ]
    ]
    rows += [[None, None, "Größe", date(2024, 3, 5)], [None, "007", 12]]
    seen = read(book(tmp_path / "a.xlsx", "B3:B4", About=[["Made by the CRM"]], Notes=rows))
    assert seen.rows == [
        {
            "subject": "48201",
            "text": 'Said "no", twice\nand left',
            "occurred_at": "2024-03-04T14:30:00Z",
            "confidence": 0.85,
        },
        {"subject": "48201", "text": "Größe", "occurred_at": "2024-03-05T00:00:00Z"},
        {"subject": "007", "text": "12"},
    ]
    assert "--sheet" in seen.said
    assert [number for number, _ in read_rows(tmp_path / "a.xlsx", ["text", "subject"])] == [3, 4, 5]


def test_a_workbook_that_cannot_be_read_one_way_is_refused(read, tmp_path):
    sheets = {
        name: [["subject", "text"], [subject, name]]
        for name, subject in (("A", "p1"), ("B", 1234567890123456789))
    }
    data = book(tmp_path / "a.xlsx", **sheets)
    assert read(data, sheet="A")["text"] == ["A"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "text")
    for content, options, cause in [
        (data, {}, "2 sheets.*--sheet"),
        (data, {"sheet": "C"}, "--sheet names none"),
        (data, {"sheet": "B"}, "rounded by a spreadsheet"),
        (data[:-40], {}, "damaged"),
        ((tmp_path / "a.zip").read_bytes(), {}, "zip archive"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            read(content, **options)


MESSAGES = [
    {"role": "system", "content": "Be kind."},
    {
        "role": "user",
        "name": "Zoë",
        "content": [{"type": "text", "text": "ok"}, {"type": "image_url", "image_url": {}}],
    },
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c1"}]},
    {"role": "tool", "content": "42"},
    {"role": "user", "content": [{"type": "tool_result", "content": "42"}]},
    {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Noted."}],
    },
    {"role": "user", "name": "Zoë", "content": "ok"},
]


@pytest.mark.parametrize("content", [{"messages": MESSAGES}, MESSAGES, lines(*MESSAGES), {"data": MESSAGES}])
def test_a_chat_gives_the_turns_in_which_someone_speaks(memory, save, content):
    summary = import_file(memory, save(content), ImportOptions(subject="p1"))
    turns = list(memory.records())
    assert [(each.speaker, each.text) for each in turns] == [
        ("Zoë", "ok"),
        ("assistant", "Noted."),
        ("Zoë", "ok"),
    ]
    assert len({each.thread for each in turns} - {None}) == 1
    assert "Left out 4 of the messages" in summary.warnings[0]


def test_each_conversation_has_its_own_thread_subject_and_time(read):
    said = [
        {"role": "user", "content": "a"},
        {"role": "user", "content": "b", "timestamp": "2024-03-26T10:00Z"},
    ]
    seen = read(
        lines(
            {"id": "c1", "user_id": "p1", "created_at": 1711377000, "messages": said},
            {"subject": "p2", "messages": said[:1]},
            {
                "uuid": "c3",
                "subject": "p3",
                "chat_messages": [{"uuid": "m", "sender": "human", "text": "c", "content": []}],
            },
        )
    )
    assert seen["subject"] == ["p1", "p1", "p2", "p3"]
    assert seen["occurred_at"] == ["2024-03-25T14:30:00Z", "2024-03-26T10:00:00Z", None, None]
    assert (len(set(seen["thread"])), seen["ref"][3], seen["speaker"][3]) == (3, "c3/m", "human")
    assert (
        read({"Customer": "p9", "messages": said}, columns={"subject": "customer"})["subject"] == ["p9"] * 2
    )


def chatgpt(current):
    def node(parent, role, *parts, kind="text", **more):
        content = {"content_type": kind, "parts": list(parts)}
        message = {"author": {"role": role}, "content": content, "create_time": 1711377000.5, **more}
        return {"parent": parent, "message": message}

    mapping = {
        "e": node("d", "user", "Thanks"),
        "root": {"parent": None, "message": None},
        "a": node("root", "system", ""),
        "b": node(
            "a", "user", {"content_type": "image_asset_pointer"}, "I live in Linz", kind="multimodal_text"
        ),
        "dropped": node("b", "assistant", "A first try"),
        "c": node("b", "assistant", "search()", recipient="browser"),
        "d": node("c", "assistant", "Noted.", create_time=None),
    }
    return [
        {
            "title": current,
            "conversation_id": "c1",
            "create_time": 1.7e9,
            "mapping": mapping,
            "current_node": current,
        }
    ]


def test_chatgpt_s_export_gives_the_branch_that_was_shown_and_a_later_one_only_its_new_turns(memory, save):
    import_file(memory, save(chatgpt("d")), ImportOptions(subject="p1"))
    later = import_file(memory, save(chatgpt("e")), ImportOptions(subject="p1"))
    assert (later.written, later.existing) == (1, 2)
    turns = list(memory.records())
    assert [(each.speaker, each.text) for each in turns] == [
        ("user", "I live in Linz"),
        ("assistant", "Noted."),
        ("user", "Thanks"),
    ]
    assert {(each.thread, each.occurred_at.isoformat()) for each in turns} == {
        ("c1", "2024-03-25T14:30:00.500000+00:00")
    }


@pytest.mark.parametrize(
    "content",
    [{"messages": [1]}, {"mapping": {"a": {"parent": "a"}}}, {"mapping": {"a": 1}}, {"relationType": 1}],
)
def test_a_broken_shape_is_refused_by_its_row(read, content):
    with pytest.raises(InvalidInput, match="Row 1"):
        read(content, subject="p1")


def test_the_mcp_memory_file_gives_each_observation_once_however_it_is_rewritten(memory, save):
    ada = {
        "type": "entity",
        "name": "Ada",
        "entityType": "person",
        "observations": ["Likes tea", "Has a cat"],
    }
    works = {"type": "relation", "from": "Ben", "to": "Ada", "relationType": "works_for"}
    import_file(memory, save(lines(ada, works)))
    records = list(memory.records())
    assert [(each.subject, each.text, each.mentions) for each in records] == [
        ("Ada", "Likes tea", ()),
        ("Ada", "Has a cat", ()),
        ("Ben", "Ben works for Ada", ("Ada",)),
    ]
    memory.erase(records=[records[0].id])
    ada["observations"].insert(0, "Moved to Linz")
    again = import_file(memory, save({"entities": [ada], "relations": [works]}))
    assert (again.written, again.existing, again.erased) == (1, 2, 1)


def mem0(name, **more):
    return {"id": name, "memory": name, "user_id": "p1", "created_at": "2024-01-01T00:00:00Z", **more}


def test_one_page_of_an_export_says_that_the_rest_is_missing(read):
    first = {"count": 3, "next": "https://example.org/?page=2", "results": [mem0("a"), mem0("b")]}
    last = {"count": 3, "next": None, "results": [mem0("c")]}
    assert "2 of 3 rows. The rest is missing" in read(first).said
    assert "1 of 3 rows" in read(last).said
    assert "missing" in read({"has_more": True, "memories": [mem0("a")]}).said
    assert read(lines(first, last)).said == ""


def test_mem0_s_expired_rows_are_counted_and_its_updates_dated(read):
    rows = [mem0("code", expiration_date="2024-02-01"), mem0("new", updated_at="2024-06-01T00:00:00Z")]
    seen = read([*rows, mem0("later", expiration_date="2999-01-01", updated_at=None)])
    assert (seen["text"], seen.summary.expired, seen.summary.rows) == (["new", "later"], 1, 3)
    assert seen["occurred_at"] == ["2024-06-01T00:00:00Z", "2024-01-01T00:00:00Z"]
    assert "retention policy" in seen.said


def test_the_command_warns_and_with_check_writes_nothing(save, folder):
    path = save("subject,text,mention\np1,a,p2\n")
    checked = commands.run("import", path, "--store", folder, "--check")
    assert (checked.code, folder.exists(), "--map mentions=mention" in checked.err) == (0, False, True)
    ran = commands.run("import", path, "--store", folder)
    assert ran.out == "Read 1 row: 1 written, 0 already stored, 0 left out as erased.\n"
    assert "Warning: The column 'mention'" in ran.err


CUSTOMERS = (
    "Customer No;First Name;Last Name;Alias;E-Mail;Phone 2;Policy;City\n"
    "007;Jana;Novak;Novak, J.;jana@example.org;0171 2345678;K-301;Linz\n"
    "008;NULL;Berg;;N/A;;;Graz\n"
)


def test_a_customer_list_fills_the_register_and_leaves_out_who_was_erased(memory, save):
    options = ImportOptions(columns={"subject": "customer no"}, identifier_columns=("policy",))
    summary = import_people(memory, save(CUSTOMERS), options)
    assert (summary.registered, "'City'" in summary.warnings[0]) == (2, True)
    (jana,) = memory.people.find("jana@example.org")
    assert (jana.subject, jana.names) == ("007", ("Jana Novak", "Novak, J."))
    assert jana.identifiers == ("jana@example.org", "0171 2345678", "K-301")
    memory.remember("A note", subject="007")
    memory.erase(subject="007")
    assert import_people(memory, save(CUSTOMERS), options).erased == 1
    assert list(memory.people.find("jana@example.org")) == []


def test_the_command_takes_a_customer_list_only_when_told(save, folder):
    for content, flags, code, said in [
        ("subject,name\np1,Ada\n", ["--check"], 0, "--people"),
        ("id,name\np1,Ada\n", ["--people"], 2, "--map subject="),
        ("subject,city\np1,Linz\n", ["--people"], 2, "--name-column"),
        ("subject,name\np1,Ada\n", ["--people", "--name-column", "Vorname"], 2, "No row has"),
        ("subject,phone\np1,4.91712E+11\n", ["--people"], 2, "rounded"),
        ("subject,name\np1,Ada\n", ["--people"], 0, "1 registered"),
    ]:
        ran = commands.run("import", save(content), "--store", folder, *flags)
        assert (ran.code, said in ran.out + ran.err) == (code, True), ran.err
