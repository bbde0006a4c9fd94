"""What is sent to Slack."""

import re
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any

import aiohttp
from emoji import EMOJI_DATA
from slack_sdk.web.async_client import AsyncWebClient

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.base import Bridge, Context, Inbox
from threadwork.features.bridges.platforms.caches import remember
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.outgoing import (
    Envelope,
    Outgoing,
    Partial,
    Status,
    Upload,
)
from threadwork.features.bridges.platforms.slack import files, socket_mode
from threadwork.features.bridges.platforms.slack.failures import answer
from threadwork.features.bridges.platforms.slack.manifest import scopes
from threadwork.features.bridges.platforms.slack.receiver import Receiver
from threadwork.features.bridges.platforms.slack.rendering import content, shorten
from threadwork.features.bridges.platforms.slack.streams import OPENED_AS_STREAM, Streams, is_bare
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse

_TOKEN_PREFIXES = {"bot_token": "xoxb-", "app_token": "xapp-"}
_TIMEOUT_SECONDS = 20
_PAGE_SIZE = 200
_MAX_THREAD_PAGES = 5
_MAX_STATUS = 50
_STATUS_LASTS_MS = 120_000
_NO_CONTROLS = str.maketrans("<>", "\u2039\u203a")
_VOTES = {"+": "+1", "-": "-1"}


class Slack(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for name, prefix in _TOKEN_PREFIXES.items():
            if name in context.settings and not re.fullmatch(rf"{prefix}[!-~]+", context.settings[name]):
                raise base.revoked(f"{name} is not of the form {prefix}...")
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS))
        self._web = AsyncWebClient(
            context.settings["bot_token"],
            context.api_url or AsyncWebClient.BASE_URL,
            session=self._session,
            retry_handlers=[],
        )
        self._direct_channels: dict[str, str] = {}
        self._shown_until_ms: dict[tuple[Conversation, str], int] = {}
        self._streams = Streams(self._web)
        self._receiver = Receiver(context, self._web, self._channel)

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        channel = await self._channel(envelope.conversation)
        thread = _thread(envelope)
        if envelope.again and (earlier := await self._find(channel, thread, partial(_has_key, envelope.key))):
            return Ref(earlier)
        request = self._web.chat_postMessage(
            channel=channel,
            thread_ts=thread,
            metadata={"event_type": "threadwork_delivery", "event_payload": {"key": envelope.key}},
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **content(message),
        )
        return Ref((await answer(request))["ts"])

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        channel = await self._channel(envelope.conversation)
        await answer(self._web.chat_update(channel=channel, ts=target.id, **content(message)))

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        channel = await self._channel(conversation)
        if target.handle == OPENED_AS_STREAM:
            await self._streams.stop(channel, target.id)
        await answer(self._web.chat_delete(channel=channel, ts=target.id))

    async def begin_answer(self, heading: Partial, envelope: Envelope) -> Ref:
        """Slack streams only in a thread, and for a person who is named."""
        if (thread := _thread(envelope)) and envelope.asker:
            channel, started = await self._channel(envelope.conversation), None
            if envelope.again:
                if posted := await self._find(channel, thread, partial(_has_key, envelope.key)):
                    return Ref(posted)
                started = await self._find(channel, thread, partial(_is_empty_stream, heading.markdown))
            if started := started or await self._streams.start(
                channel, thread, envelope.asker, heading.markdown
            ):
                return Ref(started, OPENED_AS_STREAM)
        return await self.send(heading.message, envelope)

    async def extend_answer(self, target: Ref, answer: Partial, envelope: Envelope) -> None:
        channel, is_stream = await self._channel(envelope.conversation), target.handle == OPENED_AS_STREAM
        if not (is_stream and await self._streams.append(channel, target.id, answer.markdown)):
            await self.edit(target, answer.message, envelope)

    async def end_answer(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        if target.handle == OPENED_AS_STREAM:
            await self._streams.stop(await self._channel(envelope.conversation), target.id)
        await self.edit(target, message, envelope)

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        return await files.share(
            self._web, file, await self._channel(envelope.conversation), _thread(envelope)
        )

    async def delete_file(self, conversation: Conversation, target: Ref) -> None:
        if target.handle == files.A_FILE:
            await answer(self._web.files_delete(file=target.id))
        else:
            await self.delete(conversation, target)

    def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        return files.download(self._web, file.handle)

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        channel = await self._channel(conversation)
        for name in () if target.handle == files.A_FILE else _names(emoji):
            request = self._web.reactions_add(channel=channel, timestamp=target.id, name=name)
            added = await answer(request, allowing=("already_reacted", "invalid_name"))
            if added.get("error") != "invalid_name":
                return

    async def show_status(self, conversation: Conversation, thread: Ref, status: Status) -> None:
        """The method is deprecated, but `agents.sessions.setStatus` takes no text, and only an agent app."""
        text = shorten(" ".join(status.text.translate(_NO_CONTROLS).split()), _MAX_STATUS)
        place, now = (conversation, thread.id), self.context.now()
        self._shown_until_ms = {key: end for key, end in self._shown_until_ms.items() if end > now}
        if text:
            self._shown_until_ms[place] = now + _STATUS_LASTS_MS + _TIMEOUT_SECONDS * 1000
        elif self._shown_until_ms.pop(place, None) is None:
            return
        request = self._web.assistant_threads_setStatus(
            channel_id=await self._channel(conversation),
            thread_ts=thread.id,
            status=text and "is working...",  # Slack puts the app's name before it.
            loading_messages=[text] if text else None,
        )
        await answer(request)

    async def check(self) -> list[Finding]:
        me = await answer(self._web.auth_test())
        granted = {scope.strip() for scope in me.headers.get("x-oauth-scopes", "").split(",")}
        found = [Finding(True, f"the bot token is that of @{me['user']} in {me['team']}")]
        found += [
            Finding(False, f"the scope {scope} is missing, to {use}: add it, and reinstall the app")
            for scope, use in scopes(self.context.settings).items()
            if scope not in granted
        ]
        if self.context.settings["mode"] == "socket":
            try:
                await socket_mode.address(self._web, self.context.settings["app_token"])
                found.append(Finding(True, "the app-level token may open a socket"))
            except DeliveryError as error:
                found.append(Finding(False, str(error)))
        elif not (self.context.webhook_url or "").startswith("https://"):
            found.append(Finding(False, "Slack needs an https address: add the bridge with --public-url"))
        return found

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        return await self._receiver.webhook(request, inbox)

    async def listen(self, inbox: Inbox) -> None:
        await self._receiver.listen(inbox)

    async def close(self) -> None:
        await self._receiver.close()
        await self._session.close()

    async def _channel(self, conversation: Conversation) -> str:
        if not conversation.direct:
            return conversation.id
        if conversation.id not in self._direct_channels:
            opened = await answer(self._web.conversations_open(users=conversation.id))
            remember(self._direct_channels, conversation.id, opened["channel"]["id"])
        return self._direct_channels[conversation.id]

    async def _find(
        self, channel: str, thread: str | None, is_it: Callable[[dict[str, Any]], bool]
    ) -> str | None:
        """The post of an attempt whose answer was lost. Slack has no idempotency key, but keeps metadata."""
        web, cursor = self._web, None
        read = partial(web.conversations_replies, ts=thread) if thread else web.conversations_history
        # A thread is read from its start, and a channel from its end.
        for _ in range(_MAX_THREAD_PAGES if thread else 1):
            request = read(channel=channel, cursor=cursor, limit=_PAGE_SIZE, include_all_metadata=True)
            page = await answer(request, allowing=("missing_scope", "thread_not_found"))
            messages: list[dict[str, Any]] = page.get("messages") or []
            for message in filter(is_it, messages):
                return str(message["ts"])
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                break
        return None


def _thread(envelope: Envelope) -> str | None:
    return envelope.thread.id if envelope.thread and envelope.thread.handle != files.A_FILE else None


def _has_key(key: str, message: dict[str, Any]) -> bool:
    return bool(message.get("metadata", {}).get("event_payload", {}).get("key") == key)


def _is_empty_stream(heading: str, message: dict[str, Any]) -> bool:
    """A stream takes no metadata at its start."""
    return "bot_id" in message and "metadata" not in message and is_bare(message.get("text", ""), heading)


def _names(emoji: str) -> list[str]:
    """What Slack may call it. It takes no character, and its names are mostly GitHub's aliases."""
    if (known := EMOJI_DATA.get(emoji)) is None:
        return [_VOTES.get(emoji) or emoji.strip(":")]
    names = [name.strip(":").lower() for name in (*known.get("alias", ()), known["en"])]
    return [*dict.fromkeys([*names, names[-1].replace("_", "-")])]


BRIDGE = Slack
