"""What was said while Slack could not reach us. It gives an event up after about five minutes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from decimal import Decimal
from functools import partial
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from threadwork.features.bridges.platforms.base import past_throttling
from threadwork.features.bridges.platforms.slack.failures import answer

_PAGE_SIZE = 200


async def missed(web: AsyncWebClient, channel: str, since_ms: int) -> list[dict[str, Any]]:
    """Oldest first, with the replies to these and to a page of the messages before them."""
    since = Decimal(since_ms) / 1000
    history = partial(web.conversations_history, channel=channel)
    said = [each async for page in _pages(partial(history, oldest=f"{since:.6f}")) for each in page]
    earlier = await anext(_pages(partial(history, latest=f"{since:.6f}", inclusive=True)))
    for root in [each for each in (*earlier, *said) if Decimal(each.get("latest_reply", 0)) > since]:
        replies = partial(web.conversations_replies, channel=channel, ts=root["ts"], oldest=f"{since:.6f}")
        said += [each async for page in _pages(replies) for each in page if each["ts"] != root["ts"]]
    return sorted(said, key=lambda each: Decimal(each["ts"]))


async def _pages(read: Callable[..., Awaitable[AsyncSlackResponse]]) -> AsyncIterator[list[dict[str, Any]]]:
    async def page_at(cursor: str | None) -> AsyncSlackResponse:
        return await answer(read(cursor=cursor, limit=_PAGE_SIZE), allowing=("thread_not_found",))

    cursor = None
    while True:
        page = await past_throttling(partial(page_at, cursor))
        yield page.get("messages") or []
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return
