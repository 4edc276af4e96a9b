"""`memory.audit`: for owners, auditors and privacy officers. Every call is itself logged."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from attestmem.access.sight import Sight
from attestmem.api.operation import OFFICERS, OVERSEERS, Group, composite, operation
from attestmem.audit.folder import as_path, begins_with, staged
from attestmem.audit.report import bundle, issue, schedules, summary
from attestmem.audit.report.bundle import Report
from attestmem.audit.report.issue import LogPage, Proof
from attestmem.audit.report.statement import Statement, period
from attestmem.audit.report.summary import Summary
from attestmem.audit.report.suppression import LEAST_MINIMUM
from attestmem.audit.trail.activity import DayOfRecalls, by_day
from attestmem.audit.trail.entry import NO_SUCH_RECEIPT, AuditEntry, audit_entry
from attestmem.audit.trail.explanation import Explanation, explain
from attestmem.audit.trail.exposure import Exposure, exposure
from attestmem.audit.trail.filters import AuditPage, Filter, matching_page
from attestmem.audit.verify.offline import LEAF, PROOF
from attestmem.inputs.arguments import AnswerText, Name, Time, describe
from attestmem.ledger import signing
from attestmem.ledger.clock import to_micros
from attestmem.ledger.errors import IntegrityError, InvalidInput, NotFound
from attestmem.ledger.events.reads import AuditRead, Cause, Outcome, ReadKind
from attestmem.ledger.log import END
from attestmem.records import processing_register
from attestmem.records.pages import Limit
from attestmem.records.processing_register import Register, RegisterVersion
from attestmem.records.receipts import by_receipt


def _through_the_day(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError):
            value = date.fromisoformat(value.strip())
    is_day = isinstance(value, date) and not isinstance(value, datetime)
    return value + timedelta(days=1) if isinstance(value, date) and is_day and value < date.max else value


Until = Annotated[Time, BeforeValidator(_through_the_day)]
"""A time is the first instant left out. A date is the last day covered."""
Position = Annotated[int, Field(strict=True, ge=0, lt=2**53)]
Flag = Annotated[bool, Field(strict=True)]
Bearer = Annotated[str, Field(strict=True, min_length=1, max_length=16_384, pattern=r"^\PC+$")]


def _require_order(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise InvalidInput("since must be before until")


def read_register(path: str | os.PathLike[str]) -> Register:
    """The register of processing in a TOML file, in whatever encoding it was saved."""
    from attestmem.importing import read_text

    text = read_text(path)
    try:
        return Register.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise InvalidInput(f"the register is wrong: {describe(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}") from None


class Audit(Group):
    """A call on a receipt raises `NotFound` if the trail lacks it."""

    def _log(self, operation: str, receipt: str | None = None) -> tuple[Sight, int]:
        """Log a read of the trail, and give its time. Every abstention before it then has its cause."""
        self._store.outages.log()
        with self._store.writing() as writing:
            sight = self._acting(writing)
            row = by_receipt(writing, receipt) if receipt else None
            read = AuditRead(by=sight.principal, operation=operation, read=row.position if row else None)
            time = writing.append(read).time
        self._runtime.attributor.drain()
        return sight, time

    def _entry(self, operation: str, receipt: str) -> AuditEntry:
        sight, _ = self._log(operation, receipt)
        with self._store.reading() as reading:
            if (row := by_receipt(reading, receipt)) is None:
                raise NotFound(NO_SUCH_RECEIPT)
            return audit_entry(reading, sight, row)

    @operation("audit.recall", OVERSEERS, repeatable=True)
    def recall(self, receipt: Name) -> AuditEntry:
        """The audit entry of one read, with the true cause if it was an abstention."""
        return self._entry("recall", receipt)

    @operation("audit.explain", OVERSEERS, repeatable=True)
    def explain(self, receipt: Name) -> Explanation:
        """One read in plain words, with what the agent then said and the verdict, if it had that checked."""
        return explain(self._entry("explain", receipt))

    @operation("audit.reads", OVERSEERS, repeatable=True)
    def reads_page(
        self,
        *,
        principal: Name | None = None,
        operation: ReadKind | None = None,
        outcome: Outcome | None = None,
        cause: Cause | None = None,
        handle: Name | None = None,
        emergency: Flag = False,
        token: Name | None = None,
        user: Name | None = None,
        reference: Name | None = None,
        answer: AnswerText | None = None,
        since: Time | None = None,
        until: Until | None = None,
        newest_first: Flag = False,
        cursor: Name | None = None,
        limit: Limit = 200,
    ) -> AuditPage:
        """One page of the reads that match every filter.

        `handle` is that of a subject, a record or a grant, or its start, as a report shows it. `token` is an
        id. `reference` is the one that a recall was given. An auditor can search by one, but is shown none.
        `answer` finds the checks of that very text, such as a reply in a disputed transcript.
        """
        sight, _ = self._log("reads")
        wanted = Filter(
            principal,
            operation,
            outcome,
            cause,
            since,
            until,
            handle,
            emergency,
            token,
            user,
            reference,
            answer,
        )
        with self._store.reading() as reading:
            return matching_page(reading, sight, wanted, cursor, limit, newest_first)

    @composite
    def reads(self, /, **filters: Any) -> Iterator[AuditEntry]:
        """Every read that matches the filters of `reads_page`."""

        def entries(page: AuditPage) -> Iterator[AuditEntry]:
            yield from page.entries
            while page.next_cursor is not None:
                page = self.reads_page(**{**filters, "cursor": page.next_cursor})
                yield from page.entries

        return entries(self.reads_page(**filters))

    @operation("audit.activity", OVERSEERS, repeatable=True)
    def activity(
        self, *, principal: Name | None = None, since: Time | None = None, until: Until | None = None
    ) -> list[DayOfRecalls]:
        """For each day with recalls, oldest first, how many were answered, and the rest by cause.

        Raises `NotFound` for a principal that the log does not know, as a mistyped one.
        """
        _require_order(since, until)
        self._log("activity")
        with self._store.reading() as reading:
            return by_day(reading, principal, since, until)

    @operation("audit.exposure", OFFICERS, repeatable=True, log_read=True)
    def exposure(
        self,
        *,
        token: Bearer | None = None,
        principal: Name | None = None,
        since: Time | None = None,
        until: Until | None = None,
    ) -> Exposure:
        """Whose data a token or a principal read, and what it wrote or changed. It holds no record's text.

        `token` is an id, the `jti` of an identity provider's token, or the token itself. With both, it is
        what the token did as that principal. A token's covers all that was delegated from it.

        Raises `NotFound` if the log does not know the one named, so
        that a typing error does not read as no harm.
        """
        if token is None and principal is None:
            raise InvalidInput("give a token or a principal")
        _require_order(since, until)
        with self._store.reading() as reading:
            return exposure(reading, token, principal, since, until)

    @operation("audit.set_register", OFFICERS, repeatable=True, log_read=True)
    def set_register(self, document: Register) -> RegisterVersion:
        """Put a register of processing in force, as its next version."""
        with self._store.writing() as writing:
            return processing_register.put_in_force(writing, self._by(writing), document)

    @operation("audit.register", OVERSEERS, repeatable=True, log_read=True)
    def register(self, *, as_of: Until | None = None) -> RegisterVersion | None:
        """The register of processing that is in force, or that was then. None if none had been set."""
        with self._store.reading() as reading:
            at = END if as_of is None else reading.ledger.size_at(reading.connection, to_micros(as_of))
            return processing_register.in_force(reading, at)

    def _draft(self, operation: str, since: datetime | None, until: datetime | None) -> Statement:
        _require_order(since, until)
        _, now = self._log(operation)
        runtime = self._runtime
        with self._store.reading() as reading:
            return issue.draft(reading, runtime.models, runtime.config.profile, since, until, now)

    @operation("audit.statement", OVERSEERS, repeatable=True)
    def statement(self, *, since: Time | None = None, until: Until | None = None) -> str:
        """The signed note that heads a bundle for this period. `report` writes the whole bundle."""
        draft = self._draft("report", since, until)
        checkpoint, witnesses = self._runtime.witnesses.cosigned_checkpoint()
        attention = tuple(each.sentence for each in self._runtime.attention(None))
        with self._store.reading() as reading:
            awaiting, more_awaiting = schedules.awaiting(reading)
            rest = {
                "checkpoint": checkpoint,
                "witnesses": witnesses,
                "attention": attention,
                "principals": issue.principal_names(reading),
                "stated": issue.stated_texts(reading, draft.until),
                "classes": schedules.record_classes(reading),
                "awaiting": awaiting,
                "more_awaiting": more_awaiting,
            }
            return issue.sign(reading, draft.model_copy(update=rest))

    @operation("audit.log", OVERSEERS, repeatable=True)
    def log_page(self, *, since: Time, until: Time, start: Position, end: Position) -> LogPage:
        """Some lines of the log in a bundle for this period, from position `start` and short of `end`."""
        self._log("log")
        with self._store.reading() as reading:
            return issue.log_page(reading, period(since, until), start, end)

    @operation("audit.summary", OVERSEERS, repeatable=True)
    def summary(
        self,
        *,
        since: Time | None = None,
        until: Until | None = None,
        min_count: Annotated[int, Field(strict=True, ge=LEAST_MINIMUM, le=1_000_000)] = 11,
    ) -> Summary:
        """The signed files of a report for a wider audience, in which counts below `min_count` are hidden."""
        draft = self._draft("summary", since, until)
        with self._store.reading() as reading:
            return summary.summarise(reading, draft, min_count)

    def _lines(self, statement: Statement, size: int) -> Iterator[str]:
        start = 0
        while start < size:
            lines = self.log_page(since=statement.since, until=statement.until, start=start, end=size).lines
            if not lines:
                raise IntegrityError(f"event {start} is missing", start)
            yield from lines
            start += len(lines)

    @composite
    def report(
        self,
        out: str | os.PathLike[str],
        *,
        since: datetime | date | str | None = None,
        until: datetime | date | str | None = None,
        min_count: int | None = None,
    ) -> Report:
        """Write the report for a period into a folder, as a signed bundle. By default it covers everything.

        With `min_count`, write instead a summary for a wider audience, in which smaller counts are hidden.
        The folder must be new or empty, or hold only an earlier report, which is replaced.
        """
        folder, figures = as_path(out, "out"), None
        times: dict[str, Any] = {"since": since, "until": until}
        with staged(folder, bundle.REPORT_FILES, bundle.holds_report) as draft:
            if min_count is None:
                try:
                    figures = bundle.write_bundle(draft, note := self.statement(**times), self._lines)
                except IntegrityError:
                    # A sweep may have expired facts after the checkpoint. Real damage fails again.
                    figures = bundle.write_bundle(draft, note := self.statement(**times), self._lines)
            else:
                files = self.summary(**times, min_count=min_count).files
                note = files[bundle.STATEMENT]
                for name in summary.SUMMARY_FILES:
                    (draft / name).write_bytes(files[name].encode())
        statement = Statement.read(note)
        return Report(
            folder=folder,
            index=folder / bundle.PAGE,
            since=statement.since,
            until=statement.until,
            verifier_key=statement.key,
            checkpoint=statement.checkpoint or None,
            figures=figures,
        )

    @operation("audit.proof", OVERSEERS, repeatable=True)
    def proof(self, position: Position) -> Proof:
        """The proof that the event at a position is in the log, under a fresh checkpoint."""
        ledger = self._store.ledger
        leaf, proof = signing.prove(ledger, position)
        # Logged afterwards, or asking for the position past the end would make it exist.
        self._log("proof")
        with self._store.reading() as reading:
            key = signing.identity(ledger, reading.connection).signer.key
        return Proof(position=position, leaf=leaf.decode(), proof=proof, verifier_key=str(key))

    @composite
    def write_proof(self, position: int, out: str | os.PathLike[str]) -> Proof:
        """Write `leaf`, `proof.tlog-proof` and `key.vkey` into a folder, on the terms of `report`."""

        def holds_proof(folder: Path) -> bool:
            return begins_with(folder / PROOF, "c2sp.org/tlog-proof")

        with staged(as_path(out, "out"), (LEAF, PROOF, bundle.KEY), holds_proof) as draft:
            proof = self.proof(position)
            for name, text in (
                (LEAF, proof.leaf),
                (PROOF, proof.proof),
                (bundle.KEY, f"{proof.verifier_key}\n"),
            ):
                (draft / name).write_bytes(text.encode())
        return proof
