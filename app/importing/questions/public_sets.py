"""LoCoMo's and LongMemEval's own formats, as rows of records and of questions."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from attestmem.ledger.errors import InvalidInput

Rows = list[dict[str, Any]]

_LOCOMO_KINDS = {1: "multi_hop", 2: "temporal", 3: "inference", 4: "single_hop", 5: "misattributed"}


def unpack(number: int, row: Mapping[str, Any]) -> tuple[Rows, Rows]:
    """The records and the questions of one entry. A row in neither format is one question."""
    if "conversation" in row and "qa" in row:
        name, read = "LoCoMo", _locomo
    elif "haystack_sessions" in row:
        name, read = "LongMemEval", _longmemeval
    else:
        return [], [dict(row)]
    try:
        records, questions = read(number, row)
    except KeyError as error:
        problem = f"it has no {error}"
    except (TypeError, ValueError, AttributeError, OverflowError):
        problem = "a field has the wrong type, length or form of date"
    else:
        return records, questions
    raise InvalidInput(f"Row {number} is not in {name}'s format: {problem}.")


def _turn(ref: str, subject: str, thread: str, speaker: str, text: str, when: datetime) -> dict[str, Any]:
    return {
        "ref": ref,
        "subject": subject,
        "thread": thread,
        "speaker": speaker,
        "text": text,
        "occurred_at": when,
    }


def _locomo(number: int, sample: Mapping[str, Any]) -> tuple[Rows, Rows]:
    subject, conversation = str(sample.get("sample_id", number)), sample["conversation"]
    records = []
    sessions = sorted(int(found[1]) for key in conversation if (found := re.fullmatch(r"session_(\d+)", key)))
    for session in sessions:
        began = datetime.strptime(
            conversation[f"session_{session}_date_time"], "%I:%M %p on %d %B, %Y"
        ).replace(tzinfo=UTC)
        for place, turn in enumerate(conversation[f"session_{session}"]):
            if turn["text"].strip():
                ref, thread, when = (
                    f"{subject}/{turn['dia_id']}",
                    f"{subject}/D{session}",
                    began + timedelta(seconds=place),
                )
                records.append(_turn(ref, subject, thread, turn["speaker"], turn["text"], when))
    refs = {record["ref"] for record in records}
    questions = []
    for place, entry in enumerate(sample["qa"]):
        # Some entries have several turns in one string, or a stray colon or zero.
        turns = re.findall(r"D:?(\d+):0*(\d+)", " ".join(entry.get("evidence") or ()))
        evidence = [ref for day, turn in turns if (ref := f"{subject}/D{day}:{turn}") in refs]
        kind = _LOCOMO_KINDS.get(int(entry["category"]))
        answerable = kind != "misattributed"
        questions.append(
            {
                "id": f"{subject}/qa{place}",
                "question": entry["question"],
                "subject": subject,
                "answerable": answerable,
                "evidence": evidence if answerable else [],
                "kind": kind,
            }
        )
    return records, questions


def _longmemeval(number: int, sample: Mapping[str, Any]) -> tuple[Rows, Rows]:
    subject = str(sample["question_id"])
    answerable = not subject.endswith("_abs")
    answering = list(sample["answer_session_ids"]) if answerable else []
    sessions = zip(
        sample["haystack_session_ids"], sample["haystack_dates"], sample["haystack_sessions"], strict=True
    )
    records, evidence = [], []
    for order, (session, day, turns) in enumerate(sessions):
        began = datetime.fromisoformat(re.sub(r" ?\(\w+\)", "", day).replace("/", "-")).replace(tzinfo=UTC)
        # A session's id may come twice in one haystack.
        thread = f"{subject}/{order}/{session}"
        for place, turn in enumerate(turns):
            if turn["content"].strip():
                ref, when = f"{thread}/{place}", began + timedelta(seconds=place)
                records.append(_turn(ref, subject, thread, turn["role"], turn["content"], when))
                evidence += [ref] if session in answering else []
    question = {
        "id": subject,
        "question": sample["question"],
        "subject": subject,
        "answerable": answerable,
        "evidence": evidence,
        "kind": sample.get("question_type") if answerable else "abstention",
    }
    return records, [question]
