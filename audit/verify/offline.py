"""Checking a bundle, a summary, a proof or a certificate, with no store, model or secret."""

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from attestmem.audit.folder import as_path
from attestmem.audit.report import figures as figuring
from attestmem.audit.report.bundle import CHECKPOINT, LOG, STATEMENT, bundle_files, derived
from attestmem.audit.report.disclosure import MAX_LINE
from attestmem.audit.report.figures import Figures
from attestmem.audit.report.replay import MALFORMED, Replay
from attestmem.audit.report.statement import Statement
from attestmem.audit.report.tally import Tally, tallying
from attestmem.audit.verify.archives import unpacked
from attestmem.audit.verify.saved import MAX_SAVED, saved_note, saved_text, trusted_keys
from attestmem.audit.wording import WITNESS_PROBLEMS, counted, moment, shown
from attestmem.ledger.envelope import Envelope
from attestmem.ledger.errors import IntegrityError, InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.proofs.checkpoints import Checkpoint, verify_proof
from attestmem.ledger.proofs.cosignatures import WitnessKey, cosignature
from attestmem.ledger.proofs.notes import VerifierKey, open_note
from attestmem.ledger.signing import claimed
from attestmem.retention.erasure.certificate import Certificate

LEAF, PROOF = "leaf", "proof.tlog-proof"

Given = str | os.PathLike[str]

_MAX_STATEMENT = 64 * 2**20


class Verified(Frozen):
    """What was checked, and what the reader should weigh. A failed check raises `IntegrityError` instead."""

    ok: bool = True
    kind: Literal["bundle", "summary", "proof", "certificate"]
    origin: str
    checked: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    events: int | None = None
    checkpoint: str | None = None
    restores: tuple[int, ...] = ()
    figures: Figures | None = None


def verify_offline(
    path: Given, *, key: Given, since: Given | None = None, witnesses: Given | Iterable[Given] = ()
) -> Verified:
    """Check a report's folder or zip file, a proof's folder or a certificate's file.

    `key` is a .vkey file, or its text. `since` is a checkpoint's file, or an earlier bundle. `witnesses`
    are keys like `key`, each of which must have cosigned the bundle's checkpoint.
    """
    target, keys = as_path(path, "path"), trusted_keys(key, VerifierKey)
    named = [witnesses] if isinstance(witnesses, str | os.PathLike) else witnesses
    required = [each for given in named for each in trusted_keys(given, WitnessKey)]
    if not target.exists():
        raise InvalidInput(f"there is no {target}")
    earlier = None if since is None else _earlier_checkpoint(as_path(since, "since"))
    with unpacked(target) as folder:
        if folder.is_dir() and not (folder / PROOF).exists():
            return _report(folder, keys, earlier, required)
    if target.is_dir() and (target / STATEMENT).exists():
        raise IntegrityError(f"{PROOF} is not part of this report")
    if earlier is not None or required:
        raise InvalidInput("only a bundle can be compared with an earlier checkpoint, or with a witness")
    return _proof(target, keys) if target.is_dir() else _certificate(target, keys)


def _earlier_checkpoint(path: Path) -> tuple[str, Checkpoint]:
    """The note, and what it claims. Its signature is checked once the log's keys are known."""
    with unpacked(path) as given:
        note = saved_note(given / CHECKPOINT if given.is_dir() else given, "checkpoint", "checkpoint")
    if note.startswith("c2sp.org/tlog-proof"):
        note = note.partition("\n\n")[2]
    try:
        return note, claimed(note)
    except IntegrityError:
        raise IntegrityError(f"{path} holds no checkpoint") from None


def _exact(path: Path, limit: int) -> bytes:
    # A link could lead anywhere, and a pipe would never end.
    if path.is_symlink() or not path.is_file():
        raise IntegrityError(f"{path.name} is missing from {path.parent}, or is not a plain file")
    with path.open("rb") as file:
        data = file.read(min(path.stat().st_size, limit) + 1)
    if len(data) > limit:
        raise IntegrityError(f"{path.name} is larger than the limit of {limit:,} bytes")
    return data


def _require_exactly(folder: Path, expected: Collection[str]) -> None:
    found = set()
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name not in expected:
                raise IntegrityError(f"{shown(entry.name)} is not part of this report")
            if not entry.is_file(follow_symlinks=False):
                raise IntegrityError(f"{entry.name} is not a plain file")
            found.add(entry.name)
    if missing := sorted(set(expected) - found):
        raise IntegrityError(f"{shown(missing[0])} is missing from the report")


def _report(
    folder: Path,
    keys: Sequence[VerifierKey],
    earlier: tuple[str, Checkpoint] | None,
    witnesses: Sequence[WitnessKey],
) -> Verified:
    note = _exact(folder / STATEMENT, _MAX_STATEMENT).decode(errors="surrogateescape")
    statement = Statement.open(note, keys)
    signed = "The statement is signed by the given key."
    if statement.key not in map(str, keys):
        signed = f"The statement is signed by a key to which the given one handed over: {statement.key}"
    if statement.kind == "bundle":
        cosigned = [_check_cosigned(statement, witness) for witness in witnesses]
        return _bundle(folder, statement, keys, earlier, signed, cosigned)
    if earlier is not None or witnesses:
        raise InvalidInput("a summary holds no log to compare with a checkpoint; ask for the full bundle")
    _require_exactly(folder, {STATEMENT, *statement.files})
    for name, digest in statement.files.items():
        if hashlib.sha256(_exact(folder / name, MAX_SAVED)).hexdigest() != digest:
            raise IntegrityError(f"{shown(name)} was changed")
    return Verified(
        kind="summary",
        origin=statement.origin,
        since=statement.since,
        until=statement.until,
        checked=(signed, "Every file is as the store signed it, and there is no other."),
        warnings=(
            "A summary discloses no events, so its counts cannot be recomputed. The full bundle's can.",
        ),
    )


def _check_cosigned(statement: Statement, witness: WitnessKey) -> str:
    """An earlier cosignature would not do, since a fork has those of the history that it left."""
    name = shown(witness.name)
    try:
        time = cosignature(statement.checkpoint, witness).time
    except IntegrityError as error:
        said = [each.problem for each in statement.witnesses if each.key == str(witness)]
        why = f". The store says: {WITNESS_PROBLEMS[said[0]]}" if said and said[0] else ""
        raise IntegrityError(f"the witness {name} did not cosign this checkpoint: {error}{why}") from None
    return f"The witness {name} cosigned the checkpoint on {moment(time)} UTC."


def _matches(path: Path, pieces: Iterable[str]) -> bool:
    with path.open("rb") as file:
        return all(file.read(len(piece)) == piece for piece in map(str.encode, pieces)) and not file.read(1)


def _check_derived(folder: Path, tally: Tally) -> Figures:
    try:
        figures = figuring.count(tally)
        differs = next(
            (name for name, text in derived(tally, figures) if not _matches(folder / name, text)), None
        )
    except MALFORMED:
        raise IntegrityError("the signed facts hold values from which no report can be made") from None
    if differs:
        release, hint = tally.statement.release, ""
        if release != version("attestmem"):
            hint = f". Release {shown(release)} wrote it, and may lay it out otherwise: verify with that one"
        raise IntegrityError(f"{differs} was changed: it does not follow from the signed facts{hint}")
    return figures


def _check_growth(
    replay: Replay, tally: Tally, keys: Sequence[VerifierKey], note: str, earlier: Checkpoint
) -> str:
    restored = ""
    if tally.restores:
        restored = f". A backup was restored at position {tally.restores[-1].position}, which lost history"
    try:
        open_note(note, [*keys, *replay.keys])
    except IntegrityError as error:
        raise IntegrityError(f"the earlier checkpoint is not this log's: {error}{restored}") from None
    size = replay.checkpoint.size
    if earlier.size > size:
        raise IntegrityError(
            f"the earlier checkpoint has {earlier.size:,} events and this bundle only {size:,}: either the "
            f"bundle is the older of the two, or history was cut{restored}"
        )
    if replay.roots.get(earlier.size) != earlier.root:
        raise IntegrityError(
            f"history was rewritten: the first {earlier.size:,} events are not those that the earlier "
            f"checkpoint signs{restored}"
        )
    return f"History only grew since the earlier checkpoint, from {earlier.size:,} events to {size:,}."


def _bundle(
    folder: Path,
    statement: Statement,
    keys: Sequence[VerifierKey],
    earlier: tuple[str, Checkpoint] | None,
    signed: str,
    cosigned: Sequence[str],
) -> Verified:
    _require_exactly(folder, bundle_files(statement.layout))
    with tallying(statement) as tally:
        replay = Replay(statement, tally, earlier[1].size if earlier else None)
        try:
            with (folder / LOG).open("rb") as log:
                while line := log.readline(MAX_LINE):
                    replay.add(line)
            replay.finish()
        except IntegrityError as error:
            raise IntegrityError(f"{LOG}: {error}", error.position) from None
        growth = [_check_growth(replay, tally, keys, *earlier)] if earlier else []
        figures = _check_derived(folder, tally)
    warnings = [
        f"A backup was restored at position {each.position}, on {moment(each.time)} UTC. What had been "
        "logged after that backup is lost"
        + (
            "."
            if each.event.abandoned_checkpoint
            else ", and with no anchor, erasures since were not repeated."
        )
        for each in tally.restores
    ]
    if figures.expired_events:
        warnings.append(
            f"The facts of {counted(figures.expired_events, 'event')} of the period expired, as the log "
            "records. The figures leave them out."
        )
    if not (earlier or cosigned):
        warnings.append(
            "No earlier checkpoint was given, so a log rewritten by the key's holder would not show."
        )
    return Verified(
        kind="bundle",
        origin=statement.origin,
        since=statement.since,
        until=statement.until,
        events=tally.size,
        checkpoint=statement.checkpoint,
        restores=tuple(each.position for each in tally.restores),
        figures=figures,
        checked=(
            signed,
            f"All {tally.size:,} events form one chain, and the tree that the checkpoint signs.",
            f"The period has {counted(figures.events, 'event')}. None is missing, and their facts match.",
            "The page, the figures and every table follow from those facts, and there is no other file.",
            *growth,
            *cosigned,
        ),
        warnings=tuple(warnings),
    )


def _proof(folder: Path, keys: Sequence[VerifierKey]) -> Verified:
    leaf, proof = _exact(folder / LEAF, MAX_SAVED), _exact(folder / PROOF, MAX_SAVED)
    position, checkpoint = verify_proof(leaf, proof.decode(errors="surrogateescape"), keys)
    envelope = Envelope.decode(leaf, position)
    return Verified(
        kind="proof",
        origin=checkpoint.origin,
        events=checkpoint.size,
        checked=(
            "The checkpoint is signed by the given key.",
            f"The leaf, of type {shown(str(envelope.type))} and from {moment(envelope.time)} UTC, is at "
            f"position {position} of its {checkpoint.size:,} events.",
        ),
    )


def _certificate(path: Path, keys: Sequence[VerifierKey]) -> Verified:
    if not path.is_file():
        raise IntegrityError(f"{path} is not a plain file")
    text = saved_text(path, "certificate")
    try:
        given = Certificate.model_validate_json(text) if text.startswith("{") else Certificate.read(text)
    except (ValueError, IntegrityError):
        raise IntegrityError(
            f"{path} is not an erasure certificate. To check a report or a proof, give its folder"
        ) from None
    signer = next((key for key in map(str, keys) if key == given.verifier_key), None)
    if signer is None:
        raise IntegrityError(
            "the certificate is not signed by the given key. If the store's key was rotated, ask its owner "
            "for the output of `attestmem key show --all`"
        )
    given.verify(signer)
    return Verified(
        kind="certificate",
        origin=given.origin,
        checked=(
            "The certificate is signed by the given key.",
            f"It states that erasure {given.id} took {counted(given.records_erased, 'record')}, and was "
            f"completed on {moment(given.completed_at)} UTC.",
        ),
        warnings=given.limits,
    )
