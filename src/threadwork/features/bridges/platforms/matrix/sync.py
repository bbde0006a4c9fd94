"""Follows the bot's rooms by `/sync`, and reads from their history what it has missed."""

import json
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from threadwork.features.bridges.platforms.base import Context, Inbox, past_throttling, unless_rejected
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.inbound import Button, Inbound, Reaction
from threadwork.features.bridges.platforms.matrix import events, rendering
from threadwork.features.bridges.platforms.matrix.api import FORBIDDEN, NOT_FOUND, POLL_MS, Api
from threadwork.features.bridges.platforms.matrix.rooms import DIRECT, Rooms
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation

CANNOT_READ = (
    "This room is encrypted, so I cannot read it, and I post nothing else here."
    " Invite me to a room with encryption switched off."
)

_PAGE_SIZE = 100
_DAY_MS = 86_400_000
_NOTE_EVERY_MS = 10_000
_WANTED = {"types": ["m.room.message", "m.reaction", "m.room.encrypted"]}
_NOTHING: dict[str, list[str]] = {"types": []}
_FILTER = json.dumps(
    {
        "presence": _NOTHING,
        "account_data": {"types": [DIRECT]},
        "room": {
            # Of all types. Synapse looks only so far back for a match, and then leaves the room out.
            "timeline": {"limit": 20},
            **dict.fromkeys(("state", "ephemeral", "account_data"), _NOTHING),
        },
    }
)


class Sync:
    def __init__(self, context: Context, api: Api, rooms: Rooms) -> None:
        self._context, self._api, self._rooms = context, api, rooms
        self._since: str | None = None
        self._followed: set[str] = set()
        """The rooms of which all has been read, up to `_since`."""
        self._joined: set[str] = set()
        """The rooms that the bot has joined, and that no sync has shown yet. Their history is still owed."""
        self._partners: dict[str, str] = {}
        """The other account of each room that is one to one."""
        self._warned: set[str] = set()

    async def follow(self, inbox: Inbox) -> None:
        await self._api.user()
        timeout_ms, noted_ms = 0, 0
        while True:
            began_ms, position = self._context.now(), {"since": self._since} if self._since else {}
            batch = await self._api.call("GET", "sync", filter=_FILTER, timeout=timeout_ms, **position)
            if not timeout_ms:
                inbox.connected()
            await self._take(batch, inbox)
            if not self._joined and abs(began_ms - noted_ms) >= _NOTE_EVERY_MS:
                await inbox.caught_up(noted_ms := began_ms)
            self._since, timeout_ms = batch["next_batch"], POLL_MS

    async def _take(self, batch: dict[str, Any], inbox: Inbox) -> None:
        rooms = batch.get("rooms", {})
        for listed in batch.get("account_data", {}).get("events", ()):
            with skipping_unreadable("Matrix"):
                directs = listed["content"].items()
                self._partners = {room: user[1:] for user, shared in directs for room in shared}
        for room, invitation in rooms.get("invite", {}).items():
            with skipping_unreadable("Matrix"):
                await self._answer(room, invitation["invite_state"]["events"])
        for room, news in rooms.get("join", {}).items():
            for event in await self._unread(room, news.get("timeline", {}), batch["next_batch"], inbox):
                with skipping_unreadable("Matrix"), unless_rejected():
                    if arrived := await self._read(room, msgspec.convert(event, events.Event), inbox):
                        await inbox.receive(arrived)
        self._followed = (self._followed | {*rooms.get("join", ())}) - {*rooms.get("leave", ())}
        self._joined -= {*self._followed, *rooms.get("leave", ())}

    async def _answer(self, room: str, state: list[dict[str, Any]]) -> None:
        bot = await self._api.user()
        invitation = {each["state_key"]: each for each in state if each["type"] == "m.room.member"}[bot]
        is_local = invitation["sender"].partition(":")[2] == bot.partition(":")[2]
        if not is_local and self._context.settings["invitations"] != "anyone":
            return
        try:
            if invitation["content"].get("is_direct"):
                await self._rooms.note_direct(invitation["sender"], room)
            await past_throttling(partial(self._api.call, "POST", "join", room, body={}))
            self._joined.add(room)
        except DeliveryError as error:
            # An invitation that is withdrawn, or from a server that is down, must hold up no room.
            if is_local and not error.permanent:
                raise

    async def _unread(self, room: str, timeline: dict[str, Any], end: str, inbox: Inbox) -> list[Any]:
        """Oldest first. A sync has only a room's latest events, and the first also has old ones."""
        latest, query = timeline.get("events", []), {"from": end}
        if room in self._followed and self._since is not None:
            if timeline.get("limited"):
                return await self._history(room, query | {"to": self._since}, 0)
            return [event for event in latest if event.get("type") in _WANTED["types"]]
        since_ms = inbox.gap(self._conversation(room, self._partners.get(room, ""), inbox))
        if latest and not any(self._time_of(event) >= since_ms for event in latest):
            return []
        return await self._history(room, query, since_ms)

    async def _history(self, room: str, query: dict[str, Any], since_ms: int) -> list[Any]:
        found: list[Any] = []
        query = query | {"dir": "b", "limit": _PAGE_SIZE, "filter": json.dumps(_WANTED)}
        read = partial(self._api.call, "GET", "rooms", room, "messages", unless=(FORBIDDEN,))
        while page := await past_throttling(partial(read, **query)):
            found += (recent := [each for each in page["chunk"] if self._time_of(each) >= since_ms])
            if page.get("end") in (None, query["from"]) or (page["chunk"] and not recent):
                break
            query["from"] = page["end"]
        return found[::-1]

    def _time_of(self, event: dict[str, Any]) -> int:
        """By our clock, if the homeserver gives its age: the sender's may be wrong."""
        age_ms = event.get("unsigned", {}).get("age")
        return self._context.now() - age_ms if isinstance(age_ms, int) else int(event["origin_server_ts"])

    def _conversation(self, room: str, account: str, inbox: Inbox) -> Conversation:
        """A room that is linked by its id is a group, however it began."""
        is_direct = self._partners.get(room) == account and Conversation(room) not in inbox.gaps()
        return Conversation(account, direct=True) if is_direct else Conversation(room)

    async def _read(self, room: str, event: events.Event, inbox: Inbox) -> Inbound | None:
        if event.sender == await self._api.user():
            return None
        where, relation = self._conversation(room, event.sender[1:], inbox), event.content.relation
        if event.type == "m.room.message":
            return events.said(event, room, where)
        if event.type == "m.room.encrypted":
            await self._warn(room)
        elif relation is not None and relation.rel_type == "m.annotation":
            if data := await self._button(room, relation):
                card = events.Place(room, events.UNTHREADED).ref(relation.event_id)
                return Button(data=data, message=card, **events.source(event, where))
            return Reaction(target=relation.event_id, emoji=relation.key, **events.source(event, where))
        return None

    async def _button(self, room: str, reaction: events.Relation) -> str | None:
        """Only a card of the bot's has any: another's could show one request, and decide a different one."""
        if not (rendering.may_be_a_button(reaction.key) and reaction.event_id.startswith("$")):
            return None
        card = await self._api.call(
            "GET", "rooms", room, "event", reaction.event_id, unless=(NOT_FOUND, FORBIDDEN)
        )
        is_ours = card is not None and card["sender"] == await self._api.user()
        return card["content"].get(rendering.BUTTONS, {}).get(reaction.key) if is_ours else None

    async def _warn(self, room: str) -> None:
        """Once a day, across restarts too."""
        transaction = sha256(f"{room}/{self._context.now() // _DAY_MS}".encode()).hexdigest()
        if transaction not in self._warned:
            with suppress(DeliveryError):
                notice = rendering.content(Outgoing([Span(CANNOT_READ)], silent=True))
                await self._api.post(room, "m.room.message", transaction, notice)
                self._warned.add(transaction)
