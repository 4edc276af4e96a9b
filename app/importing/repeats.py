"""Finds a `ref` or idempotency key that one file uses for two different records, in flat memory."""

import hmac
import json
import secrets
import sqlite3

from attestmem.inputs.arguments import Draft
from attestmem.ledger.errors import InvalidInput


def content(draft: Draft) -> bytes:
    """What a row means, whichever way the file spells it."""
    fields = draft.model_dump(mode="json", exclude_defaults=True, exclude={"idempotency_key"})
    return json.dumps(fields, sort_keys=True).encode()


class Repeats:
    def __init__(self) -> None:
        # SQLite spills an unnamed database to a temporary file. Only digests go there, under a key that
        # never leaves memory, so a guess at a name or a text cannot be checked against what is left.
        self._key = secrets.token_bytes(32)
        self._database = sqlite3.connect("")
        self._database.execute(
            "CREATE TABLE seen (name BLOB PRIMARY KEY, content BLOB, number, file) WITHOUT ROWID"
        )

    def check(self, number: int, draft: Draft, file: str) -> None:
        for field, value in (("ref", draft.ref), ("idempotency_key", draft.idempotency_key)):
            if value is None:
                continue
            name = self._digest(json.dumps([field, draft.subject, draft.scope, value]).encode())
            digest = self._digest(content(draft))
            where = self._digest(ascii(file).encode())
            seen = self._database.execute(
                "SELECT content, number, file FROM seen WHERE name = ?", [name]
            ).fetchone()
            if seen is None:
                self._database.execute("INSERT INTO seen VALUES (?, ?, ?, ?)", [name, digest, number, where])
            elif seen[0] != digest:
                other = f"row {seen[1]}" if seen[2] == where else f"row {seen[1]} of an earlier file"
                raise InvalidInput(
                    f"Row {number} repeats the {field} of {other}, in the same subject and scope, "
                    f"with other content. Give each record its own {field}."
                )

    def close(self) -> None:
        self._database.close()

    def _digest(self, data: bytes) -> bytes:
        return hmac.digest(self._key, data, "sha256")[:16]
