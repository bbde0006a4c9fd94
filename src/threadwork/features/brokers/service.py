"""The state of a workspace's queues."""

from threadwork.access.access import Access
from threadwork.features.brokers.intake import Intake
from threadwork.features.brokers.queues import Queues
from threadwork.schemas.queues import QueueView
from threadwork.schemas.views import instant


class QueueService:
    def __init__(self, access: Access, queues: Queues, intake: Intake) -> None:
        self._access, self._queues, self._intake = access, queues, intake

    async def all(self) -> list[QueueView]:
        """Those that a running server has, and those that a workflow listens to."""
        access = self._access

        def read() -> list[QueueView]:
            access.require_admin("see the queues")
            workspace = access.workspace
            states, listeners = self._queues.states(workspace.id), self._intake.listeners(workspace.id)
            views = []
            for name in sorted(states.keys() | listeners):
                bindings = listeners.get(name, ())
                seen = (each for each in bindings if access.can_read(workspace.channels.get(each.channel)))
                workflows = sorted({each.version.name for each in seen})
                if (found := states.get(name)) is None:
                    views.append(QueueView(name, None, "unserved", None, None, workflows))
                else:
                    since = instant(found.since_ms)
                    views.append(QueueView(name, found.kind, found.state, since, found.cause, workflows))
            return views

        return access.read(read)
