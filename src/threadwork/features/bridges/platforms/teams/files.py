"""A bot can show a small picture anywhere. Any other file goes to a person's OneDrive, if they allow it."""

import re
from base64 import b64encode
from http import HTTPStatus
from io import BytesIO

import aiohttp
import imagesize
from microsoft_teams.api.activities.message import MessageActivityInput
from microsoft_teams.api.models.attachment import Attachment
from microsoft_teams.api.models.file import FileConsentCard, FileInfoCard, FileUploadInfo

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.outgoing import Upload
from threadwork.features.bridges.platforms.transfers import TRANSFER_TIMEOUT
from threadwork.net.failures import DeliveryError

_ONEDRIVE = re.compile(r"https://[a-z0-9-]+\.sharepoint\.com/", re.IGNORECASE | re.ASCII)
_PICTURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}
"""By how they begin. Teams shows a GIF only if it is still."""
_MAX_PICTURE_BYTES = 1_000_000
_MAX_PICTURE_SIDE = 1024
"""Teams takes a larger one, and may then not show it."""


def is_in_onedrive(url: str, own_url: str) -> bool:
    return url.startswith(f"{own_url}/") if own_url else bool(_ONEDRIVE.match(url))


def picture(file: Upload) -> MessageActivityInput | None:
    content = file.content.read() if file.size <= _MAX_PICTURE_BYTES else b""
    kind = next((kind for start, kind in _PICTURES.items() if content.startswith(start)), None)
    if kind is None or not all(0 < side <= _MAX_PICTURE_SIDE for side in imagesize.get(BytesIO(content))):
        return None
    address = f"data:{kind};base64,{b64encode(content).decode()}"
    return _message(file.caption, Attachment(content_type=kind, content_url=address, name=file.name))


def consent_card(file: Upload) -> MessageActivityInput:
    context = {"file": file.id}
    card = FileConsentCard(
        description=file.caption or "From Threadwork",
        size_in_bytes=file.size,
        accept_context=context,
        decline_context=context,
    )
    kind = "application/vnd.microsoft.teams.card.file.consent"
    return _message("", Attachment(content_type=kind, content=card, name=file.name))


def file_card(file: Upload, place: FileUploadInfo) -> MessageActivityInput:
    card = Attachment(
        content_type="application/vnd.microsoft.teams.card.file.info",
        content=FileInfoCard(unique_id=place.unique_id, file_type=place.file_type),
        content_url=place.content_url,
        name=place.name,
    )
    return _message(file.caption, card)


async def upload(file: Upload, url: str) -> None:
    """The address authorises itself, so no error quotes it. The SDK has no call for this."""
    headers = {"Content-Range": f"bytes 0-{file.size - 1}/{file.size}"}
    try:
        async with aiohttp.request(
            "PUT", url, data=file.content, headers=headers, allow_redirects=False, timeout=TRANSFER_TIMEOUT
        ) as response:
            status = response.status
    except (aiohttp.ClientError, TimeoutError) as error:
        raise DeliveryError(
            "unreachable", f"the upload failed ({type(error).__name__})", reach="unsent"
        ) from None
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise DeliveryError("unreachable", f"OneDrive answered {status}", reach="answered")
    if status not in (HTTPStatus.OK, HTTPStatus.CREATED):
        raise base.rejected(f"OneDrive answered {status}")


def _message(text: str, attachment: Attachment) -> MessageActivityInput:
    return MessageActivityInput(text=text or None, attachments=[attachment])
