"""The RFC 6962 Merkle tree, as pure functions.

Proofs are built over a `Nodes` callback that gives the hash of a perfect subtree, so that a stored tree
and a list in memory serve alike. Verification follows RFC 9162, sections 2.1.3.2 and 2.1.4.2.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

from attestmem.ledger.errors import IntegrityError

HASH_SIZE = 32
EMPTY_ROOT = sha256(b"").digest()

Nodes = Callable[[int, int], bytes]
"""(level, index) to the hash over the leaves from `index << level`, `1 << level` of them."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The right edge of a growing tree: enough to add leaves and give the root, in logarithmic memory."""

    def __init__(self, size: int = 0, edge: Sequence[bytes] = ()) -> None:
        if len(edge) != size.bit_count():
            raise IntegrityError(f"a tree of {size} leaves has {size.bit_count()} edge hashes")
        self.size = size
        self.edge = list(edge)

    @classmethod
    def of(cls, nodes: Nodes, size: int) -> "Frontier":
        levels = [level for level in reversed(range(size.bit_length())) if size >> level & 1]
        return cls(size, [nodes(level, (size >> level) - 1) for level in levels])

    def add(self, leaf: bytes) -> list[bytes]:
        """Add a leaf hash. Gives the subtrees that it completes, by level, starting with itself."""
        completed = [leaf]
        while self.size >> (len(completed) - 1) & 1:
            completed.append(node_hash(self.edge.pop(), completed[-1]))
        self.edge.append(completed[-1])
        self.size += 1
        return completed

    def root(self) -> bytes:
        if not self.edge:
            return EMPTY_ROOT
        root = self.edge[-1]
        for left in reversed(self.edge[:-1]):
            root = node_hash(left, root)
        return root


def _split(width: int) -> int:
    return 1 << (width - 1).bit_length() - 1


def _range_hash(nodes: Nodes, start: int, end: int) -> bytes:
    width = end - start
    if width.bit_count() == 1:
        return nodes(width.bit_length() - 1, start // width)
    middle = start + _split(width)
    return node_hash(_range_hash(nodes, start, middle), _range_hash(nodes, middle, end))


def inclusion_proof(nodes: Nodes, index: int, size: int) -> list[bytes]:
    """Requires 0 <= index < size."""
    proof, start, end = [], 0, size
    while end - start > 1:
        middle = start + _split(end - start)
        if index < middle:
            proof.append(_range_hash(nodes, middle, end))
            end = middle
        else:
            proof.append(_range_hash(nodes, start, middle))
            start = middle
    return proof[::-1]


def consistency_proof(nodes: Nodes, old_size: int, size: int) -> list[bytes]:
    """Requires 0 < old_size <= size."""
    proof, start, end = [], 0, size
    while old_size < end:
        middle = start + _split(end - start)
        if old_size <= middle:
            proof.append(_range_hash(nodes, middle, end))
            end = middle
        else:
            proof.append(_range_hash(nodes, start, middle))
            start = middle
    if start > 0:
        proof.append(_range_hash(nodes, start, end))
    return proof[::-1]


def _climb(index: int, last: int, start: bytes, proof: Sequence[bytes]) -> tuple[bytes, bytes] | None:
    """Hash up from a node: the root over its left siblings alone, and over all. None for a misfit proof."""
    left_root = root = start
    for sibling in proof:
        if last == 0 or len(sibling) != HASH_SIZE:
            return None
        if index & 1 or index == last:
            left_root, root = node_hash(sibling, left_root), node_hash(sibling, root)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            root = node_hash(root, sibling)
        index, last = index >> 1, last >> 1
    return (left_root, root) if last == 0 else None


def verify_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    """Raise `IntegrityError` unless the leaf hash is at `index` in the tree with this size and root."""
    fits = 0 <= index < size and len(leaf) == HASH_SIZE
    roots = _climb(index, size - 1, leaf, proof) if fits else None
    if roots is None or roots[1] != root:
        raise IntegrityError(f"the proof does not place event {index} in the log of {size} events", index)


def verify_consistency(
    old_size: int, size: int, proof: Sequence[bytes], old_root: bytes, root: bytes
) -> None:
    """Raise `IntegrityError` unless the tree of `size` leaves extends that of `old_size`."""
    if 0 < old_size == size and not proof and old_root == root:
        return
    if 0 < old_size < size and proof:
        path = [old_root, *proof] if old_size.bit_count() == 1 else proof
        index, last = old_size - 1, size - 1
        while index & 1:
            index, last = index >> 1, last >> 1
        if _climb(index, last, path[0], path[1:]) == (old_root, root):
            return
    raise IntegrityError(f"the log of {size} events does not extend the log of {old_size} events")
