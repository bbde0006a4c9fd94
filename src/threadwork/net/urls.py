"""A URL from its template, in which a substituted value can never be more than a value."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias
from urllib.parse import SplitResult, quote, unquote, urlsplit

from threadwork.net.failures import refusal

Pieces: TypeAlias = Sequence[Sequence[str]]
"""`[origin, text]`. The text of a `secret` is its name."""

_PAST_THE_HOST = re.compile(r"[^/?#]*//[^/?#]*[/?#]")
_HOST = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?|[0-9a-f:.]*:[0-9a-f:.]*")
_URL_CHARACTERS = "%/?:@!$&'()*+,;=[]"
_PORTS = {"http": 80, "https": 443}
_MAX_NAME_CHARACTERS = 300


def fill_url(pieces: Pieces, base: Pieces | None, secret: Callable[[str], str]) -> str:
    """Raises `DeliveryError`. Its message leaves out the URL, which may be a secret."""
    url = _parse(_joined(pieces, secret))
    if base is not None:
        limit = _parse(_joined(base, secret))
        if url[:2] != limit[:2] or not f"{url.path}/".startswith(f"{limit.path.rstrip('/')}/"):
            raise refusal("outside_base", "the URL is not under 'base'")
    return url.geturl()


def endpoint_name(pieces: Pieces) -> str:
    """The URL without its query, with `*` for each value in its path and a name for each secret."""
    name = ""
    for origin, text in pieces:
        if origin == "secret":
            name += named(text)
        else:
            in_path = _PAST_THE_HOST.match(name) or (name.startswith("{{") and "/" in name)
            name += "*" if origin != "author" and in_path else text
    return re.split("[?#]", name.strip())[0][:_MAX_NAME_CHARACTERS]


def named(secret: str) -> str:
    return f"{{{{ secrets.{secret} }}}}"


def is_past_the_host(url: str) -> bool:
    return bool(_PAST_THE_HOST.match(url))


def path_flaw(origin: str, text: str, *, in_path: bool) -> str:
    """How this piece, which stands before the query, would lead to another resource. Empty if not."""
    if origin in ("value", "member"):  # Its plan found no flaw in it, or asks for no check.
        return ""
    if origin == "name" and "/" in text:
        return "has a value with a '/' in its path; write | segment to encode the '/', or | path to keep it"
    segments = [text] if origin == "segment" else text.split("/")
    if in_path and not any(segments):
        return "has an empty value in its path"
    if (in_path or len(segments) > 1) and not {".", ".."}.isdisjoint(segments):
        return "has a value in its path that is, or holds, the segment '.' or '..'"
    return ""


def _joined(pieces: Pieces, secret: Callable[[str], str]) -> str:
    url = ""
    for origin, written in pieces:
        text = secret(written).strip() if origin == "secret" else written
        if origin == "author" or not url:
            url += text if url else text.lstrip()
        elif "?" in url or "#" in url:
            url += quote(text, safe="")
        else:
            in_path = is_past_the_host(url)
            if flaw := path_flaw(origin, text, in_path=in_path):
                raise refusal("invalid_url", f"the URL {flaw}")
            # A colon comes before a port, and some services put a token that holds one in the path.
            colon = "" if in_path and origin != "secret" else ":"
            url += quote(text, safe=colon if origin == "segment" else f"/{colon}")
    return url.rstrip()


def _parse(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise refusal("invalid_url", "the URL's host or port is not valid") from None
    if url.scheme not in _PORTS or not _HOST.fullmatch(host):
        raise refusal("invalid_url", "a URL begins with https:// and a host")
    if "@" in url.netloc:
        raise refusal("invalid_url", "the URL holds a user name; send credentials in a header")
    if ".." in re.split(r"[/\\;]", unquote(url.path)):
        raise refusal("invalid_url", "the URL's path holds a '..' segment")
    place = (f"[{host}]" if ":" in host else host) + (
        "" if port in (None, _PORTS[url.scheme]) else f":{port}"
    )
    path, query = (quote(part, safe=_URL_CHARACTERS) for part in (url.path or "/", url.query))
    return SplitResult(url.scheme, place, path, query, "")
