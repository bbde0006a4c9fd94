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
