"""How well packages are masked, mentions found, and misspelt names looked up, all through `Memory`.

`uv run python -m benchmarks.masking [SENTENCES]`. The default is held_out.txt, on which nothing may be tuned.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from attestmem import Memory
from benchmarks.workload import RandomVectors

LABEL, WORD = re.compile(r"\[(.*?)\]|\{(.*?)\}"), re.compile(r"\w+")
Span = tuple[int, int]


def unlabelled(line: str) -> tuple[str, list[Span], list[str]]:
    """The sentence, the place of each label, and the names."""
    labels = list(LABEL.finditer(line))
    spans = [(each.start() - 2 * before, each.end() - 2 * before - 2) for before, each in enumerate(labels)]
    return re.sub(r"[][{}]", "", line), spans, [each[1] for each in labels if each[1]]


def within(word: re.Match[str], spans: list[Span]) -> bool:
    return any(start <= word.start() and word.end() <= end for start, end in spans)


def masking(memory: Memory, lines: list[str], tally: Counter[str]) -> None:
    """Each sentence is a package of its own, with nobody registered, so no other sentence helps."""
    for number, line in enumerate(lines):
        text, labels, _ = unlabelled(line)
        memory.remember(text, subject=(subject := f"S-{number}"))
        request = memory.privacy.receive("access", subject=subject).id
        masks = [
            span
            for each in memory.privacy.draft(request).texts
            if each.field == "text"
            for span in each.masks
        ]
        words = list(WORD.finditer(text))
        missed = [s for s in labels if not all(within(w, masks) for w in words if within(w, [s]))]
        others = [word for word in words if not within(word, labels)]
        needless = [word[0] for word in others if within(word, masks)]
        tally.update(labels=len(labels), masked=len(labels) - len(missed))
        tally.update(others=len(others), left=len(others) - len(needless))
        if missed or needless:
            print("missed", [text[slice(*span)] for span in missed], "needless", needless, file=sys.stderr)


def searching(memory: Memory, lines: list[str], tally: Counter[str]) -> None:
    """A name of one word is registered as a given name or as a surname, in turn, with another beside it."""
    for number, line in enumerate(lines):
        (record,) = memory.records(f"S-{number}")
        for found in LABEL.finditer(line):
            label, subject = found[1] or found[2], f"P-{tally['mentions']}"
            whole = label if " " in label else (f"{label} Quorn", f"Quorn {label}")[number % 2]
            if found[2] and len(label) < 7:
                continue  # A telephone's extension is nobody's identifier.
            memory.people.register(
                subject, **{"names": [whole.title()]} if found[1] else {"identifiers": [label]}
            )
            tally.update(
                mentions=1, found=record.id in {each.record for each in memory.privacy.search(subject)}
            )


def with_slips(name: str, slips: int, chance: random.Random) -> str:
    """Each slip adds, drops or changes a letter, or swaps two."""
    for _ in range(slips):
        at = chance.choice([at for at in range(len(name) - 1) if name[at : at + 2].isalpha()] or [0])
        head, tail, letter = name[:at], name[at:], chance.choice("abcdefghijklmnopqrstuvwxyz")
        name = head + chance.choice([letter + tail, tail[1:], letter + tail[1:], tail[1::-1] + tail[2:]])
    return name


def finding(memory: Memory, lines: list[str], tally: Counter[str]) -> None:
    """Among 5,000 people whose names are the sentences' given names and surnames, mixed."""
    chance = random.Random(1)
    parts = [name.title().split(" ", 1) for line in lines for name in unlabelled(line)[2] if " " in name]
    mixed = sorted({f"{given} {family}" for given, _ in parts for _, family in parts})
    people = dict(enumerate(chance.sample(mixed, min(5_000, len(mixed)))))
    rows = [{"subject": f"F-{number}", "names": [name]} for number, name in people.items()]
    for start in range(0, len(rows), 1_000):
        memory.people.register_many(rows[start : start + 1_000])
    for number in chance.sample(list(people), min(500, len(people))):
        found = memory.people.find(with_slips(people[number], 1 + number % 2, chance), limit=3)
        tally.update(lookups=1, first_three=f"F-{number}" in [each.subject for each in found])


def main(path: Path) -> int:
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(Path(folder, "packages"), models=RandomVectors()) as memory:
            masking(memory, lines, tally)
            searching(memory, lines, tally)
        with Memory.open(Path(folder, "people"), models=RandomVectors()) as memory:
            finding(memory, lines, tally)
    figures = [
        ("Names and numbers masked whole", tally["masked"], tally["labels"], 0.97),
        ("Other words left", tally["left"], tally["others"], 0.95),
        ("Mentions found by `privacy.search`", tally["found"], tally["mentions"], 0.95),
        ("Misspelt names in the first three of `people.find`", tally["first_three"], tally["lookups"], 0.95),
    ]
    for what, right, of, least in figures:
        print(f"| {what} | {right / of:.3f} ({right:,} of {of:,}) | {least} |")
    return 0 if all(right >= least * of for _, right, of, least in figures) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("held_out.txt")))
