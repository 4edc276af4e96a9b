"""The store's side: having checkpoints cosigned. A witness is sent origins, sizes, hashes and keys only.

Each request runs in a thread of its own that holds no lock while it waits, so a slow witness holds up
neither a call nor another witness.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus

from sqlalchemy import Connection

from attestmem.audit.witness import protocol
from attestmem.audit.witness.protocol import Submission
from attestmem.audit.witness.settings import Problem, WitnessAddress, Witnessed
from attestmem.audit.wording import WITNESS_PROBLEMS
from attestmem.ledger import signing, tree
from attestmem.ledger.errors import AttestmemError, IntegrityError, StoreError
from attestmem.ledger.events.log import SigningKeyRotated
from attestmem.ledger.files import durable
from attestmem.ledger.log import Ledger
from attestmem.ledger.proofs import merkle
from attestmem.ledger.proofs.cosignatures import WitnessKey, cosignature
from attestmem.ledger.proofs.notes import VerifierKey, split_note

logger = logging.getLogger(__name__)

PATIENCE = 3.0
"""The seconds that a report waits for its witnesses, all together."""
_REQUEST_SECONDS = 20.0
_TRIES = 4
_NO_REPLY = 0
_PROBLEMS: dict[int, Problem] = {
    _NO_REPLY: "unreachable",
    HTTPStatus.TOO_MANY_REQUESTS: "busy",
    HTTPStatus.BAD_REQUEST: "malformed",
    HTTPStatus.NOT_FOUND: "unknown_origin",
    HTTPStatus.FORBIDDEN: "unknown_key",
    HTTPStatus.CONFLICT: "other_history",
    HTTPStatus.UNPROCESSABLE_ENTITY: "other_history",
}


class _Overtaken(Exception):
    """The witness has cosigned a later checkpoint, which another thread or process may have sent."""


def _post(url: str, body: str) -> tuple[int, str]:
    """The reply's status and the start of its body."""
    import httpx

    # A proxy from the environment may carry only what it cannot read.
    secure, reply = url.startswith("https:"), b""
    try:
        with httpx.stream(
            "POST", url, content=body.encode(), timeout=_REQUEST_SECONDS, trust_env=secure, verify=secure
        ) as response:
            for chunk in response.iter_bytes():
                if len(reply := reply + chunk) > protocol.MAX_BODY:
                    break
            return response.status_code, reply.decode(errors="replace")
    except httpx.HTTPError:
        return _NO_REPLY, ""


class _Link:
    """One witness. The last checkpoint that it cosigned is kept in the anchor."""

    def __init__(self, address: WitnessAddress, witnesses: "Witnesses") -> None:
        self.key, self._url = WitnessKey.parse(address.key), str(address.url).rstrip("/")
        self._ledger, self._reading = witnesses.ledger, witnesses.reading
        self._file = self._ledger.anchor.folder / f"witness-{self.key.public.hex()[:16]}"
        self._told: Problem | None = None
        self._log_key: VerifierKey | None = None

    def kept(self, connection: Connection, most: int) -> str | None:
        """The saved checkpoint, unless it is damaged, past the size `most`, or of another history."""
        with suppress(OSError, UnicodeError, IntegrityError):
            note = self._file.read_bytes().decode()
            cosignature(note, self.key)
            seen = signing.claimed(note)
            if seen.size <= most and tree.root(connection, seen.size) == seen.root:
                return note
        return None

    def _submit(self, note: str, old: int | None) -> tuple[int, int, str]:
        """The old size that was sent, and the reply."""
        size = signing.claimed(note).size
        with self._reading() as connection:
            if old is None:
                old = signing.claimed(kept).size if (kept := self.kept(connection, size)) else 0
            if size < old <= self._ledger.size(connection):
                raise _Overtaken
            if old > size:
                return old, HTTPStatus.UNPROCESSABLE_ENTITY, ""  # It has seen more than this log has.
            proof = merkle.consistency_proof(tree.nodes(connection), old, size) if old else []
            # A restore changes the origin, and may keep the key and its name. `tlog-checkpoint` wants the two
            # to match, so the same signature goes under that name too.
            for key, signature in split_note(note, signing.identity(self._ledger, connection).keys)[1]:
                self._log_key = VerifierKey(signing.claimed(note).origin, key.public)
                note += self._log_key.line(signature) if self._log_key != key else ""
        return old, *_post(self._url + protocol.ADD_CHECKPOINT, Submission(old, proof, note).text())

    def _hand_over(self) -> bool:
        """Whether the witness learnt of a newer signing key."""
        with self._reading() as connection:
            history = signing.history(self._ledger, connection)
        notes = [each.handover for each in history if isinstance(each, SigningKeyRotated)]
        return HTTPStatus.OK in [_post(self._url + protocol.ADD_HANDOVER, note)[0] for note in notes]

    def _exchange(self, note: str) -> Witnessed:
        old: int | None = None
        for _ in range(_TRIES):
            old, status, reply = self._submit(note, old)
            said = reply.strip()
            if status == HTTPStatus.CONFLICT and said.isdecimal() and len(said) <= 20 and int(said) != old:
                old = int(said)
            elif not (status == HTTPStatus.FORBIDDEN and self._hand_over()):
                break
        else:
            raise _Overtaken
        if status != HTTPStatus.OK:
            return self.failed(_PROBLEMS.get(status, "failed"))
        try:
            cosigned = note + cosignature(note + reply, self.key).line
        except IntegrityError:
            return self.failed("bad_reply")
        with self._reading(), self._ledger.anchor.lock():
            durable.replace(self._file, cosigned.encode())
        return Witnessed(key=str(self.key), checkpoint=cosigned, problem=None)

    def failed(self, problem: Problem) -> Witnessed:
        return Witnessed(key=str(self.key), checkpoint=None, problem=problem)

    def ask(self, note: str) -> Witnessed:
        answer = self._exchange(note)
        if answer.problem not in (None, self._told):
            why = WITNESS_PROBLEMS[answer.problem]
            logger.warning(
                "Witness %s did not cosign: %s The log's key is %s", self.key.name, why, self._log_key
            )
        self._told = answer.problem
        return answer


def _in_background(work: Callable[[], Witnessed]) -> Future[Witnessed]:
    """Unlike an executor's, the thread does not keep the process from ending."""
    future: Future[Witnessed] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except (_Overtaken, AttestmemError, OSError) as error:
            future.set_exception(error)

    threading.Thread(target=run, name="attestmem-witness", daemon=True).start()
    return future


class Witnesses:
    def __init__(self, ledger: Ledger, addresses: Sequence[WitnessAddress]) -> None:
        self.ledger = ledger
        self._in_use, self._closed = threading.Lock(), False
        self._links = [_Link(address, self) for address in addresses]
        self._scheduled: dict[_Link, Future[Witnessed]] = {}

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A reply may come after the store was closed, and must then leave its files alone."""
        with self._in_use:
            if self._closed:
                raise StoreError("the store is closed")
            with self.ledger.reading() as connection:
                yield connection

    def close(self) -> None:
        with self._in_use:
            self._closed = True

    def behind(self, connection: Connection, size: int) -> list[str]:
        """The names of those that have not cosigned so many events. None is asked."""
        kept = {link.key.name: link.kept(connection, self.ledger.size(connection)) for link in self._links}
        return [name for name, note in kept.items() if (signing.claimed(note).size if note else 0) < size]

    def submit(self, note: str) -> None:
        """Send a checkpoint to each witness that is not still busy with the last, and do not wait."""
        for link in self._links:
            if link not in self._scheduled or self._scheduled[link].done():
                self._scheduled[link] = _in_background(partial(link.ask, note))

    def cosigned_checkpoint(self) -> tuple[str, tuple[Witnessed, ...]]:
        """A fresh checkpoint with the cosignatures that came in time, and how far each witness has seen."""
        deadline = time.monotonic() + PATIENCE
        for _ in range(_TRIES):
            note = signing.advance_anchor(self.ledger)
            asked = [_in_background(partial(link.ask, note)) for link in self._links]
            done = wait(asked, max(0.0, deadline - time.monotonic())).done
            overtaken = any(isinstance(each.exception(), _Overtaken) for each in done)
            if not overtaken or time.monotonic() > deadline:
                break
        answers, lines = [], {}
        for link, future in zip(self._links, asked, strict=True):
            answer = (
                future.result() if future in done and not future.exception() else link.failed("unreachable")
            )
            if answer.checkpoint:
                lines[link.key] = answer.checkpoint.removeprefix(note)
            else:
                with self.reading() as connection:
                    earlier = link.kept(connection, signing.claimed(note).size)
                answer = answer.model_copy(update={"checkpoint": earlier})
            answers.append(answer)
        return note + "".join(lines.values()), tuple(answers)
