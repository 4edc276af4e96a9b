"""The story of the product in one screen, from real calls on a throwaway store."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from attestmem.config.store import Config
from attestmem.console import sample
from attestmem.ledger.clock import Clock, system_clock
from attestmem.ledger.errors import IntegrityError, InvalidInput
from attestmem.memory import Memory
from attestmem.recall.results import Found, Result
from attestmem.records.grants import ALL
from attestmem.runtime.assembly import LEDGER_FILE

_CUSTOMER, _FORBIDDEN, _ERASED, _UNKNOWN = "ACME-48201", "Ilse Varga", "Tomas Reyl", "Noor Haddad"
_REFUND, _ALLERGY = "How much was refunded?", "What is the patient allergic to?"


def _says(result: Result) -> Text:
    if isinstance(result, Found):
        best = result.evidence[0]
        said = Text(best.record.text)
        if best.span:
            said.stylize("bold", *best.span)
        return Text.assemble((f"found {best.confidence:.2f}", "green"), f"  v{best.record.version}: ", said)
    return Text(f"{result.outcome} {result.confidence:.2f}", "yellow")


class _Story:
    """It is printed as it goes, and kept in `steps` with the results of its calls."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.steps: list[dict[str, object]] = []

    def step(self, title: str, **results: object) -> None:
        self.steps.append({"title": title, **results})
        self._console.print(Text(f"{len(self.steps)}. {title}", "bold"))

    def say(self, line: str | Text | Table) -> None:
        self._console.print(
            Padding(Text(line) if isinstance(line, str) else line, (0, 0, 0, 3), expand=False)
        )

    def ask(self, caller: Memory, query: str, subject: str | None) -> None:
        self.say(Text(query, "cyan"))
        result = caller.recall(query, subject=subject)
        self.steps[-1].update(query=query, result=result)
        self.say(_says(result))


def _recalling(story: _Story, memory: Memory, bot: Memory) -> None:
    refund = memory.remember("Refunded 240 EUR for the April invoice.", subject=_CUSTOMER, scope="billing")
    memory.remember("The Team plan renews on 1 September.", subject=_CUSTOMER, scope="billing")
    story.step("An answer comes with its evidence")
    story.ask(bot, _REFUND, _CUSTOMER)
    story.step("A near miss is refused: two digits are swapped")
    story.ask(bot, "How much was ACME-48210 refunded?", None)
    story.step("A correction takes over, and the history stays")
    memory.correct(refund.id, "Refunded 420 EUR for the April invoice.", expected_version=1)
    story.ask(bot, _REFUND, _CUSTOMER)


def _checking(story: _Story, bot: Memory) -> None:
    answer = "Hello! We refunded 420 EUR for the April invoice. The refund was 240 EUR. Anything else?"
    check = bot.check_answer(answer, receipts=[bot.recall(_REFUND, subject=_CUSTOMER).receipt])
    story.step("What the agent is about to say is checked, claim by claim", answer=answer, check=check)
    for claim in check.claims:
        story.say(
            Text.assemble(
                (claim.verdict, "green" if claim.verdict == "supported" else "red"), f"  {claim.text}"
            )
        )


def _forgetting(story: _Story, memory: Memory, bot: Memory) -> None:
    memory.remember("The patient is allergic to penicillin.", subject=_FORBIDDEN, scope="clinical")
    memory.remember("The patient is allergic to latex.", subject=_ERASED, scope="clinical")
    certificate = memory.erase(subject=_ERASED)
    certificate.verify(memory.verify().verifier_key)
    story.step("An erasure ends in a signed certificate", certificate=certificate)
    story.say(
        f"Records erased: {certificate.records_erased}. Keys destroyed: {certificate.keys_destroyed}. "
        "The signature and the log verify."
    )
    asked: dict[str, object] = {}
    story.step("Hidden looks like absent, except to the auditor", query=_ALLERGY, subjects=asked)
    story.say(Text(_ALLERGY, "cyan"))
    table = Table(
        "subject", "the agent gets", "the auditor sees", box=None, pad_edge=False, header_style="dim"
    )
    for subject, truth in ((_FORBIDDEN, "forbidden"), (_ERASED, "erased"), (_UNKNOWN, "unknown")):
        result = bot.recall(_ALLERGY, subject=subject)
        given = _says(result).append(f" {getattr(result, 'cause', '')}")
        cause = memory.audit.recall(result.receipt).cause
        asked[truth] = {"result": result, "true_cause": cause}
        table.add_row(f"{subject} ({truth})", given, cause)
    story.say(table)


def _tampering(story: _Story, store: Path, copy: Path) -> None:
    story.step("A copy of the log, with its correction deleted, is caught")
    shutil.copytree(store, copy, ignore=shutil.ignore_patterns("index"))
    with closing(sqlite3.connect(copy / LEDGER_FILE)) as database:
        database.executescript(
            "DROP TRIGGER events_no_delete; DELETE FROM events WHERE type = 'MemoryCorrected'"
        )
    # The copy's upkeep would warn of the same damage.
    logging.disable(logging.WARNING)
    try:
        with _open(copy) as memory:
            memory.verify()
    except IntegrityError as error:
        story.steps[-1].update(error=str(error))
        story.say(Text(f"IntegrityError: {error}", "red"))
    else:
        raise IntegrityError("the tampered copy passed verification")
    finally:
        logging.disable(logging.NOTSET)


def _open(folder: Path, clock: Clock = system_clock) -> Memory:
    """The environment may name a real database, keys or witnesses, which a demo must not touch."""
    own = {f"{name}_dir": name for name in ("keys", "anchor", "index")}
    elsewhere = ("database_", "qdrant_", "master_key")
    unset = {name: each.default for name, each in Config.model_fields.items() if name.startswith(elsewhere)}
    return Memory.open(folder, clock=clock, witnesses=[], **own, **unset)  # type: ignore[arg-type]


def _require_new(keep: Path | None) -> None:
    if keep is not None and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise InvalidInput(f"the demo makes a store of its own, so {keep} must be a new or empty folder")


@contextmanager
def sample_bank(keep: Path | None = None) -> Iterator[tuple[Memory, dict[str, str]]]:
    """A store with some weeks of invented activity, and a token for each role. `keep` is as for `tell`."""
    _require_new(keep)
    clock = sample.PastClock()
    with (
        tempfile.TemporaryDirectory(prefix="attestmem-demo-") as scratch,
        _open(keep or Path(scratch) / "demo-bank", clock) as memory,
    ):
        memory._runtime.models.load()
        yield memory, sample.fill(memory, clock)


def tell(console: Console, report: Path, keep: Path | None = None) -> list[dict[str, object]]:
    """The steps, with their results. `keep` is a new folder for the store, which is otherwise thrown away."""
    _require_new(keep)
    story = _Story(console)
    with tempfile.TemporaryDirectory(prefix="attestmem-demo-") as scratch:
        store = keep or Path(scratch) / "store"
        with _open(store) as memory:
            memory._runtime.models.load()
            memory.grant("support-bot", subject=ALL, scope="billing", purpose="Customer support")
            bot = memory.acting_as("support-bot")
            _recalling(story, memory, bot)
            _checking(story, bot)
            _forgetting(story, memory, bot)
            memory.audit.report(report)
        _tampering(story, store, Path(scratch) / "copy")
    story.step("The auditor's report is a signed bundle", report=report / "index.html")
    story.say(f"Open {report / 'index.html'}")
    return story.steps
