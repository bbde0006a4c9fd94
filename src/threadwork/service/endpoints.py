"""The health of the endpoints that a workspace calls."""

from threadwork.access.access import Access
from threadwork.runtime.outbox.endpoints import Endpoint, Endpoints
from threadwork.schemas.delivery import EndpointView
from threadwork.schemas.views import maybe_instant


class EndpointService:
    def __init__(self, access: Access, endpoints: Endpoints) -> None:
        self._access, self._endpoints = access, endpoints

    async def all(self) -> list[EndpointView]:
        access, endpoints = self._access, self._endpoints

        def read() -> list[EndpointView]:
            access.require_admin("see the endpoints")
            return [
                EndpointView(
                    each.name,
                    "closed" if each.breaker.probe_at_ms is None else "open",
                    maybe_instant(each.breaker.probe_at_ms),
                    *each.breaker.tally(access.storage.commits.clock.now()),
                    endpoints.waiting(each),
                    each.last_failure or None,
                    each.breaker.refusing,
                )
                for each in endpoints.all(access.workspace.id)
                if self._may_see(each)
            ]

        return access.read(read)

    def _may_see(self, endpoint: Endpoint) -> bool:
        """The name of one that steps call is made of their text and values."""
        access = self._access
        callers = self._endpoints.callers(endpoint)
        if not callers or any(each and access.can_see(each) for each in callers):
            return True
        # Whichever channel it was, this member reads it.
        sql = (
            "SELECT id FROM channels WHERE workspace = ? AND open = 0 AND id IN"
            " (SELECT channel FROM versions UNION SELECT channel FROM binding_revisions)"
        )
        return "" in callers and all(
            map(access.can_see, access.storage.db.column(sql, (access.workspace.id,)))
        )
