"""The Bot Connector's webhook and calls."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from microsoft_teams.api.activities.invoke import AdaptiveCardInvokeActivity
from microsoft_teams.api.activities.message import MessageActivityInput
from microsoft_teams.api.auth import ClientCredentials
from microsoft_teams.api.models.file import FileUploadInfo

from threadwork.errors import UnauthenticatedError
from threadwork.features.bridges.platforms.base import Bridge, Context, Inbox, rejected
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.inbound import Attachment, Consent
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Upload
from threadwork.features.bridges.platforms.teams import activities, files, rendering
from threadwork.features.bridges.platforms.teams.connector import ISSUER, Connector
from threadwork.features.bridges.platforms.teams.signed_requests import Verifier, event_in
from threadwork.features.bridges.platforms.transfers import fetch
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse

_CHANNELS = ("@thread.tacv2", "@thread.skype")
"""How their ids end. A group chat has no threads."""
_IMAGE = r"(/\w[\w.-]*)*/v3/attachments/\w[\w.=+:-]*/views/\w+"
"""A message's sender chooses the address, which must not be that of another call of the Connector."""


class Teams(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings, self._own_url = context.settings, (context.api_url or "").rstrip("/")
        self._app, self._tenant = settings["app_id"].lower(), settings["tenant_id"].lower()
        credentials = ClientCredentials(
            client_id=self._app, client_secret=settings["client_secret"], tenant_id=self._tenant
        )
        self._connector = Connector(credentials, self._own_url, context.now)
        # The SDK's `TokenValidator` fetches keys on the event loop, so anyone's request could stop the server
        # for 30 s. It also takes a token with no expiry, and a key that is endorsed for another channel.
        self._verifier = Verifier(self._connector.signing_keys, ISSUER, self._app, context.now)

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        return await self._post(rendering.activity(message), envelope)

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        place = await self._place(envelope.conversation, target.handle)
        await self._connector.update(place, target.id, rendering.activity(message))

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        await self._connector.delete(await self._place(conversation, target.handle), target.id)

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        if file.destination:
            place = FileUploadInfo.model_validate_json(file.destination)
            if not place.upload_url or not files.is_in_onedrive(place.upload_url, self._own_url):
                raise rejected("the file's destination is not in OneDrive")
            await files.upload(file, place.upload_url)
            sent = await self._post(files.file_card(file, place), envelope)
            await self._retire(envelope.conversation, envelope.reply_to)
            return sent
        if picture := files.picture(file):
            return await self._post(picture, envelope)
        if not envelope.conversation.direct:
            raise rejected("a bot uploads only to a personal chat")
        return await self._post(files.consent_card(file), envelope)

    async def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """A pasted image needs the bot's token. A file's address authorises itself."""
        if re.fullmatch(re.escape(self._connector.host) + _IMAGE, file.handle):
            token = await self._connector.token()
        elif files.is_in_onedrive(file.handle, self._own_url):
            token = None
        else:
            raise rejected("Teams does not give it to a bot")
        async with aclosing(fetch(file.handle, token)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def check(self) -> list[Finding]:
        if not re.fullmatch(r"[0-9a-f-]{36}", self._tenant):
            return [Finding(False, "tenant_id must be the tenant's GUID, or no message is heard")]
        await self._connector.token(fresh=True)
        findings = [Finding(True, f"the client secret is that of the app {self._app}")]
        if self.context.webhook_url is None:
            findings.append(Finding(False, "the webhook needs the server's address: give --public-url"))
        return findings

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        signed_url = (await self._verifier.claims(request)).get("serviceurl")
        body, event = event_in(request), None
        if not isinstance(signed_url, str) or signed_url.rstrip("/") != str(body.get("serviceUrl")).rstrip(
            "/"
        ):
            raise UnauthenticatedError("the token is for another service")
        with skipping_unreadable("Teams"):
            activity = activities.parse(body, self._tenant)
            event = activity and activities.read(activity)
        if not (event and activity):
            return WebResponse()
        self._connector.prefer(signed_url)
        if isinstance(event, Consent) and not event.destination:
            await self._retire(event.conversation, event.message)
            return WebResponse()
        response = await inbox.receive(event)
        if not isinstance(activity, AdaptiveCardInvokeActivity):
            return WebResponse()
        answer = rendering.invoke_response(response, activities.gist(activity))
        return WebResponse(200, answer.model_dump_json(exclude_none=True).encode(), "application/json")

    async def close(self) -> None:
        await self._connector.close()

    async def _post(self, activity: MessageActivityInput, envelope: Envelope) -> Ref:
        thread, root = envelope.thread, ""
        if thread and envelope.conversation.id.endswith(_CHANNELS):
            root = thread.handle or thread.id
            root = root if root.isdecimal() else ""
        sent = await self._connector.post(await self._place(envelope.conversation, root), activity)
        return Ref(sent or f"unnamed-{envelope.key}", root)

    async def _retire(self, where: Conversation, consent_card: Ref | None) -> None:
        """Teams leaves its buttons after an answer."""
        if consent_card is not None:
            with suppress(DeliveryError):
                await self.delete(where, consent_card)

    async def _place(self, where: Conversation, root: str) -> str:
        if where.direct:
            return await self._connector.chat_with(where.id)
        return where.id + activities.IN_THREAD + root if root else where.id


BRIDGE = Teams
