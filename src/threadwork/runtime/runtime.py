"""One process's engine room: its parts, and how it starts and stops."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadwork.errors import StoreError
from threadwork.runtime import shared_rates
from threadwork.runtime.agents.agents import Agents
from threadwork.runtime.agents.leases import Leases
from threadwork.runtime.announcer import Announcer
from threadwork.runtime.authority import Authority
from threadwork.runtime.backlog import Backlog
from threadwork.runtime.bindings import Bindings
from threadwork.runtime.bridges.bridges import Bridges
from threadwork.runtime.cached_outputs import CachedOutputs
from threadwork.runtime.calls import Calls
from threadwork.runtime.changes import Changes
from threadwork.runtime.children import Children
from threadwork.runtime.claims import Claims
from threadwork.runtime.clock import Clock
from threadwork.runtime.clock_watch import ClockWatch
from threadwork.runtime.commits import CommitLoop, log
from threadwork.runtime.doubts import Doubts
from threadwork.runtime.effects import MAX_PER_JOB, Effects
from threadwork.runtime.flow import Flow
from threadwork.runtime.hooks.hooks import Hooks
from threadwork.runtime.journal import Journal
from threadwork.runtime.keys import Keys
from threadwork.runtime.observer import Observer
from threadwork.runtime.outbound.outbound import Outbound
from threadwork.runtime.permits import Limit, Permits
from threadwork.runtime.queues.queues import Queues
from threadwork.runtime.reruns import Reruns
from threadwork.runtime.revisions import Revisions
from threadwork.runtime.runs import Runs
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.skill_fit import SkillFit
from threadwork.runtime.starts import Starts
from threadwork.runtime.timers import Timers
from threadwork.runtime.triggers.schedules import Schedules
from threadwork.runtime.triggers.triggers import Triggers
from threadwork.runtime.versions import Versions
from threadwork.runtime.workers import Workers
from threadwork.skills.base import Skill
from threadwork.skills.secrets import SecretSource
from threadwork.store.blobs import Blobs
from threadwork.store.database import Database
from threadwork.workspace.workspaces import Workspaces

_POLL_SECONDS, _CLUSTER_POLL_SECONDS = 0.1, 0.05
"""How soon another process's commit is noticed. Waking up to look is most of what an idle process does."""
_PATROL_SECONDS = 0.5
_STOP_SECONDS = 1.0


class Runtime:
    def __init__(
        self,
        folder: Path,
        db: Database,
        blobs: Blobs,
        clock: Clock,
        skills: Iterable[Skill],
        secrets: SecretSource,
    ) -> None:
        self.folder, self.db, self.clock = folder, db, clock
        self.changes = Changes()
        self.observer = Observer()
        self.commits = CommitLoop(db, clock, self.changes, self._finish_job)
        self.clock_watch = ClockWatch(db, clock, self.commits, self._follow_clock_back)
        self.workspaces = Workspaces(db, folder / "keys")
        self.blobs = blobs
        self.journal = Journal(db, self.blobs)
        self.versions = Versions(db, self.commits)
        self.bindings = Bindings(db, self.versions)
        self.runs = Runs(db, self.commits, self.journal, self.versions)
        self.flow = Flow(self)
        self.workers = Workers(self, folder / "workers")
        self.timers = Timers(self)
        self.secrets = SecretStore(self, secrets)
        self.outbound = Outbound(self)
        self.queues = Queues(self)
        self.calls = Calls(self, [*skills, self.queues.skill, self.outbound.skill])
        self.claims = Claims(self)
        self.skill_fit = SkillFit(db, self.versions, self.runs, self.calls.skills)
        self.backlog = Backlog(self)
        # These react to records, and to one record in this order.
        self.announcer = Announcer(self)
        self.doubts = Doubts(self)
        self.effects = Effects(self)
        self.permits = Permits(self)
        self.keys = Keys(self)
        self.cached_outputs = CachedOutputs(self)
        self.children = Children(self)
        self.starts = Starts(self)
        self.reruns = Reruns(self)
        self.triggers = Triggers(self)
        self.hooks = Hooks(self)
        self.bridges = Bridges(self)
        self.schedules = Schedules(self)
        self.authority = Authority(self)
        self.revisions = Revisions(self)
        self.agents = Agents(self)
        self.timers.sources.append(self.permits)
        self.commits.on_foreign_commit.append(self._follow_other_processes)
        self._poller: asyncio.Task[None] | None = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One moment of the store, with the caches made to agree with it. Never `await` inside."""
        in_job = self.db.in_transaction
        with self.db.reading():
            self.commits.look_for_foreign_commits()
            yield
        if not in_job:
            self.runs.trim()

    def begin_work(self, limits: dict[str, Limit]) -> None:
        """A job: this process becomes a worker. Calls that died are settled before any timer can fire."""
        self.workers.enlist()
        self.clock_watch.recover()
        self.workers.reap()
        self.authority.record_skills()
        self.permits.configure(limits)
        self.backlog.sweep_soon()
        self.timers.rearm()

    def begin_polling(self) -> None:
        self._poller = asyncio.create_task(self._poll())

    async def close(self, drain_seconds: float) -> None:
        """Calls under way get this long to end. The rest are stopped, and left for the next worker."""
        try:
            await self.queues.stop_reading()
            if self.workers.accepting:
                self.calls.leftovers.sweep()
                self.workers.accepting = False
                self.timers.stop()
                await self.commits.submit(lambda: None)  # Calls that are claimed have now started.
                await asyncio.gather(self.calls.wait(drain_seconds), self.outbound.outbox.wait(drain_seconds))
                for _ in range(2):
                    self.calls.interrupt()
                    await self.calls.wait(_STOP_SECONDS)
                await self.calls.leftovers.finish()
                await self.commits.submit(self.workers.retire)
        except StoreError as error:
            log.warning("%s; the next process will take over this one's work", error)
        finally:
            self.abort()
            await self.calls.close_skills()
            await self.outbound.wait_closed()
            await self.bridges.wait_closed()

    def abort(self) -> None:
        """Stops as a crash would: nothing more is written."""
        if self.commits.closed:
            return
        if self._poller is not None:
            self._poller.cancel()
        self.commits.close()
        self.timers.stop()
        self.calls.interrupt()
        self.calls.interrupt()
        self.outbound.abort()
        self.queues.abort()
        self.bridges.abort()
        self.workers.unlock()
        self.changes.fail(StoreError("the engine is closed"))
        self.db.close()

    def _finish_job(self) -> None:
        self.flow.settle()
        while self.agents.follow_up():
            self.flow.settle()
        self.effects.allowance = MAX_PER_JOB
        self.runs.trim()

    def _follow_other_processes(self) -> None:
        self.claims.follow_other_processes()
        self.timers.rearm()
        if self.backlog.has_work():
            self.backlog.sweep_soon()
        self.changes.announce_all()

    def _follow_clock_back(self, reached_ms: int, now_ms: int) -> None:
        """Only what does no harm by coming early, for it may be the new time that is wrong."""
        self.workers.rewind(now_ms)
        self.schedules.rewind(now_ms)
        self.permits.rewind(reached_ms, now_ms)
        self.outbound.outbox.rewind(reached_ms, now_ms)
        Leases(self.db).rewind(reached_ms, now_ms)
        shared_rates.refill(self.db)
        self.timers.rearm()

    async def _poll(self) -> None:
        pause = _CLUSTER_POLL_SECONDS if self.db.spans_machines else _POLL_SECONDS
        while True:
            # A store in trouble is reported by the jobs that it fails.
            with suppress(StoreError):
                for _ in range(round(_PATROL_SECONDS / pause)):
                    await asyncio.sleep(pause)
                    self.commits.look_for_foreign_commits()
                if self.workers.accepting and self.clock_watch.was_set_back():
                    await self.commits.submit(self.clock_watch.recover)
                if self.workers.renewal_is_due:
                    await self.commits.submit(self.workers.renew)
                if self.workers.accepting and self.workers.gone():
                    await self.commits.submit(self.workers.reap)
                self.calls.leftovers.sweep()
