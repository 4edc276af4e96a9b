"""What a call costs once a backend has delegated a token for each of many conversations.

`uv run python benchmarks/delegation.py [TOKENS]`. Two like stores take turns, and times are CPU time.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from figures import HEADER, Figure
from sqlalchemy import func, select

from attestmem import ALL, Memory, Models
from attestmem.projections.tables.tokens import delegations
from attestmem.service.identification import sign_in_to

CUSTOMERS, ROUNDS = 200, 100
CALLS: dict[str, Callable[[Memory, str], object]] = {
    "A recall": lambda chat, subject: chat.recall("How much was refunded?", subject=subject),
    "A brief, which runs no model": lambda chat, subject: chat.brief(subject),
    "Delegating": lambda chat, subject: chat.tokens.delegate(subjects=[subject], minutes=60),
}


class Desk:
    """A store, and a backend that delegates from its own token."""

    def __init__(self, memory: Memory, held: ExitStack) -> None:
        memory.remember_many(
            {"text": f"Refunded {n} EUR in April", "subject": f"C-{n}"} for n in range(CUSTOMERS)
        )
        memory.remember("Refunds take five days", subject="policy")
        memory.grant("bot", subject=ALL)
        self.memory, self._sign_in = memory, sign_in_to(memory)
        self._backend = held.enter_context(self._sign_in(memory.tokens.create("bot").token))

    def delegate(self, number: int) -> str:
        subject = f"C-{number % CUSTOMERS}"
        return self._backend.tokens.delegate(
            subjects=[subject], shared=["policy"], minutes=60, user=subject
        ).token

    def cpu_ms(self, call: Callable[[Memory, str], object], number: int) -> float:
        """With the check of the token, which a server makes for each call."""
        token, start = self.delegate(number), time.process_time()
        with self._sign_in(token) as chat:
            call(chat, f"C-{number % CUSTOMERS}")
        return 1000 * (time.process_time() - start)

    def rows(self) -> int:
        with self.memory._store.reading() as reading:
            return reading.connection.scalar(select(func.count()).select_from(delegations))


def main(tokens: int) -> int:
    now, figures = [datetime.now(UTC)], []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as held:
        open_ = partial(Memory.open, models=Models(), clock=lambda: now[0])
        fresh, busy = (
            Desk(held.enter_context(open_(Path(folder) / name)), held) for name in ("fresh", "busy")
        )
        for number in range(tokens):
            busy.delegate(number)
        for what, call in CALLS.items():
            # The one that goes second finds the models' caches warm, so they go first by turns.
            turns = [
                {desk: desk.cpu_ms(call, n) for desk in (fresh, busy)[:: (-1) ** n]} for n in range(ROUNDS)
            ]
            before, after = (statistics.median(each[desk] for each in turns) for desk in (fresh, busy))
            figures.append(Figure(what, "ms", after, "a fresh store", before, at_most=1.1))
        now[0] += timedelta(hours=2)
        busy.delegate(0)
        figures.append(Figure("Kept once all but one have expired", "rows", busy.rows(), at_most=1))
    print(f"After {tokens:,} delegated tokens\n", HEADER, *(each.row() for each in figures), sep="\n")
    return 0 if all(each.met for each in figures) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
