"""Conversations as rows: OpenAI's and Anthropic's message shapes, and the exports of ChatGPT and Claude."""

from collections.abc import Collection, Iterator
from typing import Any

from attestmem.importing.columns import Row, fold
from attestmem.ledger.errors import InvalidInput

_LISTS = ("messages", "chat_messages")
_THREADS = ("thread", "threadid", "conversationid", "sessionid")
_TIMES = ("occurredat", "createdat", "createtime", "timestamp", "time", "date")
_NOT_SPEAKERS = ("system", "developer", "tool", "function")
_UNSAID_PARTS = ("thinking", "reasoning", "reasoning_text")


def is_chat(row: Row) -> bool:
    """A conversation, or one message of a file that is a conversation."""
    if isinstance(row.get("mapping"), dict) or any(isinstance(row.get(key), list) for key in _LISTS):
        return True
    return "role" in row and ("content" in row or "tool_calls" in row)


def turns(number: int, chat: Row, file: str, kept: Collection[str]) -> Iterator[Row | None]:
    """A row for each message, or None for one in which nobody says anything, such as a tool call.

    `file` names the thread of a conversation that has no id. A row takes the `kept` fields of its message,
    or else of its conversation.
    """
    messages = next((chat[key] for key in _LISTS if isinstance(chat.get(key), list)), None)
    if messages is None and "mapping" in chat:
        messages = _shown_branch(number, chat)
    if messages is None:
        messages, thread = [chat], _first(chat, *_THREADS) or file
    else:
        thread = _first(chat, *_THREADS, "id", "uuid", "ref") or f"{file}-{number}"
    when = _first(chat, *_TIMES)
    for message in messages:
        if not isinstance(message, dict):
            raise InvalidInput(f"Row {number} has a message that is not a JSON object.")
        when = _first(message, *_TIMES) or when
        role = _first(message, "role", "sender", "speaker", "author")
        text = _text(message.get("content")) or _text(message.get("text") or message.get("parts"))
        if str(role).lower() in _NOT_SPEAKERS or not text:
            yield None
            continue
        name = _first(message, "id", "uuid")
        yield {
            "text": text,
            "subject": _first(message, "userid") or _first(chat, "userid"),
            "speaker": _first(message, "name") or role,
            "thread": thread,
            "occurred_at": when,
            "ref": None if name is None else f"{thread}/{name}",
            **{key: value for each in (chat, message) for key, value in each.items() if key in kept},
        }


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
