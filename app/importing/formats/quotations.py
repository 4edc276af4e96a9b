"""Parting a mail's text from the earlier messages that it quotes. No word passes to another author."""

import re
from email.utils import parseaddr
from itertools import groupby

import quotequail  # type: ignore[import-untyped]

_MOST_QUOTES = 100
_HEADERS = ("from", "to", "cc", "bcc", "reply-to", "date", "subject")
_LABELLED = re.compile(r"\*?[-\w ]+:\*? *(\S.*)")
_AFTER_CLOCK = re.compile(r"(.*\d:\d\d(?:\s?[ap]\.?m\b\.?)?),?\s+(.+)", re.IGNORECASE)


def sender_name(sender: str) -> str | None:
    # Outlook writes an address in a quotation as Ann Lee [mailto:ann@example.org].
    name, bracket, _ = sender.replace("[mailto:", "<").partition("<")
    return name.strip(" \"'*") or (parseaddr(sender)[1] if bracket else None) or None


def unquoted(body: str) -> tuple[str, list[dict[str, str]]]:
    """What the sender wrote, and the earlier messages from the newest back, each with its known headers."""
    turns: list[dict[str, str]] = []
    headers: dict[str, str] = {}
    while body.strip() and len(turns) < _MOST_QUOTES:
        found = _first_quotation(body)
        lines = "\n".join(found[key] for key in ("text_top", "text_bottom") if key in found).split("\n")
        # Answers may stand between the lines that they quote.
        runs = [(quoted, list(run)) for quoted, run in groupby(lines, lambda line: line.startswith(">"))]
        own = "\n".join(line for quoted, run in runs if not quoted for line in run)
        between = [re.sub("^> ?", "", line) for quoted, run in runs if quoted for line in run]
        turns.append({**headers, "text": own.strip()})
        body = "\n".join([found.get("text", ""), *between])
        headers = {name: found[name] for name in _HEADERS if found.get(name)}
    turns.append({**headers, "text": body.strip()})
    return turns[0]["text"], [turn for turn in turns[1:] if turn["text"]]


def _first_quotation(body: str) -> dict[str, str]:
    """As `quotequail.unwrap` gives it, but always with the text above the quotation."""
    above, rest = "", body
    for _ in range(_MOST_QUOTES):
        found: dict[str, str] | None = quotequail.unwrap(rest)
        if found is None:
            break
        top = found.get("text_top", "")
        if found["type"] != "forward" or "@" in found.get("from", "") or {"from", "subject"} <= found.keys():
            return _mended(found, rest) | {"text_top": above + top}
        # A rule in a signature, or "From:" and "To:" in a booking, begin no other message.
        tail = rest[rest.index(top) + len(top) :].lstrip()
        start = len(rest) - len(tail.partition("\n")[2])
        above, rest = above + rest[:start], rest[start:]
    return {"text_top": body}


def _mended(found: dict[str, str], body: str) -> dict[str, str]:
    # The library parts date and name at the last comma, and Gmail writes none between them.
    if found["type"] == "reply" and (
        parts := _AFTER_CLOCK.match(f"{found.get('date')}, {found.get('from')}")
    ):
        return found | {"date": parts[1], "from": parts[2]}
    if found["type"] != "forward":
        return found
    # It also drops a first line such as "Diagnosis: flu", which it takes for one more header.
    kept = {line.strip("> ") for value in found.values() for line in value.split("\n")}
    values = " ".join(found.get(name, "") for name in _HEADERS)
    lines = [line.strip("> ") for line in body.split("\n") if line.strip("> ") not in kept]
    lost = [line for line in lines if (labelled := _LABELLED.match(line)) and labelled[1] not in values]
    return found | {"text": "\n".join([*lost, found.get("text", "")])}
