"""The wiring: makes one process's parts, and registers them on the extension points, in order."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from threadwork.access.access import Services
from threadwork.app.config import Config
from threadwork.features.agents.install import install as install_agents
from threadwork.features.audit.install import install as install_audit
from threadwork.features.bridges.install import install as install_bridges
from threadwork.features.brokers.install import install as install_brokers
from threadwork.features.notifications.install import install as install_notifications
from threadwork.features.sso.install import install as install_sso
from threadwork.features.subscriptions.install import install as install_subscriptions
from threadwork.features.webhooks.install import install as install_webhooks
from threadwork.net.client import HttpClient
from threadwork.net.transport import Transport
from threadwork.runtime.agents.needed_approvals import NeededApprovals
from threadwork.runtime.agents.turns import Turns
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import Clock
from threadwork.runtime.clock_watch import ClockWatch
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.answers import Answers
from threadwork.runtime.dispatch.budgets import Budgets
from threadwork.runtime.dispatch.call_records import CallRecords
from threadwork.runtime.dispatch.call_rows import ClaimRows, RecordRows
from threadwork.runtime.dispatch.callbacks import Callbacks
from threadwork.runtime.dispatch.calls import Calls
from threadwork.runtime.dispatch.claims import Claims
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.dispatch.effects import Cancellations, Effects
from threadwork.runtime.dispatch.idleness import Idleness
from threadwork.runtime.dispatch.progress import CallProgress
from threadwork.runtime.dispatch.remote_work import RemoteWork
from threadwork.runtime.dispatch.skill_fit import SkillFit
from threadwork.runtime.dispatch.task_queue import TaskQueue
from threadwork.runtime.files import FileStore
from threadwork.runtime.functions.turns import FunctionTurns
from threadwork.runtime.lifecycle import Lifecycle
from threadwork.runtime.limits import shared_rates
from threadwork.runtime.limits.deadlocks import Deadlocks
from threadwork.runtime.limits.idempotency_keys import IdempotencyKeys
from threadwork.runtime.limits.permits import Limit, Permits
from threadwork.runtime.observer import Observer
from threadwork.runtime.outbox.call_slots import CallSlots
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.outbox.held_calls import HeldCalls
from threadwork.runtime.outbox.letters import Letters
from threadwork.runtime.outbox.open_calls import OpenCalls
from threadwork.runtime.outbox.outbox import Outbox
from threadwork.runtime.outbox.step_calls import StepCalls
from threadwork.runtime.outbox.step_letters import StepLetters
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.cache import RunCache
from threadwork.runtime.runs.cached_outputs import CachedOutputs
from threadwork.runtime.runs.children import Children
from threadwork.runtime.runs.doubts import Doubts
from threadwork.runtime.runs.journal import Journal
from threadwork.runtime.runs.kept_outputs import KeptOutputs
from threadwork.runtime.runs.reruns import Reruns
from threadwork.runtime.runs.run_timers import RunTimers
from threadwork.runtime.runs.starts import Starts
from threadwork.runtime.runs.versions import Versions
from threadwork.runtime.seams import Seams
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.sqlite_commits import SqliteCommitLoop
from threadwork.runtime.storage import Storage
from threadwork.runtime.timers import Timers
from threadwork.runtime.workers import Workers
from threadwork.service import preconditions
from threadwork.service.chat.built_in import BuiltInCommands
from threadwork.service.chat.commands import ChatCommands
from threadwork.service.dead_letters import DeadLetterService
from threadwork.service.endpoints import EndpointService
from threadwork.service.events import EventService
from threadwork.service.files import FileService
from threadwork.service.members.admin_log import AdminLogService
from threadwork.service.members.members import GroupService, MemberService, TokenService
from threadwork.service.members.stranding import Departure
from threadwork.service.runs.runs import ManualStarts, RunService
from threadwork.service.runs.stats import StatsService
from threadwork.service.runs.tasks import TaskService
from threadwork.service.search.indexer import Indexer
from threadwork.service.secrets import SecretService
from threadwork.service.telemetry.logs import log_runs
from threadwork.service.timeline.channels import ChannelService
from threadwork.service.timeline.removals import follow_removals
from threadwork.service.workflows.descriptions import WorkflowViews
from threadwork.service.workflows.workflows import WorkflowService
from threadwork.skills.base import Skill
from threadwork.skills.secrets import SecretSource
from threadwork.store.blobs import Blobs
from threadwork.store.database import Database
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Bindings
from threadwork.workflows.canary_bounds import CanaryBounds
from threadwork.workflows.deploys.deployer import Deployer
from threadwork.workflows.events.keyed_events import KeyedEvents
from threadwork.workflows.file_sweeper import FileSweeper
from threadwork.workflows.functions import LoadedFunctions
from threadwork.workflows.hooks import WorkflowHooks
from threadwork.workflows.publisher import Publisher
from threadwork.workflows.removal import Removal
from threadwork.workflows.revisions import Revisions
from threadwork.workflows.transfers import Transfers
from threadwork.workflows.triggers.backfill import Backfills
from threadwork.workflows.triggers.flow_control import FlowControl
from threadwork.workflows.triggers.launcher import Launcher
from threadwork.workflows.triggers.misses import Misses
from threadwork.workflows.triggers.schedules import Schedules
from threadwork.workflows.triggers.triggers import Triggers
from threadwork.workspace.workspaces import Workspaces

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


def _kernel_of(db: Database) -> tuple[Changes, Callable[..., CommitLoop], Callable[..., RunCache]]:
    if not db.spans_machines:
        return Changes(), SqliteCommitLoop, RunCache
    from threadwork.runtime.cluster.changes import ClusterChanges  # They need an extra.
    from threadwork.runtime.cluster.commits import ClusterCommitLoop
    from threadwork.runtime.cluster.runs import ClusterRunCache

    return ClusterChanges(), ClusterCommitLoop, ClusterRunCache


class Wiring:
    def __init__(
        self,
        folder: Path,
        db: Database,
        blobs: Blobs,
        clock: Clock,
        skills: Iterable[Skill],
        secrets: SecretSource,
        config: Config,
        seams: Seams,
        transport: Transport | None,
    ) -> None:
        self.folder, self.db, self.blobs, self.clock = folder, db, blobs, clock
        self.config, self.hooks = config, WorkflowHooks()
        self._tuning = seams.tuning
        self.http = HttpClient(config.egress.allow, transport)
        self._make_kernel(secrets, config.webhooks.key_lifetime_ms, seams)
        for skill in chain(*config.mcp.values(), skills):
            self.hooks.add_skill(skill)
        self._register_kernel()
        self._make_workflows()
        self._make_chat_commands()
        self.services: Services = {
            "runs": lambda access: RunService(
                access, self.manual_starts, self.dispatcher, self.keys, self.announcer
            ),
            "events": lambda access: EventService(access, self.keyed_events),
            "tasks": lambda access: TaskService(access, self.dispatcher, self.answers),
            "workflows": lambda access: WorkflowService(
                access,
                self._workflow_views,
                self.publisher,
                self.transfers,
                self.removal,
                self.triggers,
                self.task_queue,
                self._deployer,
                self._backfills,
                self._canary_bounds,
            ),
            "channels": lambda access: ChannelService(access, self.triggers),
            "members": lambda access: MemberService(access, self._departures, self.announcer),
            "files": lambda access: FileService(access, self.files),
            "groups": GroupService,
            "tokens": TokenService,
            "secrets": lambda access: SecretService(access, self.secrets),
            "endpoints": lambda access: EndpointService(access, self.endpoints),
            "dead_letters": lambda access: DeadLetterService(
                access, self.dead_letters, self.outbox, self.retries, self.bindings, self.authority
            ),
            "admin_log": AdminLogService,
            "stats": StatsService,
        }
        self._install_features()
        self._register_life_cycle()
        if config.server.public_url is not None:
            self.workspaces.entrances.server_url = config.server.public_url.rstrip("/")

    @property
    def observer(self) -> Observer:
        return self.hooks.observer

    async def begin_telemetry(self, *, is_service: bool) -> None:
        settings = self.config.telemetry
        self.calls.traced = traced = settings.otlp_endpoint is not None
        if settings.log_format == "json" and is_service:
            log_runs(self.storage, self.hooks, traced=traced)
        if settings.otlp_endpoint is not None:
            from threadwork.service.telemetry.tracing import Tracing  # It needs an extra.

            tracing = Tracing(self.storage, settings.otlp_endpoint, self._tuning.trace_poll_seconds)
            await tracing.begin()
            self.hooks.stop_reading.insert(0, tracing.close)

    def register_metrics(self, registry: "CollectorRegistry") -> None:
        """Only a server has them, so no other command pays for their imports."""
        from threadwork.service.telemetry.activity import Activity
        from threadwork.service.telemetry.gauges import Gauges

        names = self.config.telemetry.metric_names
        registry.register(Gauges(self.storage, names=names))
        Activity(self.storage, registry, names=names).register(self.hooks)

    def _make_kernel(self, environment: SecretSource, key_lifetime_ms: int | None, seams: Seams) -> None:
        """Each part knows only those before it."""
        db, clock, hooks, tuning = self.db, self.clock, self.hooks, seams.tuning
        changes, make_commits, make_runs = _kernel_of(db)
        self.changes = changes
        self.commits = commits = make_commits(db, clock, changes, hooks, seams)
        self.clock_watch = ClockWatch(db, clock, commits, hooks)
        self.workspaces = workspaces = Workspaces(db, self.folder / "keys")
        self.secrets = secrets = SecretStore(db, commits, workspaces, environment, key_lifetime_ms)
        self.workers = workers = Workers(db, commits, clock, hooks, self.folder / "workers", seams.worker_id)
        self.timers = timers = Timers(commits, clock, workers, hooks)

        self.journal = journal = Journal(db, self.blobs, tuning)
        self.versions = versions = Versions(db, commits)
        self.runs = runs = make_runs(db, commits, journal, versions, tuning)
        self.reading = runs.reading
        self.storage = storage = Storage(db, commits, workspaces, versions, runs, journal)
        self.files = FileStore(storage, self.blobs, self.config.server.max_file_bytes)
        self.dispatcher = dispatcher = Dispatcher(commits, runs, workers, timers, hooks)
        self.run_timers = RunTimers(db, commits, runs, dispatcher, tuning)
        self.announcer = announcer = Announcer(commits, changes, workspaces, dispatcher, hooks)
        self.kept_outputs = kept = KeptOutputs(db)
        self.starts = starts = Starts(storage, dispatcher, workers, kept, seams.entropy)
        self.retries = retries = Reruns(storage, dispatcher, starts, kept, hooks)
        self.doubts = doubts = Doubts(db, commits, runs, dispatcher)

        self.permits = permits = Permits(db, commits, runs, dispatcher, timers, hooks)
        self.keys = keys = IdempotencyKeys(db, runs, dispatcher, journal, workspaces, permits)
        self.deadlocks = Deadlocks(db, commits, clock, runs, dispatcher, timers, permits)
        self.cached_outputs = CachedOutputs(db, dispatcher, workspaces)

        claim_rows, self.record_rows = ClaimRows(db), RecordRows(db)
        self.callbacks = Callbacks(db, commits, changes, runs, dispatcher, secrets)
        budgets = Budgets(db, commits, changes, runs, self.record_rows)
        records = CallRecords(commits, claim_rows, self.record_rows, budgets, self.callbacks, self.files)
        progress = CallProgress(commits, changes, secrets, claim_rows, hooks)
        self.calls = calls = Calls(commits, secrets, records, progress, hooks)
        self.claims = claims = Claims(storage, dispatcher, workers, calls, records, keys, hooks)
        self.children = children = Children(storage, dispatcher, starts, claims)
        self.skill_fit = fit = SkillFit(db, versions, runs, hooks.skills)
        self.task_queue = task_queue = TaskQueue(storage, dispatcher, workers, calls, claims, fit, hooks)
        self.effects = effects = Effects(
            storage, dispatcher, announcer, task_queue, children, retries, doubts
        )
        self.needed_approvals = NeededApprovals(db, dispatcher, hooks)
        self.function_turns = FunctionTurns(storage, dispatcher, workers, secrets, hooks)
        self.answers = Answers(commits, runs, dispatcher, effects, secrets, hooks)

        self.endpoints = endpoints = Endpoints(db)
        of_steps = StepLetters(db, runs, letters := Letters(db))
        self.dead_letters = dead_letters = DeadLetters(
            commits, workspaces, announcer, letters, of_steps, hooks
        )
        self.outbox = Outbox(db, commits, workers, timers, endpoints, dead_letters, hooks, tuning)
        slots = CallSlots(db, workers, calls, endpoints, tuning)
        self.held_calls = HeldCalls(storage, dispatcher, workers, endpoints, slots, hooks)
        self.open_calls = OpenCalls(db, secrets, dead_letters)
        self.step_calls = StepCalls(commits, timers, endpoints, slots, self.held_calls, self.open_calls)

        self.idleness = Idleness(db, commits, clock, workers, task_queue, permits)
        remote_work = RemoteWork(storage, workers, secrets, self.record_rows, hooks)
        self.lifecycle = Lifecycle(storage, self.clock_watch, workers, timers, calls, remote_work, hooks)

    def _register_kernel(self) -> None:
        hooks = self.hooks
        # They react to one record in this order, and the upper parts after them.
        for part in (
            self.dead_letters.of_steps,
            self.open_calls,
            self.step_calls,
            self.announcer,
            self.doubts,
            self.effects,
            Cancellations(self.workspaces, self.task_queue, self.claims, self.children),
            self.deadlocks,
            self.permits,
            self.keys,
            self.cached_outputs,
            self.children,
            self.starts,
            self.retries,
            self.function_turns,
            Turns(self.storage, self.config.models, hooks.skills),
        ):
            part.register(hooks)
        self.needed_approvals.follow_skills()
        hooks.before_batch += [self.clock_watch.mark, self.workers.stay_registered]
        hooks.end_of_job += [
            self.dispatcher.end_job,
            self.task_queue.renew_allowance,
            self.runs.trim,
        ]
        hooks.foreign_commit += [
            self.deadlocks.follow_other_processes,
            self.claims.follow_other_processes,
            self._rearm_at_one_moment,
            self.task_queue.follow_other_processes,
            self.changes.announce_all,
        ]
        hooks.worker_evicted += [
            self.claims.release_all,
            lambda *_: self.task_queue.park_unserved(),
            lambda *_: self.timers.rearm(),  # What it was delivering is due again.
        ]
        hooks.timers += [self.run_timers, self.outbox, self.held_calls, self.deadlocks, self.permits]
        hooks.child_status_changed.append(self.children.mirror)
        hooks.run_retried.append(self.dead_letters.of_steps.hand_on)
        hooks.run_erased += [
            self.cached_outputs.forget,
            self.kept_outputs.drop,
            self.open_calls.erase,
            self.callbacks.erase,
            self.record_rows.erase,
            self.keys.erase,
        ]
        hooks.family_erased.append(self.outbox.erase)
        hooks.waits_changed.append(self.deadlocks.suspect)
        hooks.step_dequeued.append(partial(self.effects.start, from_queue=True))
        hooks.step_stopped.append(self.permits.release)
        hooks.call_ended.append(self.task_queue.fill)

    def _rearm_at_one_moment(self) -> None:
        """Or a row that one read names may be gone by the next."""
        with self.db.reading():
            self.timers.rearm()

    def _make_workflows(self) -> None:
        storage, hooks, announcer = self.storage, self.hooks, self.announcer
        hooks.model_names, hooks.mcp_names = self.config.models or None, self.config.mcp or None
        self.bindings = bindings = Bindings(storage)
        self.authority = authority = Authority(storage, bindings, announcer, hooks.skills)
        self.keyed_events = KeyedEvents(storage, self.dispatcher, self.timers)
        self.launcher = launcher = Launcher(
            self.starts, self.keyed_events, misses := Misses(storage, announcer)
        )
        flow = FlowControl(storage, bindings, authority, launcher, self.timers, self.workers, self.doubts)
        self.keyed_events.register(hooks)
        flow.register(hooks)
        self.triggers = Triggers(storage, bindings, authority, launcher, flow, misses, hooks)
        self.schedules = schedules = Schedules(storage, bindings, self.triggers, self.timers, self.doubts)
        self.revisions = revisions = Revisions(storage, bindings, authority, schedules, hooks)
        self.publisher = Publisher(self.versions, bindings, authority, revisions, hooks)
        self._deployer = Deployer(storage, self.publisher, bindings, self.secrets)
        self._backfills = Backfills(storage, bindings, authority, schedules, launcher)
        self._canary_bounds = CanaryBounds(storage, bindings, announcer, hooks)
        self.functions = LoadedFunctions(storage, bindings, self.dispatcher, self.function_turns)
        self.transfers = transfers = Transfers(bindings, authority, announcer)
        self.removal = Removal(storage, bindings, self.blobs, self.folder)
        self.file_sweeper = FileSweeper(self.files, self.removal)
        self.file_sweeper.register(hooks)
        follow_removals(storage, self.file_sweeper)
        Indexer(storage).register(hooks)
        self.manual_starts = ManualStarts(bindings, self.triggers, authority, self.starts, self.retries)
        self._workflow_views = WorkflowViews(bindings, authority, schedules)
        self._departures = partial(Departure, authority, transfers, self.dispatcher, announcer, hooks)
        preconditions.register(hooks.preconditions, self.dispatcher, self.secrets, self._departures)

    def _make_chat_commands(self) -> None:
        built_in = BuiltInCommands(self.bindings, self.manual_starts, self.dispatcher, self.answers)
        self.commands = ChatCommands(self.storage, self.timers, self.bindings, self.triggers, built_in)
        self.commands.register(self.hooks)

    def _install_features(self) -> None:
        base = self.storage, self.hooks, self.services
        config = self.config
        sending = self.secrets, self.http, self.outbox, self.dead_letters
        calling = self.secrets, self.http, self.step_calls, self.endpoints
        starting = self.bindings, self.triggers, self.authority, self.announcer
        install_subscriptions(*(base + sending))
        install_brokers(*(base + sending + starting), self.workers, self.open_calls, config.queues)
        install_webhooks(
            *(base + calling), self.bindings, self.triggers, self.files, config.server.max_hook_backlog
        )
        install_audit(*base, self.removal, self.blobs)
        delivering = self.secrets, self.announcer, self.outbox, self.dead_letters
        install_bridges(*(base + delivering), self.workers, self.triggers, self.commands, self.files)
        install_notifications(
            *base, self.secrets, self.http, self.outbox, self.workers, self.timers, config.mail
        )
        install_sso(self.storage, self.hooks, self.secrets, config.egress.allow, config.sso)
        install_agents(
            *base,
            self.starts,
            self.dispatcher,
            self.answers,
            self.bindings,
            self.triggers,
            self.authority,
            config.agents,
            config.path,
        )

    def _register_life_cycle(self) -> None:
        hooks = self.hooks
        limits = {
            name: Limit(each.concurrency, each.tokens, each.period_ms)
            for name, each in self.config.resources.items()
        }
        hooks.begin_work += [
            lambda: self.authority.record_skills(self.workers.id),
            partial(self.deadlocks.follow_other_processes, delay_ms=0),
            partial(self.permits.configure, limits),
            self.task_queue.sweep_soon,
            self.timers.rearm,
        ]
        hooks.clock_set_back += [
            lambda _, now_ms: self.workers.rewind(now_ms),
            lambda _, now_ms: self.schedules.rewind(now_ms),
            self.permits.rewind,
            self.outbox.rewind,
            lambda *_: shared_rates.refill(self.db),
            lambda *_: self.timers.rearm(),
        ]
        hooks.drain += [self.calls.wait, self.outbox.wait]
        hooks.abort += [self.outbox.interrupt, self.http.abort, self.functions.stop]
        hooks.closed += [self.calls.close_skills, self.http.wait_closed]
        hooks.closed += [model.close for model in self.config.models.values()]
