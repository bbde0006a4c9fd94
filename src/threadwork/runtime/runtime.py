"""The wiring: makes one process's parts, and registers them on the extension points, in order."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from threadwork.delivery.endpoints import Endpoints
from threadwork.delivery.letters import Letters
from threadwork.runtime import shared_rates
from threadwork.runtime.agents.agents import Agents
from threadwork.runtime.agents.leases import Leases
from threadwork.runtime.announcer import Announcer
from threadwork.runtime.answers import Answers
from threadwork.runtime.authority import Authority
from threadwork.runtime.backlog import Backlog
from threadwork.runtime.bindings import Bindings
from threadwork.runtime.bridges.bridges import Bridges
from threadwork.runtime.budgets import Budgets
from threadwork.runtime.cached_outputs import CachedOutputs
from threadwork.runtime.call_records import CallRecords
from threadwork.runtime.call_rows import ClaimRows, RecordRows
from threadwork.runtime.callbacks import Callbacks
from threadwork.runtime.calls import Calls
from threadwork.runtime.changes import Changes
from threadwork.runtime.children import Children
from threadwork.runtime.claims import Claims
from threadwork.runtime.clock import Clock
from threadwork.runtime.clock_watch import ClockWatch
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.deadlocks import Deadlocks
from threadwork.runtime.doubts import Doubts
from threadwork.runtime.effects import Effects
from threadwork.runtime.extensions import Extensions
from threadwork.runtime.flow import Flow
from threadwork.runtime.hooks.hooks import Hooks
from threadwork.runtime.idleness import Idleness
from threadwork.runtime.journal import Journal
from threadwork.runtime.kept_outputs import KeptOutputs
from threadwork.runtime.keys import Keys
from threadwork.runtime.leftovers import Leftovers
from threadwork.runtime.lifecycle import Lifecycle
from threadwork.runtime.observer import Observer
from threadwork.runtime.outbound.dead_letters import DeadLetters
from threadwork.runtime.outbound.outbound import Outbound
from threadwork.runtime.outbound.outbox import Outbox
from threadwork.runtime.outbound.step_calls import StepCalls
from threadwork.runtime.outbound.step_letters import StepLetters
from threadwork.runtime.permits import Limit, Permits
from threadwork.runtime.progress import Progress
from threadwork.runtime.queues.queues import Queues
from threadwork.runtime.reruns import Reruns
from threadwork.runtime.revisions import Revisions
from threadwork.runtime.run_timers import RunTimers
from threadwork.runtime.runs import Runs
from threadwork.runtime.seams import Seams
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


class Runtime:
    def __init__(
        self,
        folder: Path,
        db: Database,
        blobs: Blobs,
        clock: Clock,
        skills: Iterable[Skill],
        secrets: SecretSource,
        limits: dict[str, Limit],
        seams: Seams,
    ) -> None:
        self.folder, self.db, self.blobs, self.clock = folder, db, blobs, clock
        self.extensions = Extensions()
        self._make_kernel(secrets, seams)
        for skill in skills:
            self.extensions.add_skill(skill)
        self._register_kernel()
        self._make_upper_parts()
        self._register_life_cycle(limits)

    @property
    def observer(self) -> Observer:
        return self.extensions.observer

    def _make_kernel(self, environment: SecretSource, seams: Seams) -> None:
        """Each part knows only those before it."""
        db, clock, ext, tuning = self.db, self.clock, self.extensions, seams.tuning
        self.changes = changes = Changes()
        self.commits = commits = CommitLoop(db, clock, changes, ext, seams)
        self.clock_watch = ClockWatch(db, clock, commits, ext)
        self.workspaces = workspaces = Workspaces(db, self.folder / "keys")
        self.secrets = secrets = SecretStore(db, commits, self.folder, environment)
        self.workers = workers = Workers(db, commits, clock, ext, self.folder / "workers", seams.worker_id)
        self.timers = timers = Timers(commits, clock, workers, ext)

        self.journal = journal = Journal(db, self.blobs, tuning)
        self.versions = versions = Versions(db, commits)
        self.runs = runs = Runs(db, commits, journal, versions, tuning)
        self.reading = runs.reading
        self.flow = flow = Flow(commits, runs, workers, timers, ext)
        self.run_timers = RunTimers(db, commits, runs, flow, tuning)
        self.announcer = announcer = Announcer(commits, changes, workspaces, flow, ext)
        self.kept_outputs = kept = KeptOutputs(db)
        self.starts = starts = Starts(
            db, commits, runs, flow, workers, workspaces, versions, kept, seams.entropy
        )
        self.reruns = reruns = Reruns(db, runs, versions, flow, journal, starts, kept, ext)
        self.doubts = doubts = Doubts(db, commits, runs, flow)

        self.permits = permits = Permits(db, commits, runs, flow, timers, ext)
        self.keys = keys = Keys(db, runs, flow, journal, workspaces, permits)
        self.deadlocks = Deadlocks(db, commits, clock, runs, flow, timers, permits)
        self.cached_outputs = CachedOutputs(db, flow, workspaces)

        claim_rows, self.record_rows = ClaimRows(db), RecordRows(db)
        self.callbacks = Callbacks(db, commits, changes, runs, flow, secrets)
        budgets = Budgets(db, commits, changes, runs, self.record_rows)
        records = CallRecords(commits, claim_rows, self.record_rows, budgets, self.callbacks)
        progress = Progress(commits, changes, secrets, claim_rows, ext)
        self.calls = calls = Calls(commits, secrets, records, progress, ext)
        self.claims = claims = Claims(commits, runs, flow, workers, calls, records, keys, permits, ext)
        self.children = children = Children(db, runs, flow, versions, starts, claims)
        self.skill_fit = fit = SkillFit(db, versions, runs, ext.skills)
        self.backlog = backlog = Backlog(db, commits, runs, flow, workers, calls, claims, fit, ext, tuning)
        self.effects = effects = Effects(
            commits, flow, workspaces, announcer, versions, backlog, claims, children, reruns, doubts
        )
        self.answers = Answers(commits, runs, flow, effects, secrets, ext)

        self.endpoints = endpoints = Endpoints(db)
        of_steps = StepLetters(db, runs, letters := Letters(db))
        self.dead_letters = dead_letters = DeadLetters(commits, workspaces, announcer, letters, of_steps, ext)
        self.outbox = Outbox(db, commits, workers, timers, endpoints, dead_letters, ext, tuning)
        self.step_calls = StepCalls(
            db, commits, clock, runs, flow, workers, timers, calls, effects, secrets, endpoints, dead_letters,
            ext, tuning,
        )  # fmt: skip

        self.idleness = Idleness(db, commits, clock, workers, backlog, permits)
        leftovers = Leftovers(db, commits, runs, workers, secrets, self.record_rows, ext)
        self.lifecycle = Lifecycle(
            db, commits, changes, self.clock_watch, workers, timers, calls, leftovers, ext, tuning
        )

    def _register_kernel(self) -> None:
        ext = self.extensions
        # They react to one record in this order, and the upper parts after them.
        for part in (
            self.dead_letters.of_steps,
            self.step_calls,
            self.announcer,
            self.doubts,
            self.effects,
            self.deadlocks,
            self.permits,
            self.keys,
            self.cached_outputs,
            self.children,
            self.starts,
            self.reruns,
        ):
            part.register(ext)
        ext.before_batch += [self.clock_watch.mark, self.workers.stay_enlisted]
        ext.end_of_job += [
            partial(self.flow.settle, ends_job=True),
            self.backlog.renew_allowance,
            self.runs.trim,
        ]
        ext.foreign_commit += [
            self.deadlocks.follow_other_processes,
            self.claims.follow_other_processes,
            self.timers.rearm,
            self.backlog.follow_other_processes,
            self.changes.announce_all,
        ]
        ext.worker_evicted += [
            self.claims.release_all,
            lambda *_: self.backlog.park_unserved(),
            lambda *_: self.timers.rearm(),  # What it was delivering is due again.
        ]
        ext.timers += [self.run_timers, self.outbox, self.step_calls, self.deadlocks, self.permits]
        ext.child_status_changed.append(self.children.mirror)
        ext.run_retried.append(self.dead_letters.of_steps.hand_on)
        ext.run_erased += [
            self.cached_outputs.forget,
            self.kept_outputs.drop,
            self.step_calls.erase,
            self.callbacks.erase,
            self.record_rows.erase,
            self.keys.erase,
        ]
        ext.waits_changed.append(self.deadlocks.suspect)
        ext.step_dequeued.append(partial(self.effects.start, from_backlog=True))
        ext.call_ended.append(self.backlog.fill)

    def _make_upper_parts(self) -> None:
        """Those that react to records do so in this order."""
        ext = self.extensions
        self.bindings = Bindings(self.db, self.versions)
        self.outbound = Outbound(self)
        self.outbox.register(self.outbound.subscriptions)
        ext.run_announced.append(self.outbound.subscriptions.offer)
        self.queues = Queues(self)
        ext.add_skill(self.queues.skill)
        ext.add_skill(self.outbound.skill)
        self.triggers = Triggers(self)
        self.hooks = Hooks(self)
        self.bridges = Bridges(self)
        ext.progress.append(self.bridges.statuses.show)
        self.schedules = Schedules(self)
        self.authority = Authority(self)
        self.revisions = Revisions(self)
        self.agents = Agents(self)

    def _register_life_cycle(self, limits: dict[str, Limit]) -> None:
        ext = self.extensions
        ext.begin_work += [
            self.authority.record_skills,
            partial(self.deadlocks.follow_other_processes, delay_ms=0),
            partial(self.permits.configure, limits),
            self.backlog.sweep_soon,
            self.timers.rearm,
        ]
        ext.clock_set_back += [
            lambda _, now_ms: self.workers.rewind(now_ms),
            lambda _, now_ms: self.schedules.rewind(now_ms),
            self.permits.rewind,
            self.outbox.rewind,
            Leases(self.db).rewind,
            lambda *_: shared_rates.refill(self.db),
            lambda *_: self.timers.rearm(),
        ]
        ext.stop_reading.append(self.queues.stop_reading)
        ext.drain += [self.calls.wait, self.outbox.wait]
        ext.abort += [self.outbox.interrupt, self.outbound.abort, self.queues.abort, self.bridges.abort]
        ext.closed += [self.calls.close_skills, self.outbound.wait_closed, self.bridges.wait_closed]
