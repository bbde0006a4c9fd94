"""Secrets, subscriptions, endpoints and dead letters."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Protocol

import msgspec

from threadwork.schemas.operations import Cursor, Limit, delete, get, post, put
from threadwork.schemas.views import Page


class SecretView(msgspec.Struct):
    name: str
    set_by: str
    set_at: datetime
    revision: str = ""
    """For `If-Match`."""


class SubscriptionView(msgspec.Struct):
    id: str
    url: str
    types: list[str]
    workflow: str | None
    owner: str
    enabled: bool
    created_at: datetime
    secret: str | None = None
    """Its signing key, only when it is made."""


class EndpointView(msgspec.Struct):
    name: str
    breaker: Literal["closed", "open"]
    probe_at: datetime | None
    calls: int
    """In the last minute, as are `failures`."""
    failures: int
    waiting: int
    last_failure: str | None
    refusing: bool = False
    """Its latest call was refused for good, as by a 401. That is a failure, and opens no breaker."""


class AttemptView(msgspec.Struct):
    at: datetime
    reason: str
    status: int | None
    answer: str


class LetterView(msgspec.Struct):
    id: int
    kind: str
    endpoint: str
    target: str
    """The step, the subscription, the bridge or the queue."""
    run: str | None
    reason: str
    created_at: datetime
    attempts: list[AttemptView]
    payload: Any = None
    """Left out of a list."""
    revision: str = ""
    """For `If-Match`."""
    workflow: str | None = None
    address: str | None = None
    """A subscription's URL."""
    obstacle: Literal["skipped", "cached", "undo", "disabled", "removed"] | None = None
    """Why a replay would keep it. The last two are said of its subscription."""
    retry_from: tuple[str, str] | None = None
    """The run to retry and the step to retry it from, for `skipped` and `cached`."""


class LetterOutcome(msgspec.Struct):
    id: int
    outcome: Literal["replayed", "dropped", "kept"]
    run: str | None = None
    """The run that a replay started."""
    message: str | None = None
    """Why it was kept."""


class SecretsApi(Protocol):
    @get("/secrets", "list_secrets", scope="admin")
    async def all(self) -> list[SecretView]:
        """List the names of the stored secrets."""

    @put("/secrets/{name}", "set_secret", "SecretValue", scope="admin")
    async def set(self, name: str, value: str) -> SecretView:
        """Store a secret, which no route returns."""

    @delete("/secrets/{name}", "remove_secret", scope="admin")
    async def remove(self, name: str) -> None:
        """Remove a secret."""


class SubscriptionsApi(Protocol):
    @get("/subscriptions", "list_subscriptions", scope="admin")
    async def all(self) -> list[SubscriptionView]:
        """List subscriptions."""

    @post("/subscriptions", "add_subscription", "NewSubscription", scope="admin", secret=True)
    async def add(
        self, url: str, *, types: Sequence[str] = (), workflow: str | None = None
    ) -> SubscriptionView:
        """Send the events of runs to a URL."""

    @post("/subscriptions/{subscription}/enable", "enable_subscription", status=200, scope="admin")
    async def enable(self, subscription: str) -> SubscriptionView:
        """Enable a subscription again."""

    @delete("/subscriptions/{subscription}", "remove_subscription", status=200, scope="admin")
    async def remove(self, subscription: str) -> SubscriptionView:
        """Remove a subscription."""


class EndpointsApi(Protocol):
    @get("/endpoints", "list_endpoints", scope="admin")
    async def all(self) -> list[EndpointView]:
        """List the endpoints that are called, with their health."""


class DeadLettersApi(Protocol):
    @get("/dead-letters", "list_dead_letters", scope="admin")
    async def find(
        self,
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        limit: Limit = 50,
        cursor: Cursor = None,
    ) -> Page[LetterView]:
        """List dead letters, oldest first."""

    @get("/dead-letters/{letter}", "get_dead_letter", scope="admin")
    async def get(self, letter: int) -> LetterView:
        """A dead letter, with its payload."""

    @post("/dead-letters/replay", "replay_dead_letters", "ChosenLetters", status=200, scope="admin")
    async def replay(
        self,
        ids: Sequence[int] = (),
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        all: bool = False,
        cursor: str | None = None,
    ) -> Page[LetterOutcome]:
        """Replay dead letters."""

    @post("/dead-letters/drop", "drop_dead_letters", "ChosenLetters", status=200, scope="admin")
    async def drop(
        self,
        ids: Sequence[int] = (),
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        all: bool = False,
        cursor: str | None = None,
    ) -> Page[LetterOutcome]:
        """Drop dead letters."""
