"""Subscriptions to the events of runs, and the health of the endpoints that a workspace calls."""

from collections.abc import Sequence

from threadwork.access.access import Access
from threadwork.errors import InvalidError
from threadwork.features.subscriptions.subscriptions import Subscription
from threadwork.net.failures import DeliveryError
from threadwork.net.urls import fill_url, named
from threadwork.runtime.outbox.callers import Callers
from threadwork.schemas import events
from threadwork.schemas.delivery import EndpointView, SubscriptionView
from threadwork.schemas.json_values import to_json
from threadwork.schemas.views import instant, maybe_instant
from threadwork.workflows.rights import visible
from threadwork.workspace.timeline import cloud_events

MAX_SUBSCRIPTIONS = 100
"""Each is looked at whenever a run starts or ends."""
MAX_URL_CHARACTERS = 2000
_ACT = "manage subscriptions"


class Subscriptions:
    def __init__(self, access: Access) -> None:
        self._access, self._stored = access, access.runtime.outbound.subscriptions

    async def add(
        self, url: str, *, types: Sequence[str] = (), workflow: str | None = None
    ) -> SubscriptionView:
        """By default to every event of every run. Only this answer holds the signing key."""
        access = self._access

        def work() -> SubscriptionView:
            access.require_admin(_ACT)
            kinds = cloud_events.kinds_of(types or ["run"])
            if others := kinds - events.RUN_KINDS:
                name = cloud_events.TYPES[min(others)]
                raise InvalidError(f"a subscription takes only the events of runs, and {name} is none")
            if len(self._stored.all(access.workspace.id)) >= MAX_SUBSCRIPTIONS:
                raise InvalidError(f"a workspace has {MAX_SUBSCRIPTIONS} subscriptions at most")
            only = None if workflow is None else visible(access, workflow).name
            added = self._stored.add(
                access.workspace.id, access.member.id, _checked(url), sorted(kinds), only
            )
            access.record("subscription.added", added[0].id)
            return self._view(*added)

        return await access.write(work)

    async def all(self) -> list[SubscriptionView]:
        def read() -> list[SubscriptionView]:
            self._access.require_admin(_ACT)
            return [*map(self._view, self._stored.all(self._access.workspace.id).values())]

        return self._access.read(read)

    async def enable(self, subscription: str) -> SubscriptionView:
        """After it was disabled. Events of the time between are not sent."""

        def work() -> SubscriptionView:
            self._stored.enable(self._find(subscription))
            return self._view(self._find(subscription))

        return await self._access.write(work)

    async def remove(self, subscription: str) -> SubscriptionView:
        """What has not been sent is dropped."""

        def work() -> SubscriptionView:
            self._stored.remove(found := self._find(subscription))
            self._access.record("subscription.removed", found.id)
            return self._view(found)

        return await self._access.write(work)

    def _find(self, subscription: str) -> Subscription:
        self._access.require_admin(_ACT)
        return self._stored.get(self._access.workspace.id, subscription)

    def _view(self, subscription: Subscription, secret: str | None = None) -> SubscriptionView:
        return SubscriptionView(
            subscription.id,
            subscription.url,
            [cloud_events.TYPES[kind] for kind in subscription.kinds],
            subscription.workflow,
            self._access.workspace.members.get(subscription.owner).name,
            subscription.enabled,
            instant(subscription.created_at_ms),
            secret,
        )


class Endpoints:
    def __init__(self, access: Access) -> None:
        self._access = access

    async def all(self) -> list[EndpointView]:
        access, endpoints = self._access, self._access.runtime.outbound.endpoints

        def read() -> list[EndpointView]:
            access.require_admin("see the endpoints")
            return [
                EndpointView(
                    each.name,
                    "closed" if each.breaker.probe_at_ms is None else "open",
                    maybe_instant(each.breaker.probe_at_ms),
                    *each.breaker.tally(access.runtime.clock.now()),
                    endpoints.waiting(each),
                    each.last_failure or None,
                    each.breaker.refusing,
                )
                for each in endpoints.all(access.workspace.id)
                if self._may_see(each.number)
            ]

        return access.read(read)

    def _may_see(self, endpoint: int) -> bool:
        """The name of one that steps call is made of their text and values."""
        access = self._access
        callers = Callers(access.runtime.db).of(endpoint)
        if not callers or any(each and access.can_see(each) for each in callers):
            return True
        # Whichever channel it was, this member reads it.
        sql = (
            "SELECT id FROM channels WHERE workspace = ? AND open = 0 AND id IN"
            " (SELECT channel FROM versions UNION SELECT channel FROM binding_revisions)"
        )
        return "" in callers and all(
            map(access.can_see, access.runtime.db.column(sql, (access.workspace.id,)))
        )


def _checked(url: str) -> str:
    if len(url) > MAX_URL_CHARACTERS:
        raise InvalidError(f"a subscription's URL has {MAX_URL_CHARACTERS:,} characters at most")
    try:
        return fill_url([["author", to_json(url, "url")]], None, named)
    except DeliveryError as error:
        raise InvalidError(str(error)) from None
