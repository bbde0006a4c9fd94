"""Lists that the engine answers a page at a time."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from threadwork.schemas.views import Page

T = TypeVar("T")

_PAGE_SIZE = 200


async def every(
    read: Callable[..., Awaitable["Page[T]"]], limit: int | None = None, *, backwards: bool = False
) -> list[T]:
    """Up to `limit` items. With `backwards`, each page goes before the one that was read before it."""
    pages: list[list[T]] = []
    cursor, total = None, 0
    while True:
        page = await read(limit=min(_PAGE_SIZE, limit - total) if limit else _PAGE_SIZE, cursor=cursor)
        pages.append(page.items)
        cursor, total = page.next, total + len(page.items)
        if cursor is None or total == limit:
            return [item for items in (reversed(pages) if backwards else pages) for item in items]
