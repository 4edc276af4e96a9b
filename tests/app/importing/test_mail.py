"""A mail is its new text, with its sender and date. What it quotes is kept apart, as older."""

import re
from email.message import EmailMessage

import pytest

from attestmem.importing import ImportOptions, import_file
from benchmarks.documents.formats import save as save_as
from support.shared import shared_data


def mail(body, number=2, sender="Zoë Berg <zoe@example.org>", **content):
    message = EmailMessage()
    message["From"], message["Subject"], message["Date"] = sender, "Größe", f"{number} Mar 2024 10:00 +0100"
    message["Message-ID"], message["References"] = f"<{number}@example.org>", "<1@example.org>"
    message.set_content(body, **content)
    return message


def mbox(*messages):
    return b"".join(
        b"From a@example.org Sat Mar  2 10:00:00 2024\n" + bytes(each) + b"\n" for each in messages
    )


def turns(seen):
    return list(zip(seen["speaker"], seen["text"], strict=True))


def test_a_body_in_base64_is_decoded_so_that_a_search_finds_the_people_in_it(memory, save):
    path = save(bytes(mail("Jana Novak rang.", cte="base64")), "a.eml")
    import_file(memory, path, ImportOptions(subject="s"))
    (record,) = memory.records()
    assert (record.text, record.speaker, record.heading) == ("Jana Novak rang.", "Zoë Berg", "Größe")
    assert record.occurred_at.isoformat() == "2024-03-02T09:00:00+00:00"
    memory.people.register("jana", names=["Jana Novak"])
    assert record.id in str(memory.privacy.search("jana"))


@pytest.mark.parametrize(
    ("body", "subtype"),
    [
        ("Now 450.\n\nOn 1 Mar 2024 at 09:00, Ann Lee <ann@example.org> wrote:\n> It is 300.\n", "plain"),
        ("Am 1. März 2024 09:00 schrieb Ann Lee <ann@example.org>:\n> It is 300.\n\nNow 450.\n", "plain"),
        (
            "Now 450.\n\n-----Original Message-----\nFrom: Ann Lee [mailto:ann@example.org]\n"
            "Sent: Friday, March 1, 2024 9:00 AM\nTo: Zoë\nSubject: Größe\n\nIt is 300.\n",
            "plain",
        ),
        (
            "<div>Now 450.</div><div>On Fri, Mar 1, 2024 at 9:00\u202fAM Ann Lee &lt;ann@example.org&gt; "
            "wrote:<br></div><blockquote>It is 300.</blockquote>",
            "html",
        ),
    ],
)
def test_quoted_history_is_an_older_record_of_its_own_author(read, body, subtype):
    seen = read(bytes(mail(body, subtype=subtype)), "a.eml", subject="s")
    assert turns(seen) == [("Ann Lee", "It is 300."), ("Zoë Berg", "Now 450.")]
    assert seen["occurred_at"] == ["2024-03-01T08:00:00Z", "2024-03-02T09:00:00Z"]
    assert (seen["metadata"][0]["quoted"], len(set(seen["thread"]))) == (True, 1)


def test_answers_between_quoted_lines_are_the_sender_s_and_those_lines_are_not(read):
    seen = read(bytes(mail("> Group A?\nNo, B.\n> Nuts?\nYes.\n")), "a.eml", subject="s")
    assert turns(seen) == [(None, "Group A?\nNuts?"), ("Zoë Berg", "No, B.\nYes.")]
    assert seen["occurred_at"][0] < seen["occurred_at"][1]


@pytest.mark.parametrize("body", ["Your trip:\nFrom: Linz\nTo: Graz\nSeat 4.", "Bye\n" + "_" * 32 + "\nZoë"])
def test_what_only_looks_like_a_quotation_stays_the_sender_s(read, body):
    assert turns(read(bytes(mail(body)), "a.eml", subject="s")) == [("Zoë Berg", body)]


def test_a_quotation_is_found_under_a_signature_s_rule_and_keeps_a_first_line_with_a_label(read):
    own = "Bye\n" + "_" * 32 + "\nZoë"
    quoted = "From: Ann <ann@example.org>\nTo: Ben\nSubject: Größe\n\nDiagnosis: flu\nRest."
    seen = read(bytes(mail(f"{own}\n\n{quoted}")), "a.eml", subject="s")
    assert (turns(seen), seen["metadata"][0]["to"]) == (
        [("Ann", "Diagnosis: flu\nRest."), ("Zoë Berg", own)],
        "Ben",
    )


def test_an_attachment_is_imported_or_counted(read, tmp_path):
    message = mail("See these.")
    message.add_attachment("Dose 5 mg", filename="dose.txt")
    for name, data in (("a.png", b"\x89PNG"), ("cut.pdf", b"%PDF-1"), ("terms.docx", None)):
        data = data or save_as("# Dental\n\nWe pay 300.", tmp_path / name).read_bytes()
        message.add_attachment(data, "application", "octet-stream", filename=name)
    message.add_attachment(mail("Forwarded.", 1, "Ann <ann@example.org>"))
    seen = read(bytes(message), "a.eml", subject="s")
    assert list(zip(seen["source"], seen["heading"], seen["text"], strict=True)) == [
        (None, "Größe", "Forwarded."),
        (None, "Größe", "See these."),
        ("dose.txt", "Größe", "Dose 5 mg"),
        ("terms.docx", "Größe > Dental", "We pay 300."),
    ]
    assert seen.summary.left_out == {"attachments with no text that can be read": 2}


def test_a_mailbox_holds_each_text_once_and_a_later_one_adds_only_new_mails(memory, save):
    first = mail("It is 300.\nFrom now on.", 1, "Ann <ann@example.org>")
    reply = mail("Now 450.\n\nOn 1 Mar 2024, Ann wrote:\n> It is 300. From\n> now on.")
    locked = shared_data("files/fake-encrypted.eml").read_bytes()
    import_file(memory, save(bytes(first), "a.eml"), ImportOptions(subject="s"))
    summary = import_file(memory, save(mbox(reply, locked, first), "a.mbox"), ImportOptions(subject="s"))
    assert [each.text for each in memory.records()] == ["It is 300.\nFrom now on.", "Now 450."]
    assert summary.left_out == {
        "mails that are encrypted or damaged": 1,
        "quotations of mails that are imported": 1,
    }


@pytest.mark.parametrize("end", [b"\r\n", b"\r", b" \n"])
def test_line_ends_and_a_space_after_a_header_change_nothing(read, end):
    messages = [mail(text, number, cte="base64") for number, text in enumerate(("Größe", "Yes."), 1)]
    data = re.sub(rb"(?<=.)\n" if b" " in end else rb"\n", end, mbox(*messages))
    assert turns(read(data, "a.mbox", subject="s")) == [("Zoë Berg", "Größe"), ("Zoë Berg", "Yes.")]


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        ("fake-email-b64.eml", ["This is a test email"]),
        ("fake-email-attachment.eml", ["Hello!", "Hey this is a fake attachment!"]),
        ("mime-different-plain-html.eml", ["This is the text/plain part."]),
    ],
)
def test_a_public_mail_is_one_message(read, name, starts):
    seen = read(shared_data(f"files/{name}").read_bytes(), name, subject="s")
    assert [text[: len(start)] for text, start in zip(seen["text"], starts, strict=True)] == starts
