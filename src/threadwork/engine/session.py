"""All that one member can do, whichever way they came in."""

from copy import copy

from threadwork.engine.access import Access
from threadwork.engine.admin_log import AdminLog
from threadwork.engine.bridges import Bridges
from threadwork.engine.channels import Channels
from threadwork.engine.dead_letters import DeadLetters
from threadwork.engine.evidence import Audit
from threadwork.engine.hooks import Hooks
from threadwork.engine.leases import Leases
from threadwork.engine.members import Groups, Members, Tokens
from threadwork.engine.preconditions import unchanged
from threadwork.engine.queues import Queues
from threadwork.engine.runs import Runs
from threadwork.engine.secrets import Secrets
from threadwork.engine.stats import Stats
from threadwork.engine.subscriptions import Endpoints, Subscriptions
from threadwork.engine.tasks import Tasks
from threadwork.engine.workflows import Workflows
from threadwork.schemas.families import Families


class Session(Families):
    """Every method is async, takes and returns plain data and views, and checks the member's rights."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.runs = Runs(access)
        self.tasks = Tasks(access)
        self.leases = Leases(access)
        self.workflows = Workflows(access)
        self.hooks = Hooks(access)
        self.channels = Channels(access)
        self.members = Members(access)
        self.groups = Groups(access)
        self.tokens = Tokens(access)
        self.secrets = Secrets(access)
        self.subscriptions = Subscriptions(access)
        self.endpoints = Endpoints(access)
        self.queues = Queues(access)
        self.bridges = Bridges(access)
        self.dead_letters = DeadLetters(access)
        self.admin_log = AdminLog(access)
        self.audit = Audit(access)
        self.stats = Stats(access)

    def if_match(self, revision: str) -> "Session":
        """For one act, which raises `StaleError` if what the `revision` was read from has changed."""
        access = copy(self.access)
        access.precondition = unchanged(revision)
        return Session(access)
