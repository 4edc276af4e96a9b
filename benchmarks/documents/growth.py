"""What reading costs as a file grows tenfold, and its share of an import. Times are processor time."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pypdfium2

from attestmem import Memory
from attestmem.importing import ImportOptions, import_file
from attestmem.importing.importer import checked_file
from benchmarks.documents.formats import FORMATS, policy, save
from benchmarks.figures import Figure

# The pages that the handbook takes in print.
_PAGES = 25
_OPTIONS = ImportOptions(subject="s", date_order="dmy")
_MEASURE = """
import os, resource, sys
from attestmem.importing import ImportOptions
from attestmem.importing.importer import checked_file
start = sum(os.times()[:4])
with checked_file(sys.argv[1], ImportOptions(subject="s", date_order="dmy")):
    # A process's own ru_maxrss would begin at the size of the one that started it.
    own = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
    print(sum(os.times()[:4]) - start, (own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024)
"""


def _document(folder: Path, name: str, pages: int) -> Path:
    path = folder / f"{pages}.{name}"
    if name != "pdf":
        return save(policy() * (pages // _PAGES), path)
    once, whole = pypdfium2.PdfDocument(save(policy(), folder / "once.pdf")), pypdfium2.PdfDocument.new()
    while len(whole) < pages:
        whole.import_pages(once, list(range(min(len(once), pages - len(whole)))))
    whole.save(path)
    return path


def _messages(folder: Path, name: str, count: int) -> Path:
    sentences, start = re.findall(r"[A-Z][^.|#\n]{40,}\.", policy()), datetime(2025, 1, 1, tzinfo=UTC)
    said = [
        (at, start + timedelta(minutes=at), f"Member {at % 7}", f"{sentences[at % len(sentences)]} ({at})")
        for at in range(count)
    ]
    if name == "mbox":
        text = "".join(
            f"From m@example.org {when.ctime()}\nFrom: {who} <m@example.org>\nDate: {format_datetime(when)}\n"
            f"Subject: Query {at // 4}\nMessage-ID: <{at}@example.org>\n"
            f"References: <{at - at % 4}@example.org>\n\nHello,\n\n{words}\n\nRegards,\n{who}\n\n"
            + (f"On {said[at - 1][1]:%d %b %Y %H:%M}, Ann wrote:\n> {said[at - 1][3]}\n\n" if at % 4 else "")
            for at, when, who, words in said
        )
    elif name == "whatsapp":
        text = "".join(f"{when:%d/%m/%Y, %H:%M} - {who}: {words}\n" for _, when, who, words in said)
    else:
        time, sender = ("ts", "username") if name == "slack" else ("date_unixtime", "from")
        rows = [
            {"id": at, "type": "message", time: str(int(when.timestamp())), sender: who, "text": words}
            for at, when, who, words in said
        ]
        text = json.dumps(rows if name == "slack" else {"id": 1, "messages": rows}, indent=1)
    path = folder / f"{name}-{count}.{ {'mbox': 'mbox', 'whatsapp': 'txt'}.get(name, 'json') }"
    path.write_text(text)
    return path


def growth(folder: Path, formats: list[str]) -> Iterator[Figure]:
    """Each file is read in a new process. Memory is its peak and that of the parser's, added."""
    for name in formats:
        make, size, unit = (_document, 100, "pages") if name in FORMATS else (_messages, 1_000, "messages")
        commands = [[sys.executable, "-c", _MEASURE, make(folder, name, each)] for each in (size, 10 * size)]
        small, large = ([*map(float, subprocess.check_output(each).split())] for each in commands)
        for measure, base, value in zip(("s", "MiB"), small, large, strict=True):
            yield Figure(f"{name}: {10 * size:,} {unit}", measure, value, f"{size:,}", base, at_most=10)


def share(folder: Path, formats: list[str]) -> Iterator[Figure]:
    """Reading alone, as `--check` does it, beside the whole import with the real embedder."""
    with Memory.open(folder / "store") as memory:
        memory.remember("This loads the embedder.", subject="s")
        for name in formats:
            path = _document(folder, name, 2 * _PAGES) if name in FORMATS else _messages(folder, name, 300)
            start = sum(os.times()[:4])
            with checked_file(path, _OPTIONS):
                read = sum(os.times()[:4])
            import_file(memory, path, _OPTIONS)
            whole = sum(os.times()[:4]) - read
            yield Figure(f"{name}: reading", "s", read - start, "the import", whole, at_most=0.25)
