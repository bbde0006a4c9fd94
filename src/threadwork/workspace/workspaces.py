"""The workspaces of a store."""

from pathlib import Path
from uuid import uuid4

from threadwork.core.records import Actor
from threadwork.errors import ConflictError, NotFoundError, did_you_mean
from threadwork.store.database import Database
from threadwork.workspace.admin_log import AdminLog, Change
from threadwork.workspace.channels import Channels
from threadwork.workspace.chat_platforms import ChatPlatforms
from threadwork.workspace.entrances import Entrances
from threadwork.workspace.files.holds import Files
from threadwork.workspace.groups import Groups
from threadwork.workspace.issuers import OPERATOR
from threadwork.workspace.keyring.keyring import Keyring
from threadwork.workspace.keys import fresh_secret
from threadwork.workspace.members import GENERAL, Member, Members
from threadwork.workspace.names import checked_name, is_identifier, name_key
from threadwork.workspace.sign_ins import SignIns
from threadwork.workspace.tasks import Tasks
from threadwork.workspace.timeline.timeline import Listener, OnWake, Timeline
from threadwork.workspace.tokens import Token, Tokens, live_token


class Workspace:
    """One tenant. Nothing that is reached through it belongs to another."""

    def __init__(
        self,
        db: Database,
        workspace_id: str,
        name: str,
        keys: Keyring,
        on_wake: OnWake,
        listeners: list[Listener],
    ) -> None:
        self.id = workspace_id
        self.name = name
        self.keys = keys
        self.members = Members(db, workspace_id, lambda member: self.channels.welcome(member))
        self.groups = Groups(db, workspace_id, self.members)
        self.channels: Channels = Channels(db, workspace_id, self.members)
        self.tasks = Tasks(db, workspace_id)
        self.files = Files(db, workspace_id, self.channels, self.tasks)
        self.timeline = Timeline(
            db, workspace_id, keys, self.members, self.channels, self.files, on_wake, listeners
        )
        self.tokens = Tokens(db, workspace_id, self.members)
        self.sign_ins = SignIns(db, workspace_id)
        self.admin_log = AdminLog(db, workspace_id)

    @property
    def pubkey(self) -> str:
        """The one that signs now. To tell the workspace's events from others, ask `pubkey in keys`."""
        return self.keys.signer.pubkey

    def add_by_operator(
        self, name: str, *, kind: str = "person", role: str = "member", now_ms: int
    ) -> Member:
        """For a member whom no session adds: a workspace's first, or one that the configuration names."""
        added = self.members.add(name, kind=kind, role=role, now_ms=now_ms)
        by = Actor(self.members.first_owner().id, True, OPERATOR)
        self.admin_log.add(
            Change(now_ms, by, "member.added", added.name, None, {"id": added.id, "kind": kind, "role": role})
        )
        return added


class Workspaces:
    def __init__(self, db: Database, keys_folder: Path) -> None:
        self._db = db
        self._keys_folder = keys_folder
        # A workspace's id and name never change. Whether it exists is asked of the store each time.
        self._opened: dict[str, Workspace] = {}
        self.on_stored: list[Listener] = []
        """Called inside the transaction that stores an event."""
        self.on_wake: OnWake = lambda *_: None
        """Set it before a workspace is opened."""
        self.chat = ChatPlatforms()
        self.entrances = Entrances()

    def create(self, name: str, owner_name: str, now_ms: int) -> Workspace:
        """A new workspace, with its keys, its owner and the channel `general`."""
        name = checked_name(name, "workspace")
        owner_name = checked_name(owner_name, "member", "@")
        if taken := self._select("WHERE name_key = ?", name_key(name)):
            raise ConflictError(f"the workspace '{taken[0].name}' already exists")
        workspace_id = str(uuid4())
        secret, pubkey = fresh_secret()
        self._db.cached.change(
            "INSERT INTO workspaces (id, name, name_key, pubkey, created_at_ms) VALUES (?, ?, ?, ?, ?)",
            (workspace_id, name, name_key(name), pubkey, now_ms),
        )
        Keyring(self._db, self._keys_folder, workspace_id).begin(secret, pubkey, now_ms)
        workspace = self.get(workspace_id)
        workspace.channels.add(GENERAL, now_ms=now_ms)
        workspace.add_by_operator(owner_name, role="owner", now_ms=now_ms)
        return workspace

    def get(self, name_or_id: str) -> Workspace:
        key = name_key(name_or_id)
        if found := self._select("WHERE id = ?" if is_identifier(key) else "WHERE name_key = ?", key):
            return found[0]
        suggestion = did_you_mean(key, (workspace.name for workspace in self.all()))
        raise NotFoundError(f"there is no workspace {name_or_id!r}{suggestion}")

    def known(self, workspace_id: str) -> Workspace:
        """The workspace that a stored row names. That it exists needs no query."""
        return self._opened.get(workspace_id) or self.get(workspace_id)

    def first(self) -> Workspace | None:
        """The oldest workspace."""
        return next(iter(self._select("ORDER BY number LIMIT 1")), None)

    def all(self) -> list[Workspace]:
        return self._select("ORDER BY number")

    def authenticate(self, secret: str, now_ms: int) -> tuple[Workspace, Member, Token] | None:
        """Whose secret this is. None if it is unknown, expired or revoked, or its member was removed."""
        found = live_token(self._db, secret, now_ms)
        if found is None:
            return None
        workspace_id, token = found
        workspace = self.known(workspace_id)
        member = workspace.members.get(token.member)
        return None if member.removed else (workspace, member, token)

    def _select(self, clause: str, *parameters: str) -> list[Workspace]:
        rows = self._db.cached.all(f"SELECT id, name FROM workspaces {clause}", parameters)
        for workspace_id, name in rows:
            if workspace_id not in self._opened:
                keys = Keyring(self._db, self._keys_folder, workspace_id)
                if self._db.spans_machines:
                    keys.require(name)
                workspace = Workspace(self._db, workspace_id, name, keys, self.on_wake, self.on_stored)
                self._opened.setdefault(workspace_id, workspace)
        return [self._opened[row[0]] for row in rows]
