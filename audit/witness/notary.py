"""A witness of one log, kept in a folder. It cosigns only checkpoints that extend the last one it cosigned.

That checkpoint is read, compared and replaced under one lock, which other processes respect too, and it
is on the disk before the signature is made. So no race and no kill gets two histories cosigned.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock, Timeout

from attestmem.audit.folder import staged
from attestmem.audit.witness.protocol import Submission
from attestmem.ledger.errors import IntegrityError, InvalidInput, ServiceUnavailable
from attestmem.ledger.files import durable
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.proofs import merkle
from attestmem.ledger.proofs.checkpoints import Checkpoint, follow_handover
from attestmem.ledger.proofs.cosignatures import Cosigner
from attestmem.ledger.proofs.notes import VerifierKey, open_note, split_note

_SEED, _STATE, _PUBLIC, _CONFLICT = "secret.key", "state.json", "witness.vkey", "conflict.txt"
_LOCK_SECONDS = 10
_NAME = re.compile(r"""[^\s+"'=]{1,256}""")


class WitnessState(Frozen, extra="forbid"):
    """`checkpoint` is the last one cosigned. `closed` has the last of each origin that a restore ended."""

    name: str
    origin: str
    log_keys: tuple[str, ...]
    checkpoint: str | None
    closed: dict[str, str | None] = {}  # noqa: RUF012

    @property
    def seen(self) -> Checkpoint:
        return _head(self.checkpoint) if self.checkpoint else Checkpoint(self.origin, 0, merkle.EMPTY_ROOT)


class Rejection(Exception):
    """The status that the specification gives for a request, and the body to send with it."""

    def __init__(self, status: HTTPStatus, body: object) -> None:
        super().__init__(f"{body}\n")
        self.status = status


def _head(note: str) -> Checkpoint:
    """Lines after the third are extensions, which are cosigned but mean nothing to a witness."""
    return Checkpoint.parse("".join(f"{line}\n" for line in note.split("\n", 3)[:3]))


def _checked_name(name: str, what: str) -> str:
    if not (_NAME.fullmatch(name) and name.isprintable()):
        raise InvalidInput(f"{what} must be 1 to 256 characters, with no space, quote, + or =")
    return name


class Notary:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not (folder / _SEED).is_file():
            raise InvalidInput(f"there is no witness at {folder}. Make one with `attestmem witness init`")
        try:
            self._cosigner = Cosigner(self.state().name, (folder / _SEED).read_bytes())
        except ValueError:
            raise IntegrityError(f"{folder / _SEED} is damaged") from None
        self.key = self._cosigner.key

    @classmethod
    def create(cls, folder: Path, name: str, keys: Sequence[VerifierKey], origin: str | None) -> "Notary":
        """The folder must be new or empty. Unless a restore changed it, a log's origin is its key's name."""
        state = WitnessState(
            name=_checked_name(name, "the name"),
            origin=_checked_name(keys[-1].name if origin is None else origin, "the origin"),
            log_keys=tuple(map(str, keys)),
            checkpoint=None,
        )
        with staged(folder, (), lambda _: False) as draft:
            durable.replace(draft / _SEED, seed := os.urandom(32))
            durable.replace(draft / _STATE, state.model_dump_json(indent=1).encode())
            (draft / _PUBLIC).write_bytes(f"{Cosigner(name, seed).key}\n".encode())
        return cls(folder)

    def state(self) -> WitnessState:
        # Never a fresh start, or whoever could damage the file could have a second history cosigned.
        try:
            return WitnessState.model_validate_json((self._folder / _STATE).read_bytes())
        except (FileNotFoundError, ValueError):
            raise IntegrityError(
                f"{self._folder / _STATE} is missing or damaged, so the witness no longer knows what it "
                "cosigned. Make a new witness, with a new key"
            ) from None

    @contextmanager
    def _locked(self) -> Iterator[WitnessState]:
        try:
            held = FileLock(self._folder / "lock").acquire(timeout=_LOCK_SECONDS, poll_interval=0.005)
        except Timeout:
            raise ServiceUnavailable("another process holds the witness's lock, and has stalled") from None
        with held:
            yield self.state()

    def _save(self, state: WitnessState, **changes: object) -> None:
        changed = state.model_copy(update=changes)
        durable.replace(self._folder / _STATE, changed.model_dump_json(indent=1).encode())

    def add_checkpoint(self, body: str) -> str:
        """The cosignature's line. Raises `Rejection`, in the order of the specification's checks."""
        try:
            submission = Submission.parse(body)
            text = split_note(submission.note, ())[0]
            new = _head(text)
        except IntegrityError as error:
            raise Rejection(HTTPStatus.BAD_REQUEST, error) from None
        with self._locked() as state:
            if new.origin != state.origin:
                raise Rejection(HTTPStatus.NOT_FOUND, "this witness does not follow that origin")
            try:
                open_note(submission.note, map(VerifierKey.parse, state.log_keys))
            except IntegrityError as error:
                raise Rejection(HTTPStatus.FORBIDDEN, error) from None
            if submission.old > new.size:
                raise Rejection(HTTPStatus.BAD_REQUEST, "the old size is past the checkpoint's")
            if submission.old != (seen := state.seen).size:
                raise Rejection(HTTPStatus.CONFLICT, seen.size)
            if not _extends(new, seen, submission.proof):
                durable.replace(self._folder / _CONFLICT, body.encode())
                if new.size == seen.size and new.root != seen.root and seen.size:
                    raise Rejection(HTTPStatus.CONFLICT, seen.size)
                raise Rejection(HTTPStatus.UNPROCESSABLE_ENTITY, "the consistency proof does not hold")
            self._save(state, checkpoint=submission.note)
            return self._cosigner.cosign(text, int(time.time()))

    def add_handover(self, note: str) -> str:
        """Trust the key that the log's newest key names. Whichever signs, there is still one history."""
        with self._locked() as state, suppress(IntegrityError, InvalidInput):
            successor = str(follow_handover(note, VerifierKey.parse(state.log_keys[-1])))
            if successor not in state.log_keys:
                self._save(state, log_keys=(*state.log_keys, successor))
            return f"{successor}\n"
        raise Rejection(HTTPStatus.FORBIDDEN, "this is no handover by the log's newest key")

    def accept_restore(self, origin: str, keys: Sequence[VerifierKey]) -> None:
        """Follow a new origin from its start, and never again the old one. `keys` replace the log's."""
        _checked_name(origin, "the origin")
        with self._locked() as state:
            if origin == state.origin or origin in state.closed:
                raise InvalidInput("the witness has followed that origin already. A restore makes a new one")
            self._save(
                state,
                origin=origin,
                log_keys=tuple(map(str, keys)) or state.log_keys,
                checkpoint=None,
                closed={**state.closed, state.origin: state.checkpoint},
            )


def _extends(new: Checkpoint, seen: Checkpoint, proof: Sequence[bytes]) -> bool:
    if not seen.size:
        return not proof and (new.size > 0 or new.root == seen.root)
    try:
        merkle.verify_consistency(seen.size, new.size, proof, seen.root, new.root)
    except IntegrityError:
        return False
    return True
