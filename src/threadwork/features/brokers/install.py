"""Registers the brokers on the runtime."""

from collections.abc import Mapping

from threadwork.access.access import Services
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.features.brokers.consumer import Consumers
from threadwork.features.brokers.intake import QUEUE, Intake
from threadwork.features.brokers.publisher import PublishSkill, Republisher
from threadwork.features.brokers.queues import Queues
from threadwork.features.brokers.service import QueueService
from threadwork.net.client import HttpClient
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.open_calls import OpenCalls
from threadwork.runtime.outbox.outbox import Outbox
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Bindings
from threadwork.workflows.hooks import WorkflowHooks
from threadwork.workflows.triggers.triggers import Triggers


def install(
    storage: Storage,
    hooks: WorkflowHooks,
    services: Services,
    secrets: SecretStore,
    http: HttpClient,
    outbox: Outbox,
    dead_letters: DeadLetters,
    bindings: Bindings,
    triggers: Triggers,
    authority: Authority,
    announcer: Announcer,
    workers: Workers,
    open_calls: OpenCalls,
    settings: Mapping[str, QueueSettings],
) -> None:
    queues = Queues(storage, workers, settings)
    intake = Intake(storage, bindings, authority, triggers, dead_letters, announcer)
    skill = PublishSkill(storage, secrets, http, queues, open_calls)
    hooks.add_skill(skill)
    hooks.queue_names = queues.names
    outbox.register(Republisher(storage, http, dead_letters.of_steps, skill))
    dead_letters.replays[QUEUE] = intake.replay
    services["queues"] = lambda access: QueueService(access, queues, intake)
    if not http.offline:
        consumers = Consumers(storage, secrets, intake, queues)
        hooks.begin_reading.append(consumers.begin_reading)
        hooks.stop_reading.append(consumers.stop_reading)
        hooks.abort.append(consumers.abort)
