"""Google's client for the Chat API, and what its errors mean. It blocks, so each call has a thread."""

import asyncio
from collections.abc import Callable
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
from google.api_core.exceptions import GoogleAPICallError
from google.apps.chat_v1 import ChatServiceClient
from google.apps.chat_v1.services.chat_service.transports import ChatServiceRestTransport
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials
from google.protobuf.json_format import ParseError

from threadwork.features.bridges.platforms import base
from threadwork.net.failures import DeliveryError
from threadwork.skills.threads import in_thread

T = TypeVar("T")

_SCOPE = "https://www.googleapis.com/auth/chat.bot"
_THREADS = 10
"""As many as the client keeps connections."""
_TIMEOUT_SECONDS = 20
_THROTTLED_SECONDS = 5
"""If Google does not say."""
_CANCELLED = 499
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, _CANCELLED)


class _Key(msgspec.Struct):
    """The file also names the addresses to call, which an admin could point anywhere."""

    client_email: str
    private_key: str
    private_key_id: str


class Api:
    def __init__(self, key: str, own_url: str | None) -> None:
        self.url = own_url or "https://chat.googleapis.com"
        self._key, self._token_url = key, f"{own_url or 'https://oauth2.googleapis.com'}/token"
        self._threads = asyncio.Semaphore(_THREADS)

    async def call(self, method: str, **request: Any) -> Any:
        """A method of the client's, once: the outbox does the trying again."""
        return await self._in_thread(
            lambda: getattr(self._client, method)(request, retry=None, timeout=_TIMEOUT_SECONDS)
        )

    async def token(self, *, fresh: bool = False) -> str:
        def current() -> str:
            if fresh or not self._credentials.valid:
                self._credentials.refresh(partial(Request(), timeout=_TIMEOUT_SECONDS))
            return str(self._credentials.token)

        return await self._in_thread(current)

    def close(self) -> None:
        """A call that is under way ends by itself."""
        if "_client" in vars(self):
            self._client.transport.close()

    @cached_property
    def _credentials(self) -> Any:
        try:
            key = msgspec.structs.asdict(msgspec.json.decode(self._key, type=_Key))
            credentials = Credentials.from_service_account_info(  # type: ignore[no-untyped-call]
                key | {"token_uri": self._token_url}, scopes=[_SCOPE]
            )
            credentials.sign_bytes(b"")  # The SDK loads a key that is not RSA, and fails only here.
        except (ValueError, TypeError, GoogleAuthError):
            raise base.revoked(
                "the secret is not a service account's JSON key: send `threadwork secret set` the whole file"
                " on its standard input"
            ) from None
        return credentials

    @cached_property
    def _client(self) -> Any:
        return ChatServiceClient(
            transport=ChatServiceRestTransport(host=self.url, credentials=self._credentials)
        )

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            async with self._threads:
                return await in_thread(work, "call to Google Chat")
        except GoogleAPICallError as error:
            raise _failure(error) from None
        except RefreshError as error:
            raise _token_failure(error) from None
        except (GoogleAuthError, OSError, ParseError, UnicodeError) as error:
            raise base.unreachable(f"Google did not answer ({type(error).__name__})") from None


def _failure(error: GoogleAPICallError) -> DeliveryError:
    status, headers = error.response.status_code, error.response.headers
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        wait = headers.get("Retry-After", "")
        return base.throttled(int(wait) if wait.isdecimal() else _THROTTLED_SECONDS)
    if status in _PASSING or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return base.unreachable(f"Google answered {status}")
    words = error.message.partition(": ")[2][:300]  # What comes before is the request's address.
    is_disabled = any(each.get("reason") == "SERVICE_DISABLED" for each in error.details)
    # These are true of every message until someone acts. Any other 403 or 404 is about one space or message.
    needs_a_person = status == HTTPStatus.UNAUTHORIZED or is_disabled or "Chat app not found" in words
    refusal = base.GoneError if status == HTTPStatus.NOT_FOUND else base.rejected
    return (base.revoked if needs_a_person else refusal)(f"Google answered {status}: {words}")


def _token_failure(error: RefreshError) -> DeliveryError:
    match error.args:
        case (str(words), {"error": str()}) if not error.retryable:
            return base.revoked(f"Google refuses the service account's key: {words[:300]}")
    return base.unreachable("Google's token service failed")
