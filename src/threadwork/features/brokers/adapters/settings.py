"""The `[queues.NAME]` tables. A kind has the name of its module, and begins with that of its extra."""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from threadwork.skills.base import SettingError
from threadwork.skills.extras import require_extra

if TYPE_CHECKING:
    from threadwork.skills.templates import SettingTemplate

Name = Annotated[str, msgspec.Meta(pattern=r"^\S+$", max_length=255)]
Text = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]
Seconds = Annotated[int, msgspec.Meta(ge=1, le=3600)]

_PUSHED_BACKLOG = 100_000
"""The default `max_pending_runs` where a message that waits with the broker is soon dropped."""
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CONFIDENTIAL = ("password", "token", "access_key_id", "secret_access_key")
_TEMPLATES = ("url", "username", *_CONFIDENTIAL)


class QueueSettings(msgspec.Struct, frozen=True, kw_only=True):
    package: ClassVar[str]
    schemes: ClassVar[tuple[str, ...]] = ()
    readable: ClassVar[bool] = True
    is_pushed: ClassVar[bool] = False
    """The broker keeps little or nothing, and cannot share it out, so one server reads."""

    kind: str
    workspace: str | None = None
    """By default, the first."""
    max_pending_runs: Annotated[int, msgspec.Meta(ge=1)] = 1000
    max_message_bytes: Annotated[int, msgspec.Meta(ge=1, le=16 << 20)] = 1 << 20

    def __repr__(self) -> str:
        return f"QueueSettings({self.kind!r})"

    def checked(self, name: str) -> Self:
        """With the defaults that depend on the queue's name. Raises `SettingError`."""
        if not _NAME.fullmatch(name):
            raise SettingError("kind", "a queue's name is 1 to 64 letters, digits, '-' or '_'")
        require_extra(self.kind.partition("_")[0], self.package)
        for key, text in self._given(_TEMPLATES):
            _template(text, key)
            if key == "url" and "{{" not in text:
                self._check_url(text)
        if getattr(self, "group", "") is None:
            return msgspec.structs.replace(self, group=f"threadwork-{name}")
        return self

    @property
    def wildcard(self) -> str | None:
        """Its topic or subject, if that stands for many, so that nothing can be published to it."""
        return None

    def filled(self, secret: Callable[[str], str]) -> Self:
        """With its secrets' values. Raises `PermanentError` or `SettingError`."""
        values = {key: _template(text, key).fill({}, secret).strip() for key, text in self._given(_TEMPLATES)}
        if "url" in values:
            self._check_url(values["url"])
        return msgspec.structs.replace(self, **values)

    def credentials(self) -> list[str]:
        """Of settings that are filled: what no error may repeat."""
        found = [text for _, text in self._given(_CONFIDENTIAL)]
        parts = urlsplit(getattr(self, "url", ""))
        in_url = parts.password or parts.username or ""  # A user without a password is a token.
        return [*found, in_url, unquote(in_url), *parse_qs(parts.query).get("password", ())]

    def _given(self, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        return ((key, text) for key in keys if (text := getattr(self, key, None)) is not None)

    def _check_url(self, url: str) -> None:
        """A client's own complaint would quote the part of a password that it took for a port or a host."""
        try:
            parts = urlsplit(url)
            whole = parts.hostname and parts.port != 0 and url.count("@") == parts.netloc.count("@")
            if whole and parts.scheme in self.schemes:
                return
        except ValueError:
            pass
        starts = " or ".join(f"{scheme}://" for scheme in self.schemes)
        raise SettingError("url", f"this is not a URL that starts with {starts}, with any password escaped")


class _Login(QueueSettings, frozen=True, kw_only=True):
    username: str | None = None
    password: str | None = None


class RedisServer(_Login, frozen=True, kw_only=True):
    package = "redis"
    schemes = ("redis", "rediss")

    url: str


class RedisSettings(RedisServer, frozen=True, kw_only=True):
    stream: Name
    group: Name | None = None
    redeliver_seconds: Seconds = 30


class PubSubSettings(RedisServer, frozen=True, kw_only=True):
    is_pushed = True

    channel: Name
    max_pending_runs: Annotated[int, msgspec.Meta(ge=1)] = _PUSHED_BACKLOG


class BullSettings(RedisServer, frozen=True, kw_only=True):
    package = "bullmq"

    queue: Text
    prefix: Name = "bull"
    job_name: Text = "threadwork"
    redeliver_seconds: Seconds = 30

    def checked(self, name: str) -> Self:
        if ":" in self.queue:
            raise SettingError("queue", "BullMQ allows no ':' in a queue's name; see the key 'prefix'")
        return super().checked(name)


class MqttSettings(_Login, frozen=True, kw_only=True):
    package = "paho"
    schemes = ("mqtt", "mqtts")
    is_pushed = True

    url: str
    topic: Text
    client_id: Name | None = None
    max_pending_runs: Annotated[int, msgspec.Meta(ge=1)] = _PUSHED_BACKLOG

    def checked(self, name: str) -> Self:
        if not re.fullmatch(r"(([^/+#]*|\+)/)*([^/+#]*|[+#])", self.topic):
            raise SettingError("topic", "'+' stands for one whole level, and '#' for the last ones")
        # A session keeps the subscriptions that it had, so another topic gets another session.
        client_id = self.client_id or f"threadwork-{name}-{zlib.crc32(self.topic.encode()):08x}"
        return msgspec.structs.replace(super().checked(name), client_id=client_id)

    @property
    def wildcard(self) -> str | None:
        return self.topic if {"+", "#"} & {*self.topic} else None


class RabbitSettings(_Login, frozen=True, kw_only=True):
    package = "aio_pika"
    schemes = ("amqp", "amqps")

    url: str
    queue: Name


class NatsSettings(_Login, frozen=True, kw_only=True):
    package = "nats"
    schemes = ("nats", "tls")

    url: str
    stream: Name
    subject: Name
    token: str | None = None
    group: Name | None = None
    redeliver_seconds: Seconds = 30

    def checked(self, name: str) -> Self:
        for key, text in self._given(("stream", "group")):
            if re.search(r"[.*>/\\]", text):
                raise SettingError(key, "NATS allows none of . * > / \\ in this name")
        return super().checked(name)

    @property
    def wildcard(self) -> str | None:
        return self.subject if {"*", ">"} & {*self.subject.split(".")} else None


class KafkaSettings(_Login, frozen=True, kw_only=True):
    package = "aiokafka"

    servers: Annotated[tuple[Name, ...], msgspec.Meta(min_length=1)]
    topic: Name
    tls: bool = False
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    group: Name | None = None
    redeliver_seconds: Annotated[int, msgspec.Meta(ge=6, le=60)] = 30
    """The group's session timeout. Brokers refuse less than 6 s by default."""


class AwsSettings(QueueSettings, frozen=True, kw_only=True):
    package = "aiobotocore"

    region: Name
    access_key_id: str | None = None
    secret_access_key: str | None = None


class SqsSettings(AwsSettings, frozen=True, kw_only=True):
    schemes = ("https", "http")

    url: str
    redeliver_seconds: Seconds = 30


class SnsSettings(AwsSettings, frozen=True, kw_only=True):
    readable = False

    topic: Annotated[str, msgspec.Meta(pattern=r"^arn:\S+$")]
    endpoint: Annotated[str, msgspec.Meta(pattern=r"^https?://\S+$")] | None = None


KINDS: dict[str, type[QueueSettings]] = {
    "redis": RedisSettings,
    "redis_pubsub": PubSubSettings,
    "bullmq": BullSettings,
    "mqtt": MqttSettings,
    "rabbitmq": RabbitSettings,
    "nats": NatsSettings,
    "kafka": KafkaSettings,
    "sqs": SqsSettings,
    "sns": SnsSettings,
}


def _template(text: str, key: str) -> "SettingTemplate":
    from threadwork.skills.templates import SettingTemplate

    return SettingTemplate(text, key, key, arguments=False)
