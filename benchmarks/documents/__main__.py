"""Measure the import of documents and mail. Each part prints a table, and fails if it misses a target."""

import argparse
import csv
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attestmem import Found, Memory
from attestmem.importing import ImportOptions, import_file
from attestmem.importing.importer import checked_file
from benchmarks.documents.formats import FORMATS, policy, save
from benchmarks.documents.growth import growth, share
from benchmarks.figures import HEADER, Figure

OPTIONS = ImportOptions(subject="handbook")


def read(path: Path) -> list[tuple[str, str]]:
    with checked_file(path, OPTIONS) as checked:
        return [(row.fields["heading"], row.fields["text"]) for file in checked.files for row in file.rows()]


def pieces(folder: Path, formats: list[str]) -> Iterator[Figure]:
    """How many pieces have the same text and headings as in the source. It needs no model."""
    expected = Counter(read(save(policy(), folder / "policy.md")))
    for name in formats:
        found = Counter(read(save(policy(), folder / f"policy.{name}")))
        alike, most = (found & expected).total(), max(found.total(), expected.total())
        yield Figure(f"{name}: pieces alike", "", alike, "of", most, at_least=1)


def recall(folder: Path, formats: list[str]) -> Iterator[Figure]:
    """Where the first evidence stands, under default settings."""
    with Path(__file__).with_name("questions.tsv").open() as lines:
        questions = list(csv.DictReader(lines, delimiter="\t"))
    for name in formats:
        right = other = 0
        with Memory.open(folder / name) as memory:
            import_file(memory, save(policy(), folder / f"policy.{name}"), OPTIONS)
            for asked in questions:
                result = memory.recall(asked["question"], subject="handbook")
                heading = result.evidence[0].record.heading or "" if isinstance(result, Found) else ""
                plan, section = [*heading.split(" > "), "", ""][1:3]
                is_right = (plan, section) == (f"{asked['plan']} plan", asked["section"])
                right += is_right
                other += plan.endswith(" plan") and plan != f"{asked['plan']} plan"
                if not is_right:
                    print(f"{name}: {asked['question']} -> {heading or result.outcome}", file=sys.stderr)
        yield Figure(f"{name}: the right section", "", right, "of", len(questions), at_least=0.85)
        yield Figure(f"{name}: another plan's", "", other, "of", len(questions), at_most=0.03)


def main() -> int:
    parts = {part.__name__: part for part in (pieces, recall, growth, share)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--format", action="append", help="Only this format. Repeatable.")
    arguments = parser.parse_args()
    formats = [
        *FORMATS,
        *(("mbox", "whatsapp", "telegram", "slack") if arguments.part in ("growth", "share") else ()),
    ]
    print(HEADER)
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for figure in parts[arguments.part](Path(folder), arguments.format or formats):
            print(figure.row(), flush=True)
            missed |= not figure.met
    return missed


if __name__ == "__main__":
    sys.exit(main())
