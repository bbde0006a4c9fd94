"""An open data directory in this process: what the command line, the server and `Engine` all stand on."""

import getpass
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, Self

import msgspec

from threadwork.access.access import Access
from threadwork.app.config import Config
from threadwork.app.operator import restores
from threadwork.app.operator.backups import back_up
from threadwork.app.operator.upgrades import require_stopped
from threadwork.app.wiring import Wiring
from threadwork.errors import ConfigError, StoreError
from threadwork.net.transport import Transport
from threadwork.runtime.clock import Clock, SystemClock
from threadwork.runtime.seams import Seams
from threadwork.runtime.secrets import SIGNING_KEY
from threadwork.service.session import Session
from threadwork.service.timeline.feed import Feed
from threadwork.skills.base import PermanentError, Skill
from threadwork.skills.loader import Signatures
from threadwork.skills.secrets import SecretSource, from_environment
from threadwork.store import blob_location
from threadwork.store.backup import Backup
from threadwork.store.locations import Location, open_database
from threadwork.store.schema import migrate
from threadwork.workflows.outdated_versions import report_outdated
from threadwork.workflows.retention import Pruner
from threadwork.workspace.workspaces import Workspace

DATABASE_NAME = "threadwork.db"

Role = Literal["visitor", "own_runs", "all_runs", "service"]
"""What a process does beyond its caller's own acts.

| role | takes up effects | fires runs' timers | fires schedules |
|---|---|---|---|
| `visitor` | | | |
| `own_runs` | of the runs that it starts | yes | |
| `all_runs` | yes | yes | |
| `service` | yes | yes | yes |
"""


class Options(msgspec.Struct, frozen=True, kw_only=True):
    folder: Path
    role: Role = "visitor"
    database: Location | None = None
    """By default, in the folder."""
    skills: tuple[Skill, ...] = ()
    config: Config = Config()
    clock: Clock = SystemClock()
    secrets: SecretSource = from_environment
    """Those that are not stored, for the first workspace."""
    transport: Transport | None = None
    """Takes the place of the network for calls and deliveries."""
    first_owner: str | None = None
    """For a new store. By default, the system user."""
    seams: Seams = Seams()
    publishes_functions: bool = True
    """Those among the skills, in the first workspace. A service also activates them."""
    before_work: "Callable[[Host], Awaitable[None]] | None" = None
    """Awaited before any run goes on, any timer fires, and any queue or bridge is read."""
    alone: bool = False
    """No other process uses the store, so nothing is polled, and only the clock brings time."""


class Host:
    def __init__(self, wiring: Wiring, options: Options) -> None:
        self.wiring, self.storage, self.options = wiring, wiring.storage, options
        self.feed = Feed(wiring.storage)
        self.chat = wiring.workspaces.chat
        self.preconditions = wiring.hooks.preconditions
        self.is_new = False
        """This process made the store's first workspace."""

    @classmethod
    async def open(cls, options: Options) -> Self:
        try:
            options.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot use {options.folder} as the data directory: {error.strerror}") from None
        db = open_database(options.database or options.folder / DATABASE_NAME)
        try:
            require_stopped(db, options.folder, options.clock.now())
            migrate(db)
            # A process that is alone, as a scenario's is, reaches neither the bucket nor the workers.
            config = Config() if options.alone else options.config
            stored = blob_location.remembered(db)
            location = config.blobs if config.blobs.url else stored
            blobs, skills = location.open(options.folder.absolute()), options.skills
            if config.executor is not None and options.role != "visitor":
                skills = (*config.executor.stand_ins(skills, blobs),)
        except BaseException:
            db.close()
            raise
        folder = options.folder.absolute()
        host = cls(
            Wiring(
                folder,
                db,
                blobs,
                options.clock,
                skills,
                options.secrets,
                options.config,
                options.seams,
                options.transport,
            ),
            options,
        )
        try:
            if location != stored:
                await host.wiring.commits.submit(lambda: blob_location.remember(db, location))
            await host._begin()
        except BaseException:
            host.wiring.lifecycle.abort()
            raise
        return host

    async def close(self, drain_seconds: float = 0) -> None:
        await self.wiring.lifecycle.close(drain_seconds)

    def session(self, access: Access) -> Session:
        return Session(access, self.wiring.services, self.preconditions)

    def operator(self, member: str | None = None, workspace: str | None = None) -> Session:
        """The operator, as this member. By default, the first workspace's first owner."""
        with self.wiring.reading():
            found = self._first_workspace() if workspace is None else self.wiring.workspaces.get(workspace)
            acting = found.members.first_owner() if member is None else found.members.find(member)
        return self.session(Access(self.storage, found, acting, operator=True))

    async def back_up(self, folder: Path, *, with_keys: bool = False) -> Backup:
        """To a new or empty folder, which is then a data directory. The engine works on meanwhile."""
        wiring, target = self.wiring, folder / DATABASE_NAME
        return await back_up(
            wiring.folder, wiring.db, wiring.blobs, wiring.removal, target, with_keys=with_keys
        )

    def signing_key(self, access: Access) -> str:
        """Of `call_webhook`. No session reads a secret back, so it is not served."""
        access.require_admin("see the signing key")
        try:
            return access.read(lambda: self.wiring.secrets.look_up(access.workspace.id))(SIGNING_KEY)
        except PermanentError as error:
            raise ConfigError(str(error)) from None

    def on_progress(self, report: Callable[[str, str, str], None]) -> None:
        """Calls it with the run, the step and the text, whenever a skill here calls `ctx.progress`."""
        self.wiring.calls.on_progress = report

    def use_skills(self, skills: Sequence[Skill]) -> None:
        """After a reload, in place of `options.skills`. One that stays is the same object, with new code."""
        wiring, known = self.wiring, self.wiring.hooks.skills
        for name in {each.name for each in self.options.skills} - {each.name for each in skills}:
            del known[name]
        self.options = msgspec.structs.replace(self.options, skills=(*skills,))
        fleet = self.options.config.executor
        for skill in skills if fleet is None else fleet.stand_ins(skills, wiring.blobs):
            known.setdefault(skill.name, skill)
        wiring.skill_fit.forget()
        wiring.function_turns.follow_skills()
        wiring.needed_approvals.follow_skills()

        def restate() -> None:
            wiring.workers.restate_skills()
            wiring.authority.record_skills(wiring.workers.id)
            wiring.task_queue.park_unserved()
            wiring.task_queue.sweep_soon()

        async def follow_functions() -> None:
            await self._publish_functions()
            await self._review_functions({each.name for each in skills})

        wiring.commits.post(restate)
        wiring.functions.in_background(follow_functions)

    def will_move(self, run_id: str | None = None) -> bool:
        """Whether this run, or any, has running work or a timer within a minute."""
        with self.wiring.reading():
            return self.wiring.idleness.will_move(run_id and self.wiring.runs.find(run_id).row.root)

    async def adopt(self, run_id: str) -> None:
        """Takes up the effects of this run and its family, as if this process had started it."""
        wiring = self.wiring

        def job() -> None:
            if wiring.workers.focus is not None:
                wiring.workers.focus.add(wiring.runs.find(run_id).row.root)
            wiring.task_queue.sweep_soon()

        await wiring.commits.submit(job)

    async def _begin(self) -> None:
        wiring, options = self.wiring, self.options
        if wiring.workspaces.first() is None:
            self.is_new = await wiring.commits.submit(self._create_first_workspace)
        if wiring.db.spans_machines and options.role != "visitor":
            wiring.workspaces.all()  # Refuses at once if a key is missing here.
        if options.role == "service":
            wiring.hooks.timers.append(wiring.schedules)
            if (keep_ms := options.config.retention.runs_ms) is not None:
                wiring.hooks.timers.append(Pruner(wiring.storage, wiring.removal, keep_ms))
        changed: set[str] = set()
        if options.role != "visitor":
            await wiring.begin_telemetry(is_service=options.role == "service")
            wiring.workers.focus = set() if options.role == "own_runs" else None
            await wiring.commits.submit(
                lambda: restores.resume(
                    self.storage, wiring.hooks, wiring.announcer, is_service=options.role == "service"
                )
            )
            if options.role != "own_runs":
                wiring.skill_fit.examine_unfinished()
            changed = await self._publish_functions()
        if options.before_work is not None:
            await options.before_work(self)
        if options.role != "visitor":
            await wiring.commits.submit(wiring.lifecycle.begin_work)
            if options.role != "own_runs":
                await self._review_functions(changed)
        if not options.alone:
            await report_outdated(
                wiring.storage, wiring.bindings, wiring.announcer, Signatures(options.skills)
            )
            wiring.lifecycle.begin_polling()
            if options.role == "service":
                for begin in wiring.hooks.begin_reading:
                    begin()

    async def _publish_functions(self) -> set[str]:
        options = self.options
        if not options.publishes_functions or not any(each.workflow_source for each in options.skills):
            return set()
        session, activate = self.operator(), options.role == "service"
        return await self.wiring.functions.publish(
            session.access.workspace.id,
            options.skills,
            lambda source, path: session.workflows.publish(source, path=path, activate=activate),
        )

    async def _review_functions(self, changed: set[str]) -> None:
        with self.wiring.reading():
            workspace = self._first_workspace().id
        await self.wiring.functions.review(workspace, self.options.skills, changed)

    def _create_first_workspace(self) -> bool:
        if self.wiring.workspaces.first() is not None:
            return False
        self.wiring.workspaces.create(
            "default", self.options.first_owner or _system_user(), self.wiring.commits.now
        )
        return True

    def _first_workspace(self) -> Workspace:
        workspace = self.wiring.workspaces.first()
        assert workspace is not None
        return workspace


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return "operator"
