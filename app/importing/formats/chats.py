"""Conversations as rows: OpenAI's and Anthropic's message shapes, and the exports of ChatGPT and Claude."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from attestmem.importing.columns import Row, fold
from attestmem.importing.formats.long_text import shortened
from attestmem.inputs.arguments import MAX_NAME
from attestmem.ledger.errors import InvalidInput

_LISTS = ("messages", "chat_messages")
_THREADS = ("thread", "threadid", "conversationid", "sessionid")
_TIMES = ("occurredat", "createdat", "createtime", "timestamp", "time", "date")
_NOT_SPEAKERS = ("system", "developer", "tool", "function")
_UNSAID_PARTS = ("thinking", "reasoning", "reasoning_text")
# What ChatGPT shows as a link to its source. Other private characters of this range only bracket text.
_CITATION = re.compile(r" ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]| ?【\d+(?::\d+)?†[^】]*】")


def is_chat(row: Row) -> bool:
    """A conversation, or one message of a file that is a conversation."""
    if isinstance(row.get("mapping"), dict) or any(isinstance(row.get(key), list) for key in _LISTS):
        return True
    return "role" in row and ("content" in row or "tool_calls" in row)


def turns(
    number: int, chat: Row, file: str, kept: Collection[str], left_out: Counter[str]
) -> Iterator[tuple[str, Row | None, Row | None]]:
    """Each message's place, its row, and the row that earlier releases read there.

    The row is None if nobody says anything, as in a tool call. The text of an attachment is a further row.
    """
    messages = _messages(number, chat)
    shown = _shown_by_claude(messages)
    for place, (message, turn) in enumerate(
        zip(messages, _turns(number, chat, messages, file, kept), strict=True)
    ):
        if shown is not None and message["uuid"] not in shown:
            left_out["messages that were edited or tried again"] += 1
            continue
        text = _CITATION.sub(_shown_of_citation, turn["text"]).strip()
        yield str(place), {**turn, "text": text} if text else None, turn if turn["text"] else None
        for count, attached in enumerate(_listed(message.get("attachments")), 1):
            if isinstance(attached, dict) and (text := _text(attached.get("extracted_content"))):
                name = shortened(str(attached.get("file_name") or ""), MAX_NAME)
                ref = turn["ref"] and f"{turn['ref']}/attachment-{count}"
                yield f"{place}.{count}", {**turn, "text": text, "heading": name, "ref": ref}, None
            else:
                left_out["files shared in a chat"] += 1
        left_out["files shared in a chat"] += len(_listed(message.get("files")))


def former_turns(number: int, chat: Row, file: str, kept: Collection[str]) -> Iterator[Row | None]:
    """A row for each message, as earlier releases read any list of messages."""
    return (
        each if each["text"] else None for each in _turns(number, chat, _messages(number, chat), file, kept)
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _messages(number: int, chat: Row) -> list[Row]:
    messages = next((chat[key] for key in _LISTS if isinstance(chat.get(key), list)), None)
    if messages is None:
        return _shown_branch(number, chat) if "mapping" in chat else [chat]
    if not all(isinstance(each, dict) for each in messages):
        raise InvalidInput(f"Row {number} has a message that is not a JSON object.")
    return list(messages)


def _turns(number: int, chat: Row, messages: list[Row], file: str, kept: Collection[str]) -> Iterator[Row]:
    """`file` names the thread of a conversation that has no id.

    A row takes the `kept` fields of its message, or else of its conversation.
    """
    if messages and messages[0] is chat:
        thread = _first(chat, *_THREADS) or file
    else:
        thread = _first(chat, *_THREADS, "id", "uuid", "ref") or f"{file}-{number}"
    when, user = _first(chat, *_TIMES), _first(chat, "userid")
    for message in messages:
        when = _first(message, *_TIMES) or when
        role = _first(message, "role", "sender", "speaker", "author")
        text = _text(message.get("content")) or _text(message.get("text") or message.get("parts"))
        name = _first(message, "id", "uuid")
        yield {
            "text": "" if str(role).lower() in _NOT_SPEAKERS else text,
            "subject": _first(message, "userid") or user,
            "speaker": _first(message, "name") or role,
            "thread": thread,
            "occurred_at": when,
            "ref": None if name is None else f"{thread}/{name}",
            **{key: value for each in (chat, message) for key, value in each.items() if key in kept},
        }


def _shown_of_citation(marker: re.Match[str]) -> str:
    """A marker of a person or a place stands for its name in the sentence. Others stand for a footnote."""
    name = re.search(r'\ue200entity\ue202\["[^"]*",\s*"([^"]*)"', marker[0])
    return marker[0].partition("\ue200")[0] + name[1] if name else ""


def _shown_by_claude(messages: list[Row]) -> set[str] | None:
    """Claude lists all branches, each message with its parent. None if the messages name no parents."""
    if not all(isinstance(each.get("uuid"), str) and "parent_message_uuid" in each for each in messages):
        return None
    parents = {each["uuid"]: str(each["parent_message_uuid"]) for each in messages}
    if len(answered := set(parents.values())) < 2 and not all(
        each["parent_message_uuid"] for each in messages
    ):
        return None
    # The export does not say which branch was open, and Claude opens the one with the newest message.
    ends = [each for each in reversed(messages) if each["uuid"] not in answered]
    at, shown = (
        max(ends, key=lambda each: str(each.get("created_at")), default={}).get("uuid", ""),
        set[str](),
    )
    while at in parents and at not in shown:
        shown.add(at)
        at = parents[at]
    return shown


def _first(row: Row, *names: str) -> str | int | float | None:
    folded = {fold(key): value for key, value in row.items() if isinstance(value, str | int | float)}
    return next((folded[name] for name in names if folded.get(name, "") != ""), None)


def _text(content: Any) -> str:
    """What was said, without images, tool calls and a model's reasoning."""
    match content:
        case str():
            return content.strip()
        case list():
            return "\n".join(filter(None, map(_text, content)))
        case {"parts": parts}:
            return _text(parts)
        case {"value": str(text)}:
            return _text(text)
        case dict() if content.get("type") not in _UNSAID_PARTS:
            return _text(content.get("text") or content.get("refusal"))
    return ""


def _shown_branch(number: int, chat: Row) -> list[Row]:
    """ChatGPT keeps a tree, in which an edit or a second try starts a branch. The user saw one path."""
    nodes, messages = dict(chat["mapping"]), []
    try:
        at = chat.get("current_node") or next(reversed(nodes), None)
        while at is not None:
            node = nodes.pop(at)
            if message := node.get("message"):
                hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
                said = not hidden and message.get("recipient") in (None, "all")
                messages.append(
                    {
                        "id": at,
                        "role": message["author"]["role"],
                        "create_time": message.get("create_time"),
                        "content": message["content"] if said else None,
                    }
                )
            at = node.get("parent")
    except (KeyError, TypeError, AttributeError):
        raise InvalidInput(f"Row {number} has a mapping that is not a conversation of ChatGPT's.") from None
    return messages[::-1]
