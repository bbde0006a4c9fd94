"""The SDK's clients, with the app's token, and their failures as ours.

The SDK's `TokenManager` is not used: it discovers its authority on the event loop and with no timeout, and
cannot be made to drop a token that the Connector refuses.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from urllib.parse import quote

import httpx
from microsoft_teams.api.activities.message import MessageActivityInput
from microsoft_teams.api.auth import ClientCredentials, with_overrides
from microsoft_teams.api.auth.cloud_environment import PUBLIC
from microsoft_teams.api.clients.bot import BotTokenClient
from microsoft_teams.api.clients.conversation import ConversationClient, CreateConversationParams
from microsoft_teams.api.models import Account
from microsoft_teams.common.http import Client, ClientOptions

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.caches import remember
from threadwork.net.failures import DeliveryError

ISSUER = PUBLIC.token_issuer
_TIMEOUT_SECONDS = 30
_RENEW_EARLY_SECONDS = 300
_THROTTLED_SECONDS = 5
"""If Teams does not say."""


class Connector:
    def __init__(self, credentials: ClientCredentials, own_url: str, now: Callable[[], int]) -> None:
        self._credentials, self._now = credentials, now
        self.host = own_url or "https://smba.trafficmanager.net"
        self._keys_url = f"{own_url or 'https://login.botframework.com'}/v1/.well-known/keys"
        self._anonymous = Client(ClientOptions(timeout=_TIMEOUT_SECONDS))
        self._authorised = self._anonymous.clone(ClientOptions(token=self.token), share_http=True)
        cloud = with_overrides(PUBLIC, login_endpoint=own_url or None)
        self._login = BotTokenClient(self._anonymous, cloud=cloud)
        self._conversations = ConversationClient(f"{self.host}/teams", self._authorised)
        self._token, self._renew_at_ms, self._renewing = "", 0, asyncio.Lock()
        self._chats: dict[str, str] = {}

    def prefer(self, service_url: str) -> None:
        """The tenant's own region. Until an activity names it, calls go to the global address."""
        if service_url.startswith(f"{self.host}/"):
            self._conversations = ConversationClient(service_url, self._authorised)

    async def post(self, conversation: str, activity: MessageActivityInput) -> str | None:
        """None if Teams took it without saying which message it became."""
        with self._calling():
            sent = await self._conversations.create_activity(_in_path(conversation), activity)
        return None if sent.id == "DO_NOT_USE_PLACEHOLDER_ID" else sent.id

    async def update(self, conversation: str, message: str, activity: MessageActivityInput) -> None:
        with self._calling(), suppress(KeyError):  # The SDK wants an id in the answer, and we do not.
            await self._conversations.update_activity(_in_path(conversation), _in_path(message), activity)

    async def delete(self, conversation: str, message: str) -> None:
        with self._calling():
            await self._conversations.delete_activity(_in_path(conversation), _in_path(message))

    async def chat_with(self, account: str) -> str:
        """Creating one that exists returns it."""
        if account not in self._chats:
            parameters = CreateConversationParams(
                members=[Account(id=account)], tenant_id=self._credentials.tenant_id
            )
            with _before_sending(), self._calling():
                remember(self._chats, account, (await self._conversations.create(parameters)).id)
        return self._chats[account]

    async def token(self, *, fresh: bool = False) -> str:
        async with self._renewing:
            if fresh or self._now() >= self._renew_at_ms:
                with _before_sending(), self._calling(refusal=base.revoked):
                    granted = await self._login.get(self._credentials)
                self._token = granted.access_token
                self._renew_at_ms = self._now() + (granted.expires_in - _RENEW_EARLY_SECONDS) * 1000
            return self._token

    async def signing_keys(self) -> dict[str, object]:
        """Without those that Microsoft endorses only for the Bot Framework's other channels."""
        with self._calling(refusal=base.unreachable):
            keys = (await self._anonymous.get(self._keys_url)).json().get("keys", ())
        return {"keys": [each for each in keys if "msteams" in (each.get("endorsements") or ["msteams"])]}

    async def close(self) -> None:
        await self._anonymous.http.aclose()

    @contextmanager
    def _calling(self, refusal: Callable[[str], DeliveryError] | None = None) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                self._renew_at_ms, refusal = 0, refusal or base.revoked
            raise _failure(error.response, refusal or base.rejected) from None
        except httpx.HTTPError as error:
            failure = base.unreachable(f"Microsoft did not answer ({type(error).__name__})")
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                failure.reach = "unsent"
            raise failure from None
        except ValueError:  # Pydantic's would quote the answer, which may hold a token.
            raise base.unreachable("Microsoft's answer cannot be read") from None


def _in_path(name: str) -> str:
    """The SDK escapes nothing."""
    return quote(name, safe=":@;=")


@contextmanager
def _before_sending() -> Iterator[None]:
    """Whatever became of this call, the message has not left."""
    try:
        yield
    except DeliveryError as error:
        error.reach = "unsent"
        raise


def _failure(response: httpx.Response, refusal: Callable[[str], DeliveryError]) -> DeliveryError:
    status = response.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        wait = response.headers.get("Retry-After", "")
        return base.throttled(int(wait) if wait.isdecimal() else _THROTTLED_SECONDS)
    if status == HTTPStatus.PRECONDITION_FAILED:
        return DeliveryError("busy", "Teams is busy with the conversation", reach="answered")
    if status == HTTPStatus.REQUEST_TIMEOUT or response.is_server_error:
        return base.unreachable(f"Microsoft answered {status}")
    if status == HTTPStatus.NOT_FOUND and refusal is base.rejected:
        refusal = base.GoneError
    return refusal(f"Microsoft answered {status}: {_reason(response)[:300]}")


def _reason(response: httpx.Response) -> str:
    with suppress(ValueError):
        match response.json():
            case {"error": {"code": str(code), "message": str(words)}}:
                return f"{words} ({code})"
            case {"error_description": str(words)} | {"error": str(words)} | {"message": str(words)}:
                return " ".join(words.split())
    return "it gives no reason"
