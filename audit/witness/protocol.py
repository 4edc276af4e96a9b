"""What a store and a witness agree on: paths, and the body of a request."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs.notes import decode, encode

ADD_CHECKPOINT = "/add-checkpoint"
ADD_HANDOVER = "/add-handover"
"""Not in the specification. It takes the note by which the log's key names its successor."""
SIZE_TYPE = "text/x.tlog.size"
MAX_BODY = 2**16

_HEAD = re.compile(r"old (0|[1-9][0-9]{0,19})\n((?:\S{43}=\n){0,63})\n")


class Submission(NamedTuple):
    """A checkpoint, and the proof that it extends the one of size `old`."""

    old: int
    proof: Sequence[bytes]
    note: str

    def text(self) -> str:
        return "".join((f"old {self.old}\n", *(f"{encode(node)}\n" for node in self.proof), "\n", self.note))

    @classmethod
    def parse(cls, body: str) -> Self:
        if (head := _HEAD.match(body)) is None:
            raise IntegrityError("the body must be an old size, a proof, an empty line and a checkpoint")
        return cls(int(head[1]), [decode(line) for line in head[2].split()], body[head.end() :])
