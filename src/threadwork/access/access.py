"""One member's way into a workspace, and what they may see."""

import re
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from threadwork.core.records import Actor, Identity
from threadwork.errors import ForbiddenError, InvalidError, NotFoundError
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.schemas.views import MAX_PAGE
from threadwork.workspace.admin_log import Action, Change
from threadwork.workspace.channels import Channel
from threadwork.workspace.entrances import Entrances
from threadwork.workspace.issuers import THE_OPERATOR, UNKNOWN, Issuer
from threadwork.workspace.members import Member
from threadwork.workspace.tokens import SCOPES
from threadwork.workspace.workspaces import Workspace

T = TypeVar("T")

_MIN_RUN_REFERENCE = 4
_SHORT_RUN_ID = re.compile(r"[0-9a-f]{6,23}")
"""The end of an id, as a card shows it."""
_MAX_RUNS_NAMED = 5


class Grant(NamedTuple):
    scopes: Sequence[str]
    expires_at_ms: int | None


class Access:
    def __init__(
        self,
        storage: Storage,
        workspace: Workspace,
        member: Member,
        *,
        operator: bool,
        issuer: Issuer = UNKNOWN,
        identity: Identity | None = None,
    ) -> None:
        self.storage, self.workspace, self._member = storage, workspace, member
        self._member_at: WeakKeyDictionary[object, Member] | None = None
        self.operator = operator
        """Anyone with access to the data directory. They see everything, and act with the member's rights."""
        self.issuer = THE_OPERATOR if operator else issuer
        """Of the credential that the member came in with."""
        self.identity = identity
        """At the single sign-on provider, if that is where the member came in."""
        self.known_actor: Actor | None = None
        """For a chat command, which keeps how its author came in."""
        self.closed_channels_read: set[str] = set()
        """The ids of those that an answer may have drawn on."""
        self.precondition: Callable[[Access], None] | None = None
        """Raises to refuse the next write, in that write's own commit."""

    @property
    def member(self) -> Member:
        """As the running read or write has found them. Another may be under way, and see another role."""
        if self._member_at is None or (moment := self.storage.db.moment) is None:
            return self._member
        return self._member_at.get(moment, self._member)

    @member.setter
    def member(self, member: Member) -> None:
        self._member = member
        if (moment := self.storage.db.moment) is not None:
            if self._member_at is None:
                self._member_at = WeakKeyDictionary()
            self._member_at[moment] = member

    @property
    def actor(self) -> Actor:
        return self.known_actor or self.issuer.actor(
            self.member.id, operator=self.operator, identity=self.identity
        )

    @property
    def entrances(self) -> Entrances:
        return self.storage.workspaces.entrances

    def issuer_of(self, holder: Member) -> Issuer:
        """Of a new credential. `credentials.issuer_for` also says whether there may be one."""
        if self.actor.operator:
            return THE_OPERATOR
        return Issuer(
            self.member.id, self.issuer.vouched_by if holder.id == self.member.id else self.member.id
        )

    def record(
        self, action: Action, subject: str, channel: str | None = None, /, **details: str | int
    ) -> None:
        """Adds to the admin log, inside the `write` that makes the change. `channel` is an id."""
        self.workspace.admin_log.add(Change(self.now, self.actor, action, subject, channel, details))

    @property
    def now(self) -> int:
        """Inside `write`."""
        return self.storage.commits.now

    async def write(self, work: Callable[[], T], *, seldom_fails: bool = False) -> T:
        """The one way to change anything. It returns once the change is on disk."""
        act = self.conditional(work)

        def job() -> T:
            self._refresh()
            return act()

        commits, workspace = self.storage.commits, self.workspace.id
        return await commits.submit(job, seldom_fails=seldom_fails, group="members", workspace=workspace)

    def conditional(self, work: Callable[[], T]) -> Callable[[], T]:
        """Spends the precondition on this work. Look for a repeat outside it: the first act outdates it."""
        check, self.precondition = self.precondition, None
        if check is None:
            return work

        def act() -> T:
            check(self)
            return work()

        return act

    def read(self, work: Callable[[], T]) -> T:
        with self.storage.runs.reading():
            self._refresh()
            return work()

    async def wait_until(self, holds: Callable[[], object], seconds: float, topic: Hashable = None) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.read(holds):
            await self.storage.commits.changes.wait(topic, None if left == float("inf") else left)

    def require_admin(self, act: str) -> None:
        if not self.member.is_admin:
            raise ForbiddenError(f"only an owner or an admin may {act}")

    def require_among(self, member_ids: Collection[str], who: str, act: str) -> None:
        """For anyone else it is an admin's act, and takes all that such an act takes."""
        if self.member.id in member_ids:
            return
        if not self.member.is_admin:
            raise ForbiddenError(f"only {who} or an admin may {act}")
        self.require_admin(act)

    def delegate(self, scopes: Sequence[str] | None, expires_at_ms: int | None) -> Grant:
        """The terms of a new token: by default the widest allowed. Raises if they exceed the caller's own."""
        return Grant(SCOPES if scopes is None else scopes, expires_at_ms)

    def can_read(self, channel: Channel) -> bool:
        return self._is_reader(channel) or self._noted(
            channel, self.workspace.tasks.lends(channel.id, self.member)
        )

    def channel(self, reference: str) -> Channel:
        """One that the member may not read is one that is not there."""
        channel = self.workspace.channels.find(reference)
        if not self.can_read(channel):
            raise NotFoundError(f"there is no channel {reference!r}")
        return channel

    def can_see(self, channel_id: str) -> bool:
        """The runs of this channel. A task lends a channel's messages, and not its runs."""
        return self._is_reader(self.workspace.channels.get(channel_id))

    def can_manage(self, run: LiveRun) -> bool:
        return self.member.is_admin or self.member.id in (run.row.requester, run.row.owner)

    def run(self, reference: str, *, or_manage: bool = False, or_asked: bool = False) -> LiveRun:
        """By its id, or the last six or more of its characters. The operator may also give its start.

        A caller that also admits those who manage it, or have a task in it, shows them none of its values.
        """
        admitted = (
            run
            for run in map(self.storage.runs.get, self._run_numbers(reference.strip().lower()))
            if self.can_see(run.row.channel)
            or (or_manage and self.can_manage(run))
            or (or_asked and self.workspace.tasks.involves(run.id, self.member))
        )
        runs = [*islice(admitted, _MAX_RUNS_NAMED)]
        if len(runs) > 1:
            raise InvalidError(f"'{reference}' fits several runs: {', '.join(run.id for run in runs)}")
        if not runs:
            raise _no_run(reference)
        return runs[0]

    def _is_reader(self, channel: Channel) -> bool:
        return self._noted(channel, self.operator or self.workspace.channels.can_read(channel, self.member))

    def _noted(self, channel: Channel, allowed: bool) -> bool:
        if allowed and not channel.open:
            self.closed_channels_read.add(channel.id)
        return allowed

    def _run_numbers(self, reference: str) -> list[int]:
        db, select = self.storage.db, "SELECT number FROM runs WHERE workspace = ? AND"
        if numbers := db.column(f"{select} id = ?", (self.workspace.id, reference)):
            return numbers
        if self.operator and len(reference) >= _MIN_RUN_REFERENCE and reference.isalnum():
            patterns = (f"{reference}%", f"%{reference}", _MAX_RUNS_NAMED)
            return db.column(f"{select} (id LIKE ? OR id LIKE ?) LIMIT ?", (self.workspace.id, *patterns))
        if _SHORT_RUN_ID.fullmatch(reference):
            return db.column(f"{select} id LIKE ?", (self.workspace.id, f"%{reference}"))
        return []

    def _refresh(self) -> None:
        """Rights are those of this moment, however long ago the member signed in."""
        self.member = self.workspace.members.get(self.member.id)
        if self.member.removed:
            raise ForbiddenError(f"{self.member.name} was removed from the workspace")


Services = dict[str, Callable[[Access], object]]
"""By the name of each family of operations, what makes it for one member."""


def cursor_number(cursor: str | None) -> int | None:
    if cursor is None:
        return None
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidError("the cursor is not one that a page gave as `next`")
    return int(cursor)


def page_size(limit: int) -> int:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidError(f"the limit is between 1 and {MAX_PAGE}, not {limit}")
    return limit


def _no_run(reference: str) -> NotFoundError:
    return NotFoundError(f"there is no run {reference[:80]!r}")
