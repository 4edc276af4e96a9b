"""The Merkle tree over the stored events. Subtrees of 16 leaves and up are stored, the rest computed."""

from functools import partial

from sqlalchemy import Connection, bindparam, insert, select

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs.merkle import Frontier, Nodes, node_hash
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import events, subtrees

LOWEST_STORED_LEVEL = 4

_LEAVES = Prepared(
    select(events.c.hash)
    .where(events.c.position >= bindparam("start"), events.c.position < bindparam("end"))
    .order_by(events.c.position)
)
_SUBTREE = Prepared(
    select(subtrees.c.hash).where(
        subtrees.c.level == bindparam("level"), subtrees.c.number == bindparam("number")
    )
)
_INSERT = Prepared(insert(subtrees))


def _from_leaves(connection: Connection, level: int, number: int) -> bytes:
    start, frontier = number << level, Frontier()
    for (leaf,) in _LEAVES.tuples(connection, start=start, end=start + (1 << level)):
        frontier.add(leaf)
    if frontier.size != 1 << level:
        raise IntegrityError(f"an event is missing at or soon after position {start}", start)
    return frontier.root()


def node(connection: Connection, level: int, number: int) -> bytes:
    if level < LOWEST_STORED_LEVEL:
        return _from_leaves(connection, level, number)
    stored: bytes | None = _SUBTREE.scalar(connection, level=level, number=number)
    if stored is None:
        raise IntegrityError(
            f"the stored tree lacks its node from position {number << level}", number << level
        )
    return stored


def nodes(connection: Connection) -> Nodes:
    return partial(node, connection)


def root(connection: Connection, size: int) -> bytes:
    return Frontier.of(nodes(connection), size).root()


def grow(connection: Connection, old_size: int, size: int) -> None:
    """Store the subtrees that the events from `old_size` on have completed."""
    for first in range(old_size >> LOWEST_STORED_LEVEL, size >> LOWEST_STORED_LEVEL):
        level, number = LOWEST_STORED_LEVEL, first
        digest = _from_leaves(connection, level, number)
        _INSERT.run(connection, level=level, number=number, hash=digest)
        while number & 1:
            digest = node_hash(node(connection, level, number - 1), digest)
            level, number = level + 1, number >> 1
            _INSERT.run(connection, level=level, number=number, hash=digest)
