"""What the facade answers about secrets and deliveries. As JSON, these are a contract too."""

from datetime import datetime
from typing import Any, Literal

import msgspec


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


class LetterOutcome(msgspec.Struct):
    id: int
    outcome: Literal["replayed", "dropped", "kept"]
    run: str | None = None
    """The run that a replay started."""
    message: str | None = None
    """Why it was kept."""
