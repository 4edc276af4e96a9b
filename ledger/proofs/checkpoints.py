"""C2SP `tlog-checkpoint` and `tlog-proof`, and the note by which one signing key hands over to the next."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs import merkle
from attestmem.ledger.proofs.notes import VerifierKey, decode, encode, open_note

_NUMBER = r"(0|[1-9][0-9]{0,18})"
_PROOF_HEADER = "c2sp.org/tlog-proof@v1"
# Nothing signs this optional line, so it is passed over.
_EXTRA = r"(?:extra [A-Za-z0-9+/]*={0,2}\n)?"
_HANDOVER_HEADER = "attestmem key handover v1\n"


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{encode(self.root)}\n"

    @classmethod
    def open(cls, note: str, keys: Iterable[VerifierKey]) -> "Checkpoint":
        return cls.parse(open_note(note, keys))

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        match = re.fullmatch(rf"(\S+)\n{_NUMBER}\n(\S{{43}}=)\n", text)
        if match is None:
            raise IntegrityError("this is not a checkpoint")
        return cls(match[1], int(match[2]), decode(match[3]))


def format_proof(index: int, hashes: Sequence[bytes], checkpoint_note: str) -> str:
    path = "".join(f"{encode(node)}\n" for node in hashes)
    return f"{_PROOF_HEADER}\nindex {index}\n{path}\n{checkpoint_note}"


def verify_proof(leaf: bytes, proof: str, keys: Iterable[VerifierKey]) -> tuple[int, Checkpoint]:
    """The position of `leaf`, and the signed checkpoint under which `proof` places it."""
    match = re.match(rf"{re.escape(_PROOF_HEADER)}\n{_EXTRA}index {_NUMBER}\n((?:\S+\n)*)\n", proof)
    if match is None:
        raise IntegrityError("this is not a tlog-proof")
    index, checkpoint = int(match[1]), Checkpoint.open(proof[match.end() :], keys)
    path = [decode(line) for line in match[2].split()]
    merkle.verify_inclusion(merkle.leaf_hash(leaf), index, checkpoint.size, path, checkpoint.root)
    return index, checkpoint


def handover_text(successor: VerifierKey) -> str:
    return f"{_HANDOVER_HEADER}{successor}\n"


def follow_handover(note: str, key: VerifierKey) -> VerifierKey:
    """The key that `key` named as its successor."""
    text = open_note(note, [key])
    if not text.startswith(_HANDOVER_HEADER):
        raise IntegrityError("this is not a key handover")
    return VerifierKey.parse(text.removeprefix(_HANDOVER_HEADER))
