"""The token or PIN with which a key's holder is asked."""

import os
from pathlib import Path

from attestmem.ledger.errors import MasterKeyError


def credential(file: str | None, variable: str) -> str:
    """Read at each use, since an agent may have renewed it. Empty if there is none."""
    if file is None:
        return os.environ.get(variable, "").strip()
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="replace").strip()
    except (OSError, ValueError) as error:
        raise MasterKeyError(f"the master key's credential cannot be read: {error}") from None
