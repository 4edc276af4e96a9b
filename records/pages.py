"""Lists that are given a page at a time."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Select

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.sealing import seal, unseal
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading

T = TypeVar("T")

MAX_PAGE = 1_000
Limit = Annotated[int, Field(strict=True, ge=1, le=MAX_PAGE)]


class Page(BaseModel, Generic[T]):
    """`next_cursor` is None on the last page."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    items: tuple[T, ...]
    next_cursor: str | None


def seal_cursor(vault: Vault, position: int) -> str:
    """A position would tell how much else the log holds, so a caller gets it sealed."""
    return seal(vault.tag("cursors"), position.to_bytes(8), b"").hex()


def open_cursor(vault: Vault, cursor: str | None) -> int:
    if cursor is None:
        return -1
    try:
        opened = unseal(vault.tag("cursors"), bytes.fromhex(cursor), b"")
    except ValueError:
        opened = None
    if opened is None:
        raise InvalidInput("cursor is not one that this store gave out")
    return int.from_bytes(opened)


def rows_after(
    reading: Reading,
    query: Select[*tuple[Any, ...]],
    order: ColumnElement[int],
    cursor: str | None,
    limit: int,
) -> tuple[list[AnyRow], str | None]:
    """A page of the query's rows, and the cursor for the next. `order` is unique, and never negative."""
    query = query.add_columns(order.label("place")).where(order > open_cursor(reading.vault, cursor))
    rows = list(reading.connection.execute(query.order_by("place").limit(limit + 1)))
    return rows[:limit], seal_cursor(reading.vault, rows[limit - 1].place) if len(rows) > limit else None


def everything(fetch: Callable[..., Page[T]]) -> list[T]:
    """The items of all pages. `fetch` takes `cursor` and `limit`."""
    page = fetch(cursor=None, limit=MAX_PAGE)
    items = list(page.items)
    while page.next_cursor is not None:
        page = fetch(cursor=page.next_cursor, limit=MAX_PAGE)
        items += page.items
    return items
