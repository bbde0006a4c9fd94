"""How a workspace's queues stand."""

from threadwork.access.access import Access
from threadwork.schemas.queues import QueueView
from threadwork.schemas.views import instant


class Queues:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def all(self) -> list[QueueView]:
        """Those that a running server has, and those that a workflow listens to."""
        access, queues = self._access, self._access.runtime.queues

        def read() -> list[QueueView]:
            access.require_admin("see the queues")
            workspace = access.workspace
            states, listeners = queues.states.of(workspace.id), queues.intake.listeners(workspace.id)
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
