"""An import, in three passes: check the file, check it against the store, and only then write."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import Field

from attestmem.importing.checked import CheckedFile
from attestmem.importing.destination import BATCH_ROWS, Destination
from attestmem.importing.editions import Library
from attestmem.importing.entries import SILENT, Context
from attestmem.importing.formats import slack_folder
from attestmem.importing.formats.choice import READ_SUFFIXES, suffix_of
from attestmem.importing.formats.folder import archive_files, folder_files
from attestmem.importing.formats.limits import MIB, Unreadable
from attestmem.importing.formats.sandbox import Sandbox
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.importing.options import MAX_DOCUMENT_NAME, ImportOptions
from attestmem.importing.repeats import Repeats
from attestmem.importing.transfer import Transfer
from attestmem.ledger.errors import AttestmemError, InvalidInput
from attestmem.ledger.frozen import Frozen

Stage = Literal["files", "reading", "checking", "writing"]
ImportProgress = Callable[[Stage, int, int | None], None]
"""Called with the stage, the files or rows done, and those in all once that is known."""

MAX_HELD_BYTES = 512 * MIB

_SILENT = "Left out {:,} of the messages: system prompts, tool calls, photos and others without text."


class ImportSummary(Frozen):
    """Each of the `rows` was `written`, was `existing`, or was left out as `erased`, `expired` or `closed`.

    `replaced` counts the records of a document's earlier edition that are no longer current. `left_out`
    counts, by kind, what became no row, such as images. `warnings` say where the file could have been read
    in another way, and which option settles it.
    """

    rows: int
    written: int
    existing: int
    erased: int
    expired: int = 0
    closed: int = 0
    replaced: int = 0
    left_out: dict[str, int] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()


class CheckedImport:
    """A file, a folder or an archive in which every row is a valid record."""

    def __init__(self, options: ImportOptions, progress: ImportProgress | None, is_folder: bool) -> None:
        self._options, self._is_folder = options, is_folder
        self._progress: ImportProgress = progress or (lambda stage, done, total: None)
        self.files: list[CheckedFile] = []
        self._warned: dict[str, list[str]] = {}
        self.left_out: Counter[str] = Counter()
        self.rows = self._held = 0

    @property
    def warnings(self) -> tuple[str, ...]:
        """One that holds for many files of a folder is given once."""
        said = [
            f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {text}"
            if self._is_folder
            else text
            for text, names in self._warned.items()
        ]
        counted = (+self.left_out).items()
        return (
            *said,
            *(_SILENT.format(n) if kind == SILENT else f"Left out {kind}: {n:,}." for kind, n in counted),
        )

    def read(self, sources: list[Source], context: Context) -> None:
        digests: set[str] = set()
        with closing(Repeats()) as repeats:
            for done, source in enumerate(sources, 1):
                with self._at(source):
                    self._read(source, context, repeats, digests)
                if self._is_folder:
                    self._progress("files", done, len(sources))
        if self._is_folder and not self.files:
            raise InvalidInput(" ".join(["There is no file in it that can be imported.", *self.warnings]))
        # A misspelt option must not pass for one that worked.
        if self.rows and (unseen := set.intersection(*(each.reader.unseen for each in self.files))):
            raise InvalidInput(f"No row has the column {min(unseen)!r} that --map or --ignore names.")
        self._progress("reading", self.rows, self.rows)

    def _read(self, source: Source, context: Context, repeats: Repeats, digests: set[str]) -> None:
        def on_row(count: int) -> None:
            if (self.rows + count) % BATCH_ROWS == 0:
                self._progress("reading", self.rows + count, None)

        if (digest := source.sha256()) in digests:
            self.left_out["copies of other files"] += 1
            return
        digests.add(digest)
        try:
            file = CheckedFile(source, digest, self._options, context)
        except Unreadable as error:
            if not self._is_folder:
                raise
            self.left_out["files that cannot be read"] += 1
            self._warn(source, [str(error)])
            return
        self._held += file.entries.held_size
        if self.files and self._held > MAX_HELD_BYTES:
            raise InvalidInput(
                f"With this file, the documents, mail and chats take more than {MAX_HELD_BYTES // MIB} MiB "
                "once unpacked. Import them in parts."
            )
        file.check(repeats, on_row)
        self.files.append(file)
        self.rows += file.count
        self.left_out.update(file.entries.left_out)
        self._warn(source, file.warnings)

    def write(self, memory: Destination) -> ImportSummary:
        names = [self._name(file.source) for file in self.files]
        transfers = [Transfer(file, name, memory) for file, name in zip(self.files, names, strict=True)]
        library = Library(memory, None if self._is_folder else self._options.document or names[0])
        advance = self._counter("checking")
        for transfer in transfers:
            with self._at(transfer.file.source):
                transfer.check(library, advance)
                self._warn(transfer.file.source, transfer.warnings)
        advance = self._counter("writing")
        # The same for a repeat, which so finishes an import that was interrupted. Until then, retention
        # does not take the newest record that it sees for a subject's last.
        run = hashlib.sha256("".join(file.digest for file in self.files).encode()).hexdigest()
        try:
            for transfer in transfers:
                with self._at(transfer.file.source):
                    transfer.write(run, advance)
            memory.finish_import(run)
        except AttestmemError as error:
            # The batch that failed may have been written in part.
            written = sum(each.counts["written"] for each in transfers)
            kept = f"at least {written:,} records, which are kept" if written else "few records, if any"
            error.args = (f"{error} (The import stopped after writing {kept}. It can be run again.)",)
            raise
        counts = sum((each.counts for each in transfers), Counter[str]())
        notices = sum((each.notices for each in transfers), Counter[str | None]())
        return ImportSummary(
            rows=self.rows + counts["expired"] + counts["closed"],
            **{
                name: counts[name]
                for name in ("written", "existing", "erased", "expired", "closed", "replaced")
            },
            left_out=+self.left_out,
            warnings=(*self.warnings, *(each for each, _ in notices.most_common(1) if each)),
        )

    def _name(self, source: Source) -> str:
        name = source.name if self._is_folder else Path(source.name).name
        return normalize("NFC", name.encode(errors="replace").decode())[-MAX_DOCUMENT_NAME:]

    def _warn(self, source: Source, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._warned.setdefault(warning, []).append(source.name)

    def _counter(self, stage: Stage) -> Callable[[int], None]:
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self._progress(stage, done, self.rows)

        advance(0)
        return advance

    @contextmanager
    def _at(self, source: Source) -> Iterator[None]:
        """In a folder, an error names its file, and only one file is open at a time."""
        try:
            yield
        except AttestmemError as error:
            if self._is_folder:
                error.args = (f"{source.name}: {error}",)
            raise
        finally:
            source.release()


@contextmanager
def checked_file(
    path: FilePath, options: ImportOptions | None = None, progress: ImportProgress | None = None
) -> Iterator[CheckedImport]:
    """The first pass alone, which needs no store."""
    options, name = options or ImportOptions(), os.fspath(path)
    is_directory = os.path.isdir(name)  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
    is_folder = is_directory or suffix_of(name) == ".zip"
    if is_folder and options.document:
        raise InvalidInput("--document names one document, so it does not apply to a folder or an archive.")

    def wanted(file: str) -> bool:
        return suffix_of(file) in READ_SUFFIXES or (options.format is not None and not suffix_of(file))

    checked = CheckedImport(options, progress, is_folder)
    with ExitStack() as stack:
        if is_directory:
            sources = list(folder_files(Path(name), wanted, checked.left_out))
        else:
            source = stack.enter_context(open_source(name))
            sources = list(archive_files(source, wanted, checked.left_out)) if is_folder else [source]
        sources, names = slack_folder.split(sources, Path(name))
        with closing(Sandbox()) as sandbox:
            checked.read(sources, Context(sandbox, names, Path(name).absolute().name if is_folder else ""))
        yield checked


def import_file(
    memory: Destination,
    path: FilePath,
    options: ImportOptions | None = None,
    progress: ImportProgress | None = None,
) -> ImportSummary:
    """Import a file, a folder or a zip archive as records. A fault is raised before anything is written."""
    with checked_file(path, options, progress) as file:
        return file.write(memory)
