"""A member's session, on a server."""

from copy import copy
from typing import Self

from threadwork.client.admin_log import AdminLog
from threadwork.client.bridges import Bridges
from threadwork.client.channels import Channels
from threadwork.client.delivery import DeadLetters, Endpoints, Secrets, Subscriptions
from threadwork.client.evidence import Audit, Stats
from threadwork.client.hooks import Hooks
from threadwork.client.leases import Leases
from threadwork.client.members import Groups, Members, Tokens
from threadwork.client.queues import Queues
from threadwork.client.runs import Runs
from threadwork.client.tasks import Tasks
from threadwork.client.transport import Transport
from threadwork.client.workflows import Workflows


class Client:
    """The methods, the views and the errors of the engine's `Session`. Use it with `async with`.

    `retries` is how often a request is sent again after a 429 or a lost connection.
    """

    def __init__(self, url: str, token: str, *, retries: int = 3) -> None:
        self._use(Transport(url, token, retries))

    def if_match(self, revision: str) -> Self:
        """For one act, which raises `StaleError` if what the `revision` was read from has changed."""
        conditional = copy(self)
        conditional._use(self._transport.if_match(revision))
        return conditional

    def _use(self, transport: Transport) -> None:
        self._transport = transport
        self.runs = Runs(transport)
        self.tasks = Tasks(transport)
        self.leases = Leases(transport)
        self.workflows = Workflows(transport)
        self.hooks = Hooks(transport)
        self.channels = Channels(transport)
        self.members = Members(transport)
        self.groups = Groups(transport)
        self.tokens = Tokens(transport)
        self.secrets = Secrets(transport)
        self.subscriptions = Subscriptions(transport)
        self.endpoints = Endpoints(transport)
        self.queues = Queues(transport)
        self.bridges = Bridges(transport)
        self.dead_letters = DeadLetters(transport)
        self.admin_log = AdminLog(transport)
        self.audit = Audit(transport)
        self.stats = Stats(transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()
