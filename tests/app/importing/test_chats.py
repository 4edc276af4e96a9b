"""A chat gives a turn for each message, with its speaker and time."""

import json
import shutil

import pytest

from attestmem import InvalidInput
from attestmem.importing import ImportOptions, import_file
from support.shared import shared_data

TURNS = [
    ("Ann", "My blood group is A.\nAnd yours?", "2024-03-25T13:30:00Z"),
    ("Ben", "Mine: B", "2024-03-25T13:31:00Z"),
]


def turns(seen):
    return list(zip(seen["speaker"], seen["text"], seen["occurred_at"], strict=True))


def whatsapp(stamp):
    said = ["Ann added Ben", "Ann: My blood group is A.\nAnd yours?", "Ben: Mine: B", "Ben: <Media omitted>"]
    return "".join(f"{stamp.format(minute)}{text}\n" for minute, text in enumerate(said, 29))


@pytest.mark.parametrize(
    "stamp",
    [
        "25/03/2024, 14:{} - ",
        "3/25/24, 2:{}\u202fPM - ",
        "25.03.24, 14:{} - ",
        "25/3/24 2:{} p.\xa0m. - ",
        "25-03-2024 14.{} - ",
        "2024/3/25 下午2:{} - ",
        "\u200e[25.03.24, 14:{}:00] ",
        "[3/25/24, 2:{}:00 PM] ",
        "[2024-03-25 14:{}] ",
    ],
)
def test_whatsapp_is_read_as_any_phone_writes_it(read, stamp):
    seen = read(whatsapp(stamp), "chat.txt", subject="s", timezone="Europe/Vienna")
    assert (turns(seen), seen.summary.left_out) == (TURNS, {"messages without text": 2})


def test_whatsapp_s_order_of_day_and_month_is_never_guessed(read):
    chat = whatsapp("03/04/24, 14:{} - ")
    with pytest.raises(InvalidInput, match="--date-order dmy or --date-order mdy"):
        read(chat, "chat.txt", subject="s")
    assert read(chat, "chat.txt", subject="s", date_order="mdy")["occurred_at"][0][:10] == "2024-03-04"


def test_dated_notes_are_not_taken_for_a_chat(read):
    notes = [f"25/03/2024, 14:30 - {text}." for text in ("Rang back", "Paid", "BP: 120")]
    assert read("\n".join(notes), "a.txt", subject="s")["text"] == notes


def test_a_later_export_adds_only_its_new_messages_even_if_a_contact_was_renamed(memory, save):
    chat = whatsapp("25/03/2024, 14:{} - ")
    import_file(memory, save(chat, "a.txt"), ImportOptions(subject="s"))
    later = chat.replace("Ben:", "Dr Berg:") + "26/03/2024, 09:00 - Ann: ok\n" * 2
    summary = import_file(memory, save(later, "b.txt"), ImportOptions(subject="s"))
    assert (summary.written, summary.existing, "left as they are stored" in summary.warnings[0]) == (
        2,
        2,
        True,
    )


@pytest.mark.parametrize("name", ["whatsapp_ddmmyy_24hrs.txt", "whatsapp_mmddyyyy_12hrs.txt"])
def test_a_public_whatsapp_export_gives_its_turns(read, name):
    found = turns(read(shared_data(f"files/{name}").read_bytes(), name, subject="s"))
    assert (len(found), found[3]) == (
        7,
        ("John-John Doe", "Lorem ipsum : dolor sit amet.", "2020-06-10T15:55:00Z"),
    )


@pytest.mark.parametrize("around", [b"%s", b"// export\n%s", b"```json\n%s\n```"])
def test_a_public_telegram_export_gives_its_turns(read, around):
    assert turns(
        read(around % shared_data("files/telegram_single_export.json").read_bytes(), subject="s")
    ) == [
        ("Author 1", "Minimal Message", "2018-12-05T10:39:10Z"),
        ("Author 2", "Link:https://telegram.org/", "2018-12-05T10:49:24Z"),
    ]


def test_a_whole_telegram_account_is_read_and_a_forward_is_its_author_s(read):
    def message(at, text, **more):
        return {"id": at, "type": "message", "date_unixtime": str(1711373400 + 60 * at), "text": text, **more}

    messages = [
        message(0, ["My blood group is ", {"type": "bold", "text": "A"}, ".\nAnd yours?"], **{"from": "Ann"}),
        message(1, "Mine: B", **{"from": "Ann", "forwarded_from": "Ben"}),
        message(2, "", type="service"),
    ]
    export = {"chats": {"list": [{"id": 7, "messages": messages}]}, "other": "x" * 4_000_001}
    seen = read(export, "result.json", subject="s")
    assert (turns(seen), seen["ref"], seen.summary.left_out) == (
        TURNS,
        ["7/0", "7/1"],
        {"messages without text": 1},
    )


@pytest.mark.parametrize("given", ["export", "export.zip", "export/ward", "export/ward/2024-03-25.json"])
def test_slack_has_names_from_its_list_of_users_and_counts_messages_without_text(memory, tmp_path, given):
    said = {"type": "message", "user": "U1", "ts": "1711373400.000200"}
    day = [
        {**said, "text": "<@U2> is &lt; 5, see <https://example.org|the chart>"},
        {**said, "ts": "1711373401.0", "text": ""},
        {**said, "ts": "1711373402.0", "subtype": "channel_join", "text": "<@U1> has joined"},
    ]
    users = [{"id": "U1", "name": "ann", "profile": {"real_name": "Ann Lee"}}, {"id": "U2", "name": "ben"}]
    (tmp_path / "export/ward").mkdir(parents=True)
    for name, rows in (("users", users), ("channels", [{"name": "ward"}]), ("ward/2024-03-25", day)):
        (tmp_path / f"export/{name}.json").write_text(json.dumps(rows))
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    summary = import_file(memory, tmp_path / given, ImportOptions(subject="s"))
    assert [(each.speaker, each.text, each.thread) for each in memory.records()] == [
        ("Ann Lee", "@ben is < 5, see the chart (https://example.org)", "ward")
    ]
    assert summary.left_out == {"messages without text": 2}


def test_claude_s_export_gives_the_branch_last_shown_and_its_attachments(read):
    def message(at, parent, text, **more):
        return {"uuid": at, "parent_message_uuid": parent, "sender": "human", "text": text, **more}

    attached = [{"file_name": "labs.txt", "extracted_content": "HbA1c 48"}]
    messages = [
        message("a", "0", "I live in Linz", created_at="2024-03-25T10:00Z"),
        message("b", "a", "Linz it is", created_at="2024-03-25T10:01Z"),
        message("c", "0", "I live in Graz", created_at="2024-03-25T10:02Z", attachments=attached),
        message("d", "c", "Graz it is", created_at="2024-03-25T10:03Z"),
    ]
    seen = read([{"uuid": "t", "chat_messages": messages}], subject="s")
    assert (seen["text"], seen["heading"][1]) == (["I live in Graz", "HbA1c 48", "Graz it is"], "labs.txt")
    assert seen.summary.left_out == {"messages that were edited or tried again": 2}


def test_chatgpt_s_markers_are_dropped_and_an_overlong_message_is_split(read):
    marked = 'Go to \ue200entity\ue202["city","Linz",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    long = "A whole sentence. " * 12_000
    mapping = {
        at: {"parent": parent, "message": {"author": {"role": "assistant"}, "content": {"parts": [text]}}}
        for at, parent, text in (("a", None, marked), ("b", "a", long))
    }
    seen = read([{"id": "c", "mapping": mapping}], subject="s")
    assert (seen["text"][0], " ".join(seen["text"][1:])) == ("Go to Linz.", long.strip())
    assert seen["ref"] == ["c/a", "c/b", "c/b#2", "c/b#3"]
