"""What Slack's errors mean for a delivery. Most come with the status 200."""

from collections.abc import Awaitable
from http import HTTPStatus
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from threadwork.features.bridges.platforms import base
from threadwork.net.failures import DeliveryError

_REFUSED_TOKEN = frozenset(
    (
        "account_inactive",
        "invalid_auth",
        "not_allowed_token_type",
        "not_authed",
        "token_expired",
        "token_revoked",
    )
)
_PASSING = frozenset(
    ("fatal_error", "internal_error", "request_timeout", "service_unavailable", "team_added_to_org")
)
_THROTTLED = frozenset(("ratelimited", "rate_limited"))
_GONE = frozenset(("message_not_found", "file_not_found", "file_deleted"))
_VITAL_SCOPES = frozenset(("chat:write", "chat:write:bot", "connections:write"))
_ADVICE = {
    "channel_not_found": "link the channel by its id, and send /invite @Threadwork in it",
    "not_in_channel": "send /invite @Threadwork in the channel",
}
_DEFAULT_PAUSE_SECONDS = 30


async def answer(
    request: Awaitable[AsyncSlackResponse], *, allowing: tuple[str, ...] = (), token: str = "bot token"
) -> AsyncSlackResponse:
    """Raises `DeliveryError`, but for the errors that are allowed. The SDK's own texts are not passed on."""
    try:
        return await request
    except SlackApiError as error:
        response = error.response
        if not isinstance(response, AsyncSlackResponse):
            raise base.unreachable("the answer is not the Web API's") from None
        body = response.data if isinstance(response.data, dict) else {}
        if body.get("error") in allowing:
            return response
        raise _failure(response, body, token) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise base.unreachable(f"no answer from Slack ({type(error).__name__})") from None


def _failure(response: AsyncSlackResponse, body: dict[str, Any], token: str) -> DeliveryError:
    code = body.get("error")
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS or code in _THROTTLED:
        seconds = response.headers.get("Retry-After", "")
        return base.throttled(int(seconds) if seconds.isdecimal() else _DEFAULT_PAUSE_SECONDS)
    if code in _REFUSED_TOKEN:
        return base.revoked(f"Slack refuses the {token} ({code})")
    if code in _GONE:
        return base.GoneError()
    if code == "missing_scope":
        # Without the others, the messages behind this one can still leave.
        fail = base.revoked if body.get("needed") in _VITAL_SCOPES else base.rejected
        return fail(f"the {token} lacks the scope {body.get('needed')}")
    if code is None or code in _PASSING or response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return base.unreachable(f"Slack answered {code or response.status_code}")
    return base.rejected(f"Slack answered {code}" + (f": {_ADVICE[code]}" if code in _ADVICE else ""))
