"""Files to and from Slack's storage."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.outgoing import Upload
from threadwork.features.bridges.platforms.slack.failures import answer
from threadwork.features.bridges.platforms.transfers import TRANSFER_TIMEOUT, fetch
from threadwork.schemas.bridges import Ref

A_FILE = "file"
"""The `Ref.handle` of a file's id. Slack makes its message later, and does not say which that is."""


async def share(web: AsyncWebClient, file: Upload, channel: str, thread: str | None) -> Ref:
    """Nobody sees it before the last of the three calls."""
    slot = await answer(web.files_getUploadURLExternal(filename=file.name, length=file.size))
    try:
        async with aiohttp.request(
            "POST", slot["upload_url"], data=file.content, proxy=web.proxy, timeout=TRANSFER_TIMEOUT
        ) as sent:
            sent.raise_for_status()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise base.unreachable(f"the upload to Slack failed ({type(error).__name__})") from None
    request = web.files_completeUploadExternal(
        files=[{"id": slot["file_id"], "title": file.name}],
        channel_id=channel,
        thread_ts=thread,
        initial_comment=file.caption or None,
    )
    await answer(request)
    return Ref(slot["file_id"], A_FILE)


async def download(web: AsyncWebClient, file_id: str) -> AsyncGenerator[bytes]:
    """Whoever adds an external file chooses its address, which is not to be given the token."""
    found = (await answer(web.files_info(file=file_id)))["file"]
    address, api = URL(found.get("url_private", "")), URL(web.base_url)
    is_slacks = address.scheme == api.scheme and f".{address.host}".endswith(f".{api.host}")
    if found.get("is_external") or not is_slacks:
        raise base.rejected("Slack does not keep it")
    # Where the token does not hold, Slack answers 200, with its sign-in page.
    is_page = found.get("mimetype") == "text/html" or found.get("filetype") == "html"
    async with aclosing(fetch(address, web.token, proxy=web.proxy, may_be_a_page=is_page)) as chunks:
        async for chunk in chunks:
            yield chunk
