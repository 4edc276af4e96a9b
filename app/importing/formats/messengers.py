"""The exports of WhatsApp, Telegram and Slack: a row for each message, with its speaker and time.

A reader gives None for a message in which nobody says anything, such as a photo or a member's joining. Each
row has a `ref`, so that a later export adds only its new messages.
"""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time, tzinfo
from typing import Any

from attestmem.importing.columns import Row
from attestmem.importing.dates import AmbiguousDate, DateColumn
from attestmem.ledger.errors import InvalidInput

# Android writes "25/03/2024, 14:30 - ", and iOS "[25/03/2024, 14:30:15] ", each as the phone's region has it.
_STAMP = re.compile(
    r"(?P<ios>\[)?(?P<day>\d{1,4}[-./] ?\d\d?[-./] ?\d{1,4})\.?[,،]? (?:(?P<before>[^\s\d]{1,4}) ?)?"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?: ?(?P<after>[^\d\]:–-]{1,12}?))?(?(ios)\]| [-–]) "
)
_SPEAKER = re.compile(r"([^:\n\"“]{1,100}):(?: |\n|$|(?=\W))")
_MARKS = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202b\u202c\u2068\u2069\ufeff")) | {
    0x202F: " ",
    0xA0: " ",
}
_MORNING, _AFTERNOON = (
    ("am", "vorm", "上午", "午前", "오전", "ص"),
    ("pm", "nachm", "下午", "午後", "오후", "م"),
)
# In place of a photo, Android writes a few words between angle brackets, in the phone's language.
_PLACEHOLDER = re.compile(r"<[^<>@\d]{1,40}>")
_TELEGRAM_KEY = re.compile(r'"(?:date_unixtime|from_id|actor_id)"\s*:')
_SLACK_MARKUP = re.compile(r"<([@#!]|(?=\w+:))([^<>|]*)(?:\|([^<>]*))?>")
_SLACK_SAID = (None, "bot_message", "me_message", "thread_broadcast", "file_share", "file_comment")


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def is_whatsapp(head: str) -> bool:
    """Notes may begin with a time too, but then most lines have no name, and no two people take turns."""
    lines = [line.strip() for line in head[:20_000].translate(_MARKS).splitlines() if line.strip()]
    stamps = list(filter(None, map(_STAMP.match, lines)))
    speakers = [found[1] for stamp in stamps if (found := _SPEAKER.match(stamp.string, stamp.end()))]
    least = 0.2 if 1 < len(set(speakers)) < len(speakers) else 0.5
    return any(map(_STAMP.match, lines[:5])) and len(speakers) >= least * len(stamps)


def whatsapp_turns(text: str, order: str | None, zone: tzinfo) -> Iterator[tuple[int, Row | None]]:
    """Numbered by first line. A line with no time before it goes on from the one above."""
    messages: list[tuple[int, re.Match[str], list[str]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if stamp := _STAMP.match(line.translate(_MARKS).strip()):
            # iOS puts a mark of direction before the words that are its own and not the speaker's.
            is_notice = bool(stamp["ios"]) and ": \u200e" in line
            messages.append((number, stamp, [] if is_notice else [stamp.string[stamp.end() :]]))
        elif messages:
            messages[-1][2].append(line.translate(_MARKS).rstrip())
        elif line.strip():
            yield number, None
    if not messages:
        raise InvalidInput("No line begins with a date and a time, as in an export of WhatsApp's.")
    days = _days({stamp["day"]: number for number, stamp, _ in messages}, order)
    thread, seen = None, Counter[str]()
    for number, stamp, lines in messages:
        body, moment = "\n".join(lines), datetime.combine(days[stamp["day"]], _clock(number, stamp))
        speaker = _SPEAKER.match(body)
        said = body[speaker.end() :].strip() if speaker else ""
        if not speaker or not said or _PLACEHOLDER.fullmatch(said):
            yield number, None
            continue
        # A contact may be renamed between two exports, so the name is no part of what tells a message.
        name = _digest(moment.isoformat(timespec="minutes"), said)
        thread = thread or f"whatsapp-{moment:%Y%m%d%H%M}"
        seen[name] += 1
        turn = {"text": said, "speaker": speaker[1].strip("~ "), "thread": thread}
        when = moment.replace(tzinfo=zone).astimezone(UTC).isoformat()
        yield number, {**turn, "occurred_at": when, "ref": f"{thread}/{name}-{seen[name]}"}


def _days(spellings: Mapping[str, int], order: str | None) -> dict[str, datetime]:
    """A phone that puts the year first writes it in full, unless `order` says otherwise."""
    column = DateColumn(order, UTC, possible=("dmy", "mdy"))
    for is_last_pass in (False, True):
        days = {}
        for spelling, number in spellings.items():
            try:
                days[spelling] = column.read(spelling)
            except InvalidInput as error:
                if is_last_pass or not isinstance(error, AmbiguousDate):
                    raise InvalidInput(f"Line {number}: the date {error}.") from None
    return days


def _clock(number: int, stamp: re.Match[str]) -> time:
    hour, half = int(stamp["hour"]), re.sub(r"\W", "", stamp["before"] or stamp["after"] or "").lower()
    if half in (*_MORNING, *_AFTERNOON):
        hour = hour % 12 + 12 * (half in _AFTERNOON)
    with suppress(ValueError):
        if half in ("", "h", "uhr", *_MORNING, *_AFTERNOON):
            return time(hour, int(stamp["minute"]), int(stamp["second"] or 0))
    raise InvalidInput(f"Line {number}: the time cannot be read. Export the chat with a 24-hour clock.")


def may_be_telegram(head: str) -> bool:
    """Its chats may lie far into the file, after the account's contacts."""
    return bool(_TELEGRAM_KEY.search(head) and re.search(r'"(?:messages|about|contacts)"\s*:', head))


def telegram_chats(export: Any) -> list[Row]:
    """Those of a whole account's export, or the one of a chat's. None at all if it is not Telegram's."""
    match export:
        case {"messages": list(messages)} if all(
            isinstance(each, dict) and "type" in each for each in messages
        ):
            return [export]
        case {"list": list(chats)}:
            return [chat for each in chats for chat in telegram_chats(each)]
        case {"chats": chats}:
            return telegram_chats(chats) + telegram_chats(export.get("left_chats"))
    return []


def telegram_turn(message: Row, thread: str) -> Row | None:
    parts = message["text"] if isinstance(message.get("text"), list) else [message.get("text") or ""]
    text = "".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in parts).strip()
    if message["type"] != "message" or not text:
        return None
    sender, author = message.get("from") or message.get("from_id"), message.get("forwarded_from")
    return {
        "text": text,
        # What is forwarded was said by its first author.
        "speaker": author or sender,
        "forwarded_by": sender if author else None,
        "thread": thread,
        # `date` is in the local time of whoever exported it.
        "occurred_at": _unix(message["date_unixtime"]) if "date_unixtime" in message else message.get("date"),
        "ref": f"{thread}/{message['id']}" if "id" in message else None,
    }


def _unix(seconds: Any) -> str:
    try:
        return datetime.fromtimestamp(float(seconds), UTC).isoformat()
    except (TypeError, ValueError, OverflowError, OSError):
        raise InvalidInput("A message's time is not in Unix seconds.") from None


def is_slack(row: Row) -> bool:
    return row.get("type") == "message" and "ts" in row


def slack_name(user: Any) -> str | None:
    """From an entry of `users.json`, or a message's `user_profile`."""
    if not isinstance(user, dict):
        return None
    return user.get("real_name") or slack_name(user.get("profile")) or user.get("name") or None


def slack_turn(message: Row, channel: str, names: Mapping[str, str]) -> Row | None:
    def plain(found: re.Match[str]) -> str:
        kind, target, label = found.groups()
        if kind:
            return ("#" if kind == "#" else "@") + (names.get(target) or label or target).lstrip("@")
        return f"{label} ({target})" if label and label not in target else label or target

    text = html.unescape(_SLACK_MARKUP.sub(plain, str(message.get("text") or ""))).strip()
    if message.get("subtype") not in _SLACK_SAID or not text:
        return None
    comment = message.get("comment")
    user = str(message.get("user") or (isinstance(comment, dict) and comment.get("user")) or "")
    known = names.get(user) or slack_name(message.get("user_profile"))
    return {
        "text": text,
        "speaker": known or message.get("username") or slack_name(message.get("bot_profile")) or user,
        "thread": f"{channel}/{message['thread_ts']}" if message.get("thread_ts") else channel,
        "occurred_at": _unix(message["ts"]),
        "ref": f"{channel}/{message['ts']}",
        "channel": channel,
    }
