"""The knowledge graph of the MCP memory server as rows: one for each observation and each relation."""

from collections.abc import Iterator

from attestmem.importing.columns import Row
from attestmem.ledger.errors import InvalidInput


def is_graph(row: Row) -> bool:
    """A line of the server's file, or the whole graph as its `read_graph` tool gives it."""
    return any(
        row.keys() >= keys for keys in ({"name", "observations"}, {"relationType"}, {"entities", "relations"})
    )


def statements(number: int, row: object) -> Iterator[Row]:
    match row:
        case {"name": name, "observations": list(observations), **rest}:
            for text in filter(lambda each: str(each).strip(), observations):
                yield {"text": text, "subject": name, "entity": name, "entity_type": rest.get("entityType")}
        case {"from": str(start), "to": str(end), "relationType": str(kind)}:
            yield {"text": f"{start} {kind.replace('_', ' ')} {end}", "subject": start, "mentions": [end]}
        case {"entities": list(entities), "relations": list(relations)}:
            for each in (*entities, *relations):
                yield from statements(number, each)
        case _:
            raise InvalidInput(f"Row {number} is neither an entity with observations nor a relation.")
