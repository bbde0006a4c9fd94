"""Registers the subscriptions on the runtime."""

from threadwork.access.access import Services
from threadwork.features.subscriptions.service import SubscriptionService
from threadwork.features.subscriptions.subscriptions import Subscriptions
from threadwork.net.client import HttpClient
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.outbox import Outbox
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.schemas.members import StrandedItem
from threadwork.workflows.hooks import WorkflowHooks


def install(
    storage: Storage,
    hooks: WorkflowHooks,
    services: Services,
    secrets: SecretStore,
    http: HttpClient,
    outbox: Outbox,
    dead_letters: DeadLetters,
) -> Subscriptions:
    subscriptions = Subscriptions(storage, secrets, http, outbox, dead_letters)
    outbox.register(subscriptions)
    hooks.run_announced.append(subscriptions.offer)
    hooks.stranded.append(
        lambda workspace, member: [
            StrandedItem(each.id, "subscription", each.url, [])
            for each in subscriptions.all(workspace.id).values()
            if each.owner == member.id and each.enabled
        ]
    )
    services["subscriptions"] = lambda access: SubscriptionService(access, subscriptions)
    return subscriptions
