"""The outline of a record's text: its headings and tables, and where a mail's quoted history begins."""

import re
from itertools import takewhile

_HEADING = re.compile(r"^(#{1,6}) +(.+)", re.MULTILINE)
_LONGEST_HEADING = 200
# A mail program puts this line above the message that is answered or passed on.
_EARLIER_MAIL = re.compile(r"\n(?:-{2,} ?\w[\w ]{0,40} ?-{2,}|_{20,})\s{1,4}\w{2,4} ?: ")


def heading_at(text: str, start: int, heading: str | None = None) -> str | None:
    """What a passage from `start` stands under: the record's heading, Markdown's and its table's header."""
    above: dict[int, str] = {}
    for found in _HEADING.finditer(text, 0, start) if "#" in text else ():
        above = {depth: title for depth, title in above.items() if depth < len(found[1])}
        above[len(found[1])] = found[2].strip("# \r")
    path = " > ".join(filter(None, (heading, *above.values())))[-_LONGEST_HEADING:]
    begins = text.rfind("\n", 0, start) + 1
    in_table = begins and "|" in text[begins : start + _LONGEST_HEADING].partition("\n")[0]
    rows = list(takewhile(lambda line: "|" in line, reversed(text[:begins].splitlines()))) if in_table else []
    return "\n".join(filter(None, (path, *(row.strip()[:_LONGEST_HEADING] for row in rows[-1:])))) or None


def own_words(text: str) -> int:
    """Where the text ends that its writer wrote, and the quoted history of a mail begins."""
    end = earlier.start() if (earlier := _EARLIER_MAIL.search(text)) else len(text)
    if ">" in text:
        lines = text[:end].splitlines(keepends=True)
        quoted = list(takewhile(lambda line: line.lstrip()[:1] in ("", ">"), reversed(lines)))
        if any(map(str.strip, quoted)) and (own := lines[: -len(quoted)]):
            # The line above a quotation may say who wrote it.
            end = sum(map(len, own[:-1] if own[1:] and own[-1].rstrip().endswith(":") else own))
    return end if text[:end].strip() else len(text)
