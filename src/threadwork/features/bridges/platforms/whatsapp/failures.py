"""Meta's errors. The code decides: throttling and a bad token can both come as HTTP 400."""

from collections.abc import Awaitable
from typing import TypeVar

import httpx
from pywa import errors

from threadwork.features.bridges.platforms import base
from threadwork.net.failures import DeliveryError

T = TypeVar("T")

_PAUSE_SECONDS = {130429: 1, 131056: 6, 4: 300, 80007: 300, 131048: 900, 429: 60}
"""Meta names no time to wait. These are the limits of the number, the pair, the app, the account, of spam,
and of a proxy, whose status the SDK gives as the code."""


async def answer_to(call: Awaitable[T]) -> T:
    try:
        return await call
    except errors.WhatsAppError as error:
        raise failure(error) from None
    except httpx.HTTPError as error:
        raise base.unreachable(f"the call to WhatsApp failed ({type(error).__name__})") from None
    except (ValueError, KeyError):
        raise base.unreachable("the answer is not the Cloud API's") from None


def failure(error: errors.WhatsAppError) -> DeliveryError:
    text = f"WhatsApp error {error.code}: {error.details or error.message}"
    if isinstance(error, errors.ReEngagementMessage):
        return base.window_closed()
    if isinstance(error, errors.AuthorizationError | errors.AccessDenied):
        return base.revoked(text)
    if error.code in _PAUSE_SECONDS:
        return base.throttled(_PAUSE_SECONDS[error.code])
    passing = isinstance(error, errors.ServiceUnavailable | errors.AccountInMaintenanceMode)
    if passing or error.is_transient or (error.status_code or 0) >= 500:
        return base.unreachable(text)
    return base.rejected(text)
