"""A message's body as text, by what its headers declare."""

from threadwork.features.brokers.adapters.base import Message
from threadwork.net import content


def text_of(message: Message, max_bytes: int) -> str:
    """Raises `InvalidError` or `TooLargeError`.

    Brokers give `content-encoding` no meaning. Some clients name a compression there, and others a charset.
    """
    body, content_type = message.body, message.headers.get("content-type", "")
    encoding = message.headers.get("content-encoding", "")
    if content.is_compressed(encoding):
        body = content.decompress(body, encoding, max_bytes)
    elif encoding and "charset" not in content_type.lower() and (charset := content.codec(encoding)):
        content_type = f"application/json; charset={charset}"
    return content.decode(body, content_type)
