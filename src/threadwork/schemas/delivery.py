"""Secrets, subscriptions, endpoints and dead letters."""

from collections.abc import Sequence
from typing import Protocol

from threadwork.engine.delivery_views import (
    EndpointView,
    LetterOutcome,
    LetterView,
    SecretView,
    SubscriptionView,
)
from threadwork.engine.views import Page
from threadwork.schemas.operations import Cursor, Limit, delete, get, post, put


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
