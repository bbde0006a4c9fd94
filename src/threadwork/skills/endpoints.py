"""The address of a service, as the kinds that speak HTTP write it, and what its refusals mean."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from threadwork.skills.base import PermanentError, SettingError, SkillError
from threadwork.skills.templates import SettingTemplate, UrlTemplate

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_IN_HEADER = re.compile(r"[^\t -~]")
_PASSING_STATUSES = (408, 409, 425, 429)


class HttpResponse(NamedTuple):
    status: int
    body: bytearray
    retry_after: str | None
    content_type: str | None


class HttpAddress(NamedTuple):
    """It may hold secrets, so no message quotes it."""

    url: str
    headers: tuple[tuple[str, str], ...]


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], *, arguments: bool = True) -> None:
        """Without `arguments`, its templates read only secrets. Raises `SettingError`."""
        if not (url.lower().startswith(("http://", "https://", "{{")) and ("{{" in url or is_url(url))):
            raise SettingError("url", "this is not a URL such as https://example.com/path")
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise SettingError("headers", f"{name!r} cannot name a header")
        self._url = UrlTemplate(url, arguments=arguments)
        self._headers = {
            name: SettingTemplate(text, "headers", f"the header {name}", arguments=arguments)
            for name, text in headers.items()
        }

    def fill(self, arguments: dict[str, Any], secret: Callable[[str], str]) -> HttpAddress:
        url = self._url.fill(arguments, secret).strip()
        if not is_url(url):
            raise PermanentError("url does not come out as a URL that starts with http:// or https://")
        headers = {name: each.fill(arguments, secret).strip() for name, each in self._headers.items()}
        for name, value in headers.items():
            if _NOT_IN_HEADER.search(value):
                raise PermanentError(f"the header {name} may hold only printable ASCII")
        return HttpAddress(url, tuple(headers.items()))


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def key_header(name: str, prefix: str, api_key: str | None) -> dict[str, str]:
    """The header for an `api_key` setting, whose mistakes are told under that name."""
    if api_key is None:
        return {}
    SettingTemplate(api_key, "api_key", "api_key", arguments=False)
    return {name: prefix + api_key}


def refusal(status: int, message: str, retry_after: str | None) -> Exception:
    """What to raise for an HTTP status that is no success."""
    from threadwork.net.failures import GATEWAY_STATUSES
    from threadwork.net.retries import retry_after_ms

    if status < 500 and status not in _PASSING_STATUSES:
        return PermanentError(message)
    return SkillError(
        message,
        delivery="unknown" if status in GATEWAY_STATUSES else "answered",
        retry_after_ms=retry_after_ms(retry_after or "", time.time_ns() // 1_000_000),
    )
