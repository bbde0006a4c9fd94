"""Where on a platform something is."""

from typing import Self

import msgspec


class Conversation(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    direct: bool = False
    """One to one. Its `id` is then the person's account, whatever the platform calls the conversation."""

    @classmethod
    def parse(cls, key: str) -> Self:
        return cls(key.removeprefix("@"), key.startswith("@"))

    @property
    def key(self) -> str:
        """As it is stored and typed."""
        return f"@{self.id}" if self.direct else self.id


class Ref(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message."""

    id: str
    """Unique in its conversation."""
    handle: str = ""
    """Whatever else the bridge needs to quote or edit it later."""
