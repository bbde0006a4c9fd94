"""Answers by Slack's streaming API, which only appends.

A stream is stopped, and its message edited from then on, when the answer begins anew, when Slack has ended
it, or when this process does not know what it shows.
"""

from slack_sdk.web.async_client import AsyncWebClient

from threadwork.features.bridges.platforms.base import THROTTLED
from threadwork.features.bridges.platforms.caches import remember
from threadwork.features.bridges.platforms.slack.failures import answer
from threadwork.net.failures import DeliveryError

OPENED_AS_STREAM = "stream"
"""The `Ref.handle` of such a message."""

_STOPPED = ""
_NOT_STREAMING = ("message_not_in_streaming_state", "stopped_by_user")
_INERT = str.maketrans({sign: f"{sign}\u2060" for sign in "<@!:"})
"""Slack reads a stream as Markdown. Without these it has no mention, image or link that could be fetched."""


class Streams:
    def __init__(self, web: AsyncWebClient) -> None:
        self._web, self._team = web, ""
        self._shown: dict[str, str] = {}
        """By the message: its Markdown so far, or `_STOPPED`."""

    async def start(self, channel: str, thread: str, asker: str, heading: str) -> str | None:
        """Returns its `ts`, or None if Slack does not stream there and now."""
        self._team = self._team or (await answer(self._web.auth_test()))["team_id"]
        request = self._web.chat_startStream(
            channel=channel,
            thread_ts=thread,
            recipient_user_id=asker,
            recipient_team_id=self._team,
            markdown_text=heading.translate(_INERT),
        )
        try:
            started: str = (await answer(request))["ts"]
        except DeliveryError as error:
            if error.permanent or error.reason == THROTTLED:  # It starts only 20 a minute.
                return None
            raise
        remember(self._shown, started, heading)
        return started

    async def append(self, channel: str, message: str, markdown: str) -> bool:
        """Whether it now shows all of this. If not, it is stopped."""
        if (shown := self._shown.get(message)) and markdown.startswith(shown):
            if markdown == shown:
                return True
            del self._shown[message]  # Until it is known to have arrived.
            added = markdown.removeprefix(shown).translate(_INERT)
            request = self._web.chat_appendStream(channel=channel, ts=message, markdown_text=added)
            if (await answer(request, allowing=_NOT_STREAMING))["ok"]:
                self._shown[message] = markdown
                return True
        await self.stop(channel, message)
        return False

    async def stop(self, channel: str, message: str) -> None:
        if self._shown.get(message) != _STOPPED:
            await answer(self._web.chat_stopStream(channel=channel, ts=message), allowing=_NOT_STREAMING)
            remember(self._shown, message, _STOPPED)


def is_bare(text: str, heading: str) -> bool:
    """Whether a message's text is this heading and no more, however Slack has stored its markup."""
    return [*filter(str.isalnum, text)] == [*filter(str.isalnum, heading)]
