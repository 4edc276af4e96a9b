"""A LangGraph `BaseStore` on attestmem. It needs the `langgraph` extra."""

import asyncio
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self

from attestmem.access.lineage import Record
from attestmem.adapters import items
from attestmem.adapters.items import SOURCE, Namespace, Stored
from attestmem.api.records.facts import MAX_RELATED
from attestmem.api.records.reads import MAX_LIMIT
from attestmem.inputs.arguments import MAX_QUERY, MAX_TEXT, Draft, parse_draft
from attestmem.inputs.filters import compile_filter
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.memory import Memory
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.results import Found, Unavailable
from attestmem.records.facts import FactAddress

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        get_text_at_path,
    )
except ImportError as error:
    raise ImportError('The LangGraph store needs LangGraph: install "attestmem[langgraph]"') from error

# The line with which LangChain opens each message of a transcript.
_BANNER = re.compile(r"^={5,} .* Message ={5,}$", re.MULTILINE)


class AttestmemStore(BaseStore):
    """Each item is a record about the subject that its namespace names, under the grants of `memory`.

    `subject_at` is the place of that label: 0 for `(user, "memories")`, 1 for `("memories", user)`.
    Records go into `scope`, or into the scope that the label at `scope_at` names. `fields` are the paths
    of a value that a query is matched against, where `put` names none; by default, all of it. A query is a
    question to `recall`, or with `related` a text to find the nearest items to.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        subject_at: int | None = None,
        scope: str = "default",
        scope_at: int | None = None,
        fields: Sequence[str] | None = None,
        profile: Profile | None = None,
        related: bool = False,
    ) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInput("memory must come from Memory.open, Memory.connect or acting_as")
        self._assumed, subject_at = subject_at is None, 0 if subject_at is None else subject_at
        places = [subject_at] if scope_at is None else [subject_at, scope_at]
        if any(type(place) is not int or place < 0 for place in places) or subject_at == scope_at:
            raise InvalidInput("subject_at and scope_at must be different places in a namespace, from 0")
        if isinstance(fields, str):
            raise InvalidInput("fields must be a list of paths")
        self._memory, self._fields, self._profile = memory, fields, profile
        self._subject_at, self._scope, self._scope_at = subject_at, scope, scope_at
        self._fewest_labels = max(places) + 1
        self._related = related

    @classmethod
    def for_langmem(cls, memory: Memory, *, subject_at: int = 1, **options: Any) -> Self:
        """A store for LangMem's manager and tools, whose usual namespace is `("memories", user)`.

        The manager searches with the last messages to find what to update, so a query gives related items.
        """
        return cls(memory, subject_at=subject_at, **{"related": True, **options})

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads see the store as it was before. Deletes follow in one erasure, then puts in one commit."""
        results: list[Result] = []
        deletes: dict[FactAddress, None] = {}
        puts: dict[FactAddress, Draft] = {}
        for op in ops:
            if not isinstance(op, PutOp):
                results.append(self._read(op))
                continue
            results.append(None)
            address = self._address(op.namespace, op.key)
            if op.value is not None:
                if address is None:
                    raise InvalidInput(
                        f"a namespace needs at least {self._fewest_labels} labels in this store: "
                        "subject_at is the place of the one that names whom an item is about"
                    )
                puts[address] = self._row(op, address)
            elif address:
                deletes[address] = None
                puts.pop(address, None)
        if deletes:
            self._memory.delete_facts(list(deletes), source=SOURCE)
        if puts:
            self._memory.set_facts(list(puts.values()))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp() | ListNamespacesOp() if op.limit < 0 or op.offset < 0:
                raise InvalidInput("limit and offset must not be negative")
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._namespaces(op)
        raise InvalidInput(f"{type(op).__name__} is not an operation of a store")

    def _subject(self, namespace: Namespace) -> str | None:
        return namespace[self._subject_at] if len(namespace) > self._subject_at else None

    def _address(self, labels: Namespace, key: str) -> FactAddress | None:
        """None for a namespace that is too short to hold an item."""
        namespace = items.normalised(labels)
        if len(namespace) < self._fewest_labels:
            return None
        scope = self._scope if self._scope_at is None else namespace[self._scope_at]
        return FactAddress(
            namespace[self._subject_at], items.fact_key(namespace, self._subject_at, key), scope
        )

    def _row(self, op: PutOp, address: FactAddress) -> Draft:
        if op.ttl is not None:
            raise InvalidInput("ttl is not supported: a retention policy says how long a scope is kept")
        row = {
            "subject": address.subject,
            "key": address.key,
            "scope": address.scope,
            "source": SOURCE,
            "metadata": items.packed(op.namespace, op.key, op.value, indexed=op.index is not False),
            "text": items.NOT_INDEXED,
        }
        # Checked before the value is walked, and before any delete of the batch.
        value: Any = parse_draft(row).metadata["value"]
        if op.index is not False:
            paths = self._fields if op.index is None else op.index
            lines = items.lines(value) if paths is None else _at_paths(value, paths)
            if text := items.joined(lines):
                row["text"] = text
        if self._assumed and _may_name_no_person(op.namespace):
            self._assumed = False
            warnings.warn(
                "AttestmemStore takes the first label of a namespace for the person whom an item is about. "
                "If the person is another label, as in LangMem's ('memories', user), erasing them would miss "
                "the item. Pass subject_at to say which label it is, or use AttestmemStore.for_langmem.",
                stacklevel=4,
            )
        return parse_draft(row)

    def _get(self, op: GetOp) -> Item | None:
        address = self._address(op.namespace, op.key)
        records = (
            self._memory.fact(subject=address.subject, key=address.key, source=SOURCE) if address else []
        )
        stored = next(filter(None, map(items.unpacked, records)), None)
        return Item(**_fields_of(stored)) if stored else None

    def _listed(self, subject: str | None) -> Iterator[Stored]:
        return filter(None, map(items.unpacked, self._memory.records(subject)))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, fits = items.normalised(op.namespace_prefix), compile_filter(op.filter or {})
        subject, end = self._subject(prefix), op.offset + op.limit

        def wanted(stored: Stored) -> bool:
            return stored.namespace[: len(prefix)] == prefix and fits(stored.value)

        if not op.limit:
            return []
        query = _BANNER.sub("", op.query or "").strip()
        if not query:
            page = islice(filter(wanted, self._listed(subject)), op.offset, end)
            return [SearchItem(**_fields_of(stored)) for stored in page]
        # All of a subject's records are ranked, so those of other namespaces may fill a short list.
        most = MAX_RELATED if self._related else MAX_LIMIT
        for limit in sorted({min(size, most) for size in (end, 10 * end, most)}):
            ranked = self._ranked(query, subject, limit)
            found = [
                SearchItem(**_fields_of(stored), score=score)
                for record, score in ranked
                if (stored := items.unpacked(record)) and stored.indexed and wanted(stored)
            ]
            if len(found) >= end or len(ranked) < limit:
                break
        return found[op.offset : end]

    def _ranked(self, query: str, subject: str | None, limit: int) -> list[tuple[Record, float]]:
        if self._related:
            near = self._memory.related(_ends(query, MAX_TEXT), subject=subject, source=SOURCE, limit=limit)
            return [(each.record, each.similarity) for each in near]
        result = self._memory.recall(
            _ends(query, MAX_QUERY), subject=subject, limit=limit, profile=self._profile
        )
        if isinstance(result, Unavailable):
            raise ServiceUnavailable(result.next_step)
        return (
            [(each.record, each.confidence) for each in result.evidence] if isinstance(result, Found) else []
        )

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = [each._replace(path=items.normalised(each.path)) for each in op.match_conditions or ()]
        if any(each.match_type not in ("prefix", "suffix") for each in conditions):
            raise InvalidInput("match_type must be prefix or suffix")
        named = (self._subject(each.path) for each in conditions if each.match_type == "prefix")
        subject = next((label for label in named if label not in (None, "*")), None)
        found = {
            stored.namespace[: op.max_depth]
            for stored in self._listed(subject)
            if all(_meets(stored.namespace, each) for each in conditions)
        }
        return sorted(found)[op.offset : op.offset + op.limit]


def _may_name_no_person(namespace: Namespace) -> bool:
    """Whether the first label is neither shaped like an id nor the only singular, as in (user, "notes")."""
    first, *rest = namespace
    if not rest or re.search(r"[\d@]", first):
        return False
    return first.endswith("s") or not rest[0].endswith("s")


def _ends(text: str, most: int) -> str:
    """A long message says what it is about at its start or its end."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}\n{text[-(most // 2) :]}"


def _at_paths(value: dict[str, Any], paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        yield from items.lines(value) if path == "$" else get_text_at_path(value, path)


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    if len(namespace) < len(path):
        return False
    start = 0 if condition.match_type == "prefix" else len(namespace) - len(path)
    return all(wanted in ("*", label) for wanted, label in zip(path, namespace[start:], strict=False))


def _fields_of(stored: Stored) -> dict[str, Any]:
    return {name: value for name, value in stored._asdict().items() if name != "indexed"}
