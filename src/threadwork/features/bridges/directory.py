"""The bridges of the store, and what each is linked to."""

from functools import partial
from typing import Any, NamedTuple

import msgspec

from threadwork.errors import NotFoundError, did_you_mean
from threadwork.features.bridges.platforms import find_platform
from threadwork.features.bridges.platforms.platform import Platform, Setting
from threadwork.runtime.changes import LOCAL
from threadwork.runtime.storage import Storage
from threadwork.schemas.bridges import WEBHOOKS, Conversation
from threadwork.workspace.issuers import OPERATOR

TOPIC = "bridges"
"""Announced when a bridge is saved, removed or taken by a server."""
FIRST_BRIDGE = f"{LOCAL}bridges"
"""To wait for while there is none, so that other servers' every commit costs no read."""


class BridgeRecord(msgspec.Struct, frozen=True):
    id: str
    workspace: str
    name: str
    platform_name: str
    settings: dict[str, str]
    public_url: str | None
    api_url: str | None
    holder: str | None = None
    trouble: str | None = None

    @property
    def platform(self) -> Platform:
        return find_platform(self.platform_name)

    @property
    def path(self) -> str:
        return f"{WEBHOOKS}/{self.id}"

    @property
    def webhook_url(self) -> str | None:
        return self.public_url and self.public_url + self.path

    @property
    def secrets(self) -> dict[str, Setting]:
        """Those that it needs, by their names in the workspace."""
        needed = (each for each in self.platform.settings if each.secret and each.applies(self.settings))
        return {f"{self.name}_{each.name}": each for each in needed}


class Link(NamedTuple):
    bridge: str
    conversation: Conversation
    channel: str
    guests: str | None
    issued_by: str = ""
    """Who let guests speak as that member."""


class Directory:
    def __init__(self, storage: Storage) -> None:
        self._db, self._commits, self._now = storage.db, storage.commits, storage.commits.clock.now

    def save(self, bridge: BridgeRecord) -> None:
        settings = msgspec.json.encode(bridge.settings).decode()
        self._db.execute(
            "INSERT INTO bridges (id, workspace, name, platform, settings, public_url, api_url)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET settings = excluded.settings,"
            " public_url = excluded.public_url, api_url = excluded.api_url",
            (
                *(bridge.id, bridge.workspace, bridge.name, bridge.platform_name),
                *(settings, bridge.public_url, bridge.api_url),
            ),
        )
        self._announce()

    def remove(self, bridge_id: str) -> None:
        self._db.execute("DELETE FROM bridges WHERE id = ?", (bridge_id,))
        self._announce()

    def get(self, bridge_id: str) -> BridgeRecord:
        if found := self._where("id = ?", bridge_id):
            return found[0]
        raise NotFoundError("there is no such bridge")

    def find(self, workspace: str, name: str) -> BridgeRecord:
        known = {each.name: each for each in self.all(workspace)}
        if found := known.get(name.strip().lower()):
            return found
        raise NotFoundError(f"there is no bridge {name[:80]!r}{did_you_mean(name[:80], known)}")

    def all(self, workspace: str | None = None) -> list[BridgeRecord]:
        return self._where("TRUE") if workspace is None else self._where("workspace = ?", workspace)

    def has_any(self, workspace: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM bridges WHERE workspace = ? LIMIT 1", (workspace,)))

    def hold(self, bridge_id: str, worker: str) -> None:
        """Unless another has it, or this worker was taken for dead."""
        sql = (
            "UPDATE bridges SET holder = ? WHERE id = ? AND holder IS NULL AND ? IN (SELECT id FROM workers)"
        )
        if self._db.execute(sql, (worker, bridge_id, worker)):
            self._announce()

    def set_trouble(self, bridge_id: str, trouble: str | None) -> None:
        self._db.execute("UPDATE bridges SET trouble = ? WHERE id = ?", (trouble, bridge_id))

    def link(self, link: Link) -> None:
        self._db.execute(
            "INSERT INTO bridge_links (bridge, conversation, channel, guests, issued_by, since_ms)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (bridge, conversation) DO UPDATE"
            " SET channel = excluded.channel, guests = excluded.guests, issued_by = excluded.issued_by,"
            " since_ms = excluded.since_ms",
            (link.bridge, link.conversation.key, link.channel, link.guests, link.issued_by, self._now()),
        )

    def end_guests_of(self, member_id: str, *, unless_the_operators: bool) -> list[tuple[str, str]]:
        """Guests stop speaking as a member. This and the next return each link's bridge and that member."""
        spared = f" AND issued_by <> '{OPERATOR}'" if unless_the_operators else ""
        return self._end_guests(f"guests = ?{spared}", member_id)

    def end_guests_by(self, issuer_id: str) -> list[tuple[str, str]]:
        """Unless they have spoken."""
        spoken = "SELECT 1 FROM events WHERE channel = bridge_links.channel AND author = guests"
        return self._end_guests(f"issued_by = ? AND guests IS NOT NULL AND NOT EXISTS ({spoken})", issuer_id)

    def _end_guests(self, condition: str, value: str) -> list[tuple[str, str]]:
        ended = self._db.all(f"SELECT bridge, guests FROM bridge_links WHERE {condition}", (value,))
        self._db.execute(f"UPDATE bridge_links SET guests = NULL WHERE {condition}", (value,))
        return ended

    def move(self, bridge_id: str, old: Conversation, new: Conversation) -> None:
        if self.link_at(bridge_id, new) is None:
            sql = "UPDATE bridge_links SET conversation = ? WHERE bridge = ? AND conversation = ?"
            self._db.execute(sql, (new.key, bridge_id, old.key))

    def skip_history(self) -> None:
        self._db.execute("UPDATE bridge_links SET since_ms = ?", (self._now(),))

    def linked_since(self, bridge_id: str) -> dict[Conversation, int | None]:
        rows = self._db.all("SELECT conversation, since_ms FROM bridge_links WHERE bridge = ?", (bridge_id,))
        return {Conversation.parse(key): since_ms for key, since_ms in rows}

    def unlink(self, bridge_id: str, conversation: Conversation) -> bool:
        sql = "DELETE FROM bridge_links WHERE bridge = ? AND conversation = ?"
        return bool(self._db.execute(sql, (bridge_id, conversation.key)))

    def link_at(self, bridge_id: str, conversation: Conversation) -> Link | None:
        return next(iter(self._links("bridge = ? AND conversation = ?", bridge_id, conversation.key)), None)

    def links_of(self, bridge_id: str) -> list[Link]:
        return self._links("bridge = ?", bridge_id)

    def links_to(self, channel_id: str) -> list[Link]:
        return self._links("channel = ?", channel_id)

    def _announce(self) -> None:
        for topic in (TOPIC, FIRST_BRIDGE):
            self._commits.after_commit(partial(self._commits.changes.announce, topic))

    def _links(self, condition: str, *parameters: str) -> list[Link]:
        rows = self._db.all(
            f"SELECT bridge, conversation, channel, guests, issued_by FROM bridge_links WHERE {condition}",
            parameters,
        )
        return [Link(row[0], Conversation.parse(row[1]), *row[2:]) for row in rows]

    def _where(self, condition: str, *parameters: Any) -> list[BridgeRecord]:
        rows = self._db.all(
            "SELECT id, workspace, name, platform, settings, public_url, api_url, holder, trouble"
            f" FROM bridges WHERE {condition} ORDER BY name",
            parameters,
        )
        return [
            BridgeRecord(row[0], row[1], row[2], row[3], msgspec.json.decode(row[4]), *row[5:])
            for row in rows
        ]
