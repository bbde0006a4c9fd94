"""What a failed call to LINE means for the delivery."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from linebot.v3.messaging import ApiException, ErrorResponse

from threadwork.features.bridges.platforms import base
from threadwork.net.failures import DeliveryError

QUOTA_SPENT = "the monthly quota of messages is spent; raise it in the LINE Official Account Manager"

_THROTTLED_SECONDS = 2
"""LINE sends no `Retry-After`, and counts pushes by the second."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        raise _failure(error) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise base.unreachable(f"LINE did not answer ({type(error).__name__})") from None
    except ValueError:
        raise base.unreachable("the answer is not the Messaging API's") from None


def answer_in(error: ApiException) -> ErrorResponse:
    try:
        return ErrorResponse.parse_raw(error.body)
    except ValueError:  # A gateway's page.
        return ErrorResponse(message=f"status {error.status}")


def _failure(error: ApiException) -> DeliveryError:
    answer = answer_in(error)
    details = (": ".join(filter(None, (each.var_property, each.message))) for each in answer.details or ())
    words = "; ".join([answer.message, *details])
    if error.status == 401:
        return base.revoked("LINE refuses the channel access token")
    if error.status == 403:
        return base.revoked(f"LINE does not allow this for the account: {words}")
    if error.status == 429:
        is_spent = "monthly limit" in words
        return base.quota_spent(QUOTA_SPENT) if is_spent else base.throttled(_THROTTLED_SECONDS)
    return base.unreachable(words) if error.status >= 500 else base.rejected(words)
