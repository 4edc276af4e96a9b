"""Keys, checkpoints and certificates, read as people save them."""

import json
import os
import re
from pathlib import Path
from typing import TypeVar

from attestmem.audit.folder import as_path
from attestmem.inputs.encodings import recognised
from attestmem.ledger.errors import AttestmemError, IntegrityError, InvalidInput
from attestmem.ledger.proofs.notes import VerifierKey

K = TypeVar("K", bound=VerifierKey)

MAX_SAVED = 2**20
_ML_DSA_OR_ED25519 = r"(?:[A-Za-z0-9+/]{1751}=|[A-Za-z0-9+/]{44})"
_KEY = re.compile(r"""(?<![^\s"'=])[^\s+"'=]{1,256}\+[0-9a-f]{8}\+""" + _ML_DSA_OR_ED25519)


def saved_text(path: Path, what: str, too_large: type[AttestmemError] = IntegrityError) -> str:
    """The text of a small file, whatever mark, encoding and line ends an editor or a shell gave it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SAVED + 1)
    except OSError as error:
        raise InvalidInput(f"the {what} {path} cannot be read: {error.strerror}") from None
    if len(data) > MAX_SAVED:
        raise too_large(f"{path} is too large to be a {what}")
    return str(recognised(data) or "").replace("\r\n", "\n").strip() + "\n"


def saved_note(path: Path, what: str, field: str) -> str:
    """A signed note, saved by itself or as a field of a command's JSON."""
    text = saved_text(path, what)
    if not text.startswith("{"):
        return text
    try:
        note = json.loads(text)[field]
    except (ValueError, KeyError, RecursionError):
        note = None
    if not isinstance(note, str):
        raise IntegrityError(f"{path} holds no {what}")
    return note


def trusted_keys(given: str | os.PathLike[str], kind: type[K]) -> list[K]:
    """The keys in a file, or the key that `given` itself spells. Lines that begin with # are passed over."""
    if isinstance(given, str) and _KEY.fullmatch(given.strip()):
        return [kind.parse(given)]
    path = as_path(given, "key")
    lines = saved_text(path, "key", InvalidInput).splitlines()
    found = [key for line in lines if not line.lstrip().startswith("#") for key in _KEY.findall(line)]
    if not found:
        raise InvalidInput(f"{path} holds no {kind.noun}, which is one line of the form NAME+ID+KEY")
    return [kind.parse(key) for key in found]
