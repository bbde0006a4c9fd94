"""What was said while there was no session, read back in the shape of the gateway's events."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from discord.http import Route

from threadwork.features.bridges.platforms.base import past_throttling
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.discord.components import Payload
from threadwork.features.bridges.platforms.discord.events import parent_of
from threadwork.features.bridges.platforms.discord.gateway import Dispatch
from threadwork.features.bridges.platforms.discord.rest import Rest
from threadwork.net.failures import DeliveryError

_EPOCH_MS = 1_420_070_400_000
_PAGE_SIZE = 100
_NORMAL, _SUPER = 0, 1
"""The types of reactions. Each has a list of its own."""


def time_of(snowflake: str) -> int:
    return (int(snowflake) >> 22) + _EPOCH_MS


class History:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    async def missed(self, channel_id: str, since_ms: int, oldest_ms: int) -> list[Dispatch]:
        """The messages of a channel and its public threads, oldest first, and then the reactions.

        A reaction has no time, so all come that are on messages since `oldest_ms`. One that was heard counts
        once.
        """
        if not (channel := await self._get("/channels/{channel_id}", channel_id=channel_id)):
            return []
        guild, first = {"guild_id": channel.get("guild_id")}, (since_ms - _EPOCH_MS) << 22
        said = await self._get("/channels/{channel_id}/messages", {"before": first}, channel_id=channel_id)
        said = [each for each in said or () if time_of(each["id"]) >= oldest_ms]
        for place in [channel_id, *await self._threads(channel, since_ms)]:
            pages = self._pages("/channels/{channel_id}/messages", {"after": first - 1}, channel_id=place)
            said += [each async for each in pages]
        said.sort(key=lambda each: int(each["id"]))
        found = [Dispatch("MESSAGE_CREATE", each | guild, None) for each in said if int(each["id"]) >= first]
        for message in said:
            with skipping_unreadable("Discord"):
                async for reaction in self._reactions(message):
                    found.append(Dispatch("MESSAGE_REACTION_ADD", reaction | guild, None))
        return found

    async def _threads(self, channel: Payload, since_ms: int) -> list[str]:
        if not channel.get("guild_id") or "thread_metadata" in channel:
            return []
        active = await self._get("/guilds/{guild_id}/threads/active", guild_id=channel["guild_id"])
        threads = active["threads"] if active else []
        path, query = "/channels/{channel_id}/threads/archived/public", dict[str, Any]()
        while (page := await self._get(path, query, channel_id=channel["id"])) and page["threads"]:
            threads += page["threads"]
            query = {"before": threads[-1]["thread_metadata"]["archive_timestamp"]}
            if not page["has_more"] or datetime.fromisoformat(query["before"]).timestamp() * 1000 < since_ms:
                break
        return [
            each["id"]
            for each in threads
            if parent_of(each) == channel["id"] and time_of(each.get("last_message_id") or "0") >= since_ms
        ]

    async def _reactions(self, message: Payload) -> AsyncIterator[Payload]:
        path, channel = "/channels/{channel_id}/messages/{id}/reactions/{emoji}", message["channel_id"]
        for reaction in message.get("reactions", ()):
            emoji, counts = reaction["emoji"], reaction["count_details"]
            name = f"{emoji['name']}:{emoji['id']}" if emoji["id"] else emoji["name"]
            others = {_NORMAL: counts["normal"] - reaction["me"], _SUPER: counts["burst"]}
            for query in [{"after": 0, "type": kind} for kind, count in others.items() if count]:
                async for user in self._pages(path, query, channel_id=channel, id=message["id"], emoji=name):
                    yield {
                        "user_id": user["id"],
                        "member": {"user": user},
                        "message_id": message["id"],
                        "channel_id": channel,
                        "emoji": emoji,
                    }

    async def _pages(self, path: str, query: dict[str, int], **parts: str) -> AsyncIterator[Payload]:
        while page := await self._get(path, query, **parts):
            for each in page:
                yield each
            if len(page) < _PAGE_SIZE:
                return
            query = query | {"after": max(int(each["id"]) for each in page)}

    async def _get(self, path: str, page: dict[str, Any] | None = None, **parts: str) -> Any:
        """None for what is gone, or what the bot may not read."""
        query = None if page is None else page | {"limit": _PAGE_SIZE}
        try:
            return await past_throttling(lambda: self._rest.call(Route("GET", path, **parts), query=query))
        except DeliveryError as error:
            if error.permanent:
                return None
            raise
