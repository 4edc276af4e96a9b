"""Kill a real process at random moments of erasures and restores, and check the store after each.

    python benchmarks/kills.py [--kills 200] [--seed 0]

After every kill the store must reopen and verify, the erasure must finish, no byte of the erased subject
may be left, and every other record must still be there. No model is loaded.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from attestmem import Memory
from support import bytescan, killing
from support.standin import StandInModels

SUBJECT = "Ann Okafor"
OTHERS = [
    {"text": f"Client {n // 5} called about invoice {n}", "subject": f"client-{n // 5}"} for n in range(40)
]
THEIRS = [f"Blood pressure reading {n} was high" for n in range(10)]


def opened(folder: Path) -> Memory:
    return Memory.open(folder, models=StandInModels())


def prepare(scratch: Path) -> set[bytes]:
    """Leave a store from before the erasure, one from after it, and a backup. Gives the subject's traces."""
    with opened(scratch / "erasure") as memory:
        memory.remember_many([*OTHERS, *({"text": text, "subject": SUBJECT} for text in THEIRS)])
        memory.grant("nurse", subject=SUBJECT)
        traces = bytescan.traces(memory, scratch / "erasure", SUBJECT, THEIRS)
        memory.maintenance.backup(scratch / "backup")
    before = bytescan.found(scratch / "erasure", traces.all())
    if not (before >= traces.vectors and before & traces.keys):
        sys.exit("The scan cannot find the keys and vectors while they exist.")
    shutil.copytree(scratch / "erasure", scratch / "restore", ignore=shutil.ignore_patterns("index"))
    shutil.rmtree(scratch / "erasure" / "index")
    with opened(scratch / "restore") as memory:
        memory.erase(subject=SUBJECT)
    shutil.rmtree(scratch / "restore" / "index")
    return {*traces.keys, *traces.vectors, SUBJECT.encode(), b"Blood pressure"}


def check(folder: Path, kind: str, traces: set[bytes]) -> str:
    """Say how far the work had come, or raise if anything is wrong."""
    with opened(folder) as memory:
        report, theirs = memory.verify(), len(list(memory.records(SUBJECT)))
        undone = theirs == len(THEIRS) if kind == "erasure" else not report.restores
        if kind == "erasure" and undone:
            memory.erase(subject=SUBJECT)
        if memory._runtime.eraser.finish():
            raise AssertionError("opening left an erasure unfinished")
        if sorted(each.text for each in memory.records()) != sorted(row["text"] for row in OTHERS):
            raise AssertionError("a record was lost, or came back")
        if not memory.recall("Who called about invoice 7?", subject="client-1").answerable:
            raise AssertionError("another subject's record cannot be recalled")
        if memory.grants():
            raise AssertionError("a grant came back")
    if bytescan.found(folder, traces):
        raise AssertionError("bytes of the erased subject are left")
    return "left as it was" if undone else "finished on opening"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    outcomes: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder, traces = scratch / "store", prepare(scratch)
        work = {
            "erasure": (killing.erase, folder, {}, SUBJECT),
            "restore": (killing.restore_backup, folder, {}, scratch / "backup"),
        }
        lasts = dict.fromkeys(work, 0.0)
        while (done := outcomes.total()) < options.kills:
            kind = list(work)[done % len(work)]
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(scratch / kind, folder)
            began = time.monotonic()
            if killing.run(*work[kind], after=chance.uniform(0, lasts[kind]) if lasts[kind] else None):
                # The work ended first. That counts for nothing, but tells how long it takes.
                lasts[kind] = time.monotonic() - began
                continue
            lasts[kind] *= 1.03
            try:
                outcomes[kind, check(folder, kind, traces)] += 1
            except Exception as error:
                outcomes[kind, "FAILED"] += 1
                print(f"Kill {done + 1}, {kind}: {error!r}", file=sys.stderr)
            if (done + 1) % 20 == 0:
                print(f"{done + 1} kills", file=sys.stderr)
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{kind}: {outcome}: {count}")
    sys.exit(any(outcome == "FAILED" for _, outcome in outcomes))


if __name__ == "__main__":
    main()
