"""The calls of `Memory` that write records."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field

from attestmem.access.lineage import Record
from attestmem.api.operation import ANYONE, Group, composite, operation
from attestmem.inputs.arguments import (
    Draft,
    Heading,
    ImportRow,
    Links,
    Metadata,
    Name,
    Note,
    Probability,
    Text,
    Time,
    parse_draft,
)
from attestmem.inputs.languages import language_notice
from attestmem.ledger.errors import InvalidInput
from attestmem.privacy.rectification import OVERSIGHT
from attestmem.records import backfill, revision, write
from attestmem.records.plan import ImportCounts, Write

Version = Annotated[int, Field(strict=True, ge=1, le=2**31 - 1)]


def _numbered(number: int, fields: Mapping[str, Any]) -> Draft:
    try:
        return parse_draft(fields)
    except InvalidInput as error:
        raise InvalidInput(f"Row {number}: {error}.") from None


def _imported(row: ImportRow) -> Write:
    former = _imported(row.former) if row.former else None
    return Write(_numbered(row.number, row.fields), row.number, ascii(row.origin), former)


class ImportReply(ImportCounts):
    """`notice` is set if the store's models cannot read the language of most of the rows."""

    notice: str | None = None


class WritingCalls(Group):
    @operation("remember", ANYONE, pace="write")
    def remember(
        self,
        text: Text,
        *,
        subject: Name,
        scope: Name | None = "default",
        heading: Heading | None = None,
        key: Name | None = None,
        ref: Name | None = None,
        source: Name | None = None,
        speaker: Name | None = None,
        thread: Name | None = None,
        occurred_at: Time | None = None,
        confidence: Probability | None = None,
        metadata: Metadata | None = None,
        mentions: Links | None = None,
        derived_from: Links | None = None,
        replaces: Links | None = None,
        idempotency_key: Name | None = None,
    ) -> Record:
        """Store a record. It is durable and recallable when this returns.

        `subject` is whom it is about, and `scope` its access label. `key` names a fact, so that a newer value
        from the same `source` supersedes an older one, and one from another contests it. `speaker`, `thread`
        and `occurred_at` place it in a conversation. It is erased with any subject in `mentions` and any
        record in `derived_from`. Repeating a `ref` or an `idempotency_key` with the same content gives the
        stored record.

        `heading` is what the text stands under, as in "Prices > Austria". It is searched, judged and shown
        with the text. `replaces` names records of the same subject that this one outdates. They stay stored,
        and naming one takes what `correct` does.

        Raises `Denied` without a grant to write, `InvalidInput` for a repeat with other content, `Erased` for
        a repeat of an erased record, `NotFound` for an unknown id in `derived_from`, and `ModelMismatch` if
        the store has another embedder.
        """
        given = {name: value for name, value in locals().items() if name != "self" and value is not None}
        given |= {name: tuple(given.get(name, ())) for name in ("mentions", "derived_from", "replaces")}
        draft = Draft.model_construct(**given)  # The annotations above have checked each field.
        return write.remember(self._store, self._runtime.models, self._principal, [Write(draft)])[0]

    @composite
    def remember_many(self, rows: Iterable[Mapping[str, Any]]) -> list[Record]:
        """Store records, each a mapping of the arguments of `remember`: all of them, or none.

        Gives the records in the order of the rows. Raises what `remember` does, naming the row.
        """
        if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
            raise InvalidInput("rows must be an iterable of mappings")
        return self._remember_many([_numbered(number, row) for number, row in enumerate(rows, 1)])

    @operation("remember_many", ANYONE)
    def _remember_many(self, rows: list[Draft]) -> list[Record]:
        """Store records: all of them, or none."""
        writes = [Write(draft, number) for number, draft in enumerate(rows, 1)]
        return write.remember(self._store, self._runtime.models, self._principal, writes)

    @operation("import_rows", ANYONE, repeatable=True)
    def import_rows(
        self, rows: list[ImportRow], *, check: bool = False, run: Name | None = None
    ) -> ImportReply:
        """One batch of an import. Erased rows are left out; with `check`, nothing is written.

        Gives the numbers of rows that are new, stored already and erased. `attestmem.importing` reads files
        into this.

        `run` names the import. Until `finish_import`, none of its records goes by a schedule's `last_record`
        without an officer's approval. With no name, that holds for good for those that are due as they
        arrive, as it does for `remember`.
        """
        writes = [_imported(row) for row in rows]
        counts = write.import_rows(self._store, self._runtime.models, self._principal, writes, check, run)
        english = self._runtime.config.languages == "english" and not check
        notice = language_notice(each.draft.text for each in writes) if english else None
        return ImportReply(**dict(counts), notice=notice)

    @operation("finish_import", ANYONE, pace="write", repeatable=True)
    def finish_import(self, run: Name) -> None:
        """Say that all rows of the caller's import with this name have come, so retention can go by them."""
        with self._store.writing() as writing:
            backfill.finish(writing, self._by(writing), run)

    @operation("correct", ANYONE, pace="write")
    def correct(
        self,
        id: Name,
        text: Text | None = None,
        *,
        expected_version: Version | None = None,
        idempotency_key: Name | None = None,
        heading: Heading | None = None,
        metadata: Metadata | None = None,
        mentions: Links | None = None,
        occurred_at: Time | None = None,
        reason: Note | None = None,
    ) -> Record:
        """Write a record's next version, and give it. The earlier ones stay in its history.

        Each of `text`, `heading`, `metadata`, `mentions` and `occurred_at` that is given replaces the old
        value whole, and `reason` is kept with the version. Someone who is taken out of `mentions` is still in
        the earlier versions, so their erasure still takes the record. A privacy officer needs no grant while
        a request to rectify the record is open.

        Raises `VersionConflict` if the record is no longer at `expected_version`, `NotFound` if the caller
        cannot read it, `Denied` without a grant to write, and `ErasureHeld` if it waits for its erasure.
        Repeating an `idempotency_key` gives the version that it made.
        """
        given = {"text": text, "heading": heading, "metadata": metadata, "occurred_at": occurred_at}
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        if mentions is not None:
            changes["mentions"] = tuple(mentions)
        correction = revision.Correction(id, changes, reason, expected_version, idempotency_key)
        return revision.correct(self._store, self._runtime.models, self._principal, correction, OVERSIGHT)

    @operation("support", ANYONE, pace="write", repeatable=True)
    def support(self, id: Name, *, source: Name | None = None, reason: Note | None = None) -> None:
        """Vouch for a record's current version. Each source other than the record's own counts once.

        `source` is the caller unless named. Raises what `correct` does.
        """
        revision.opine(self._store, self._principal, id, "support", source, reason)

    @operation("challenge", ANYONE, pace="write", repeatable=True)
    def challenge(self, id: Name, *, source: Name | None = None, reason: Note | None = None) -> None:
        """Dispute a record's current version, which lowers its trust and its writer's record.

        `source` is the caller unless named. Raises what `correct` does.
        """
        revision.opine(self._store, self._principal, id, "challenge", source, reason)

    @operation("reverify", ANYONE, pace="write", repeatable=True)
    def reverify(self, id: Name, *, source: Name | None = None, reason: Note | None = None) -> None:
        """Say that a record was checked and still holds, which makes it fresh again.

        `source` is the caller unless named. Raises what `correct` does.
        """
        revision.opine(self._store, self._principal, id, "reverify", source, reason)
