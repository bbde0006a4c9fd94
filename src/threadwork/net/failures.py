"""How an attempt to deliver fails."""

from typing import Any, Literal

Reach = Literal["answered", "unsent", "unknown"]

GATEWAY_STATUSES = (502, 504, 520, 522, 524)
"""A gateway cannot know what the service behind it did. The last three are Cloudflare's."""


class DeliveryError(Exception):
    """Its message is stored and shown, so it holds no secret."""

    def __init__(
        self,
        reason: str,
        message: str,
        *,
        reach: Reach,
        permanent: bool = False,
        status: int | None = None,
        retry_after_ms: int = 0,
        output: Any = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.reach = reach
        """Whether the request arrived."""
        self.permanent = permanent
        self.status = status
        self.retry_after_ms = retry_after_ms
        self.output = output


def refusal(reason: str, message: str) -> DeliveryError:
    """A request that may not leave."""
    return DeliveryError(reason, message, reach="unsent", permanent=True)
