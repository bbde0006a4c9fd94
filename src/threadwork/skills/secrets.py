"""Where a skill's secrets come from, and how they are kept out of what it says."""

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Protocol

from threadwork.skills.base import PermanentError
from threadwork.skills.masking import NO_MASK, Mask, scrub

_PREFIX = "THREADWORK_SECRET_"


class SecretSource(Protocol):
    """The secrets that are not stored."""

    def __call__(self, name: str) -> str:
        """Raises `PermanentError` for one that is not set."""

    def values(self) -> Iterable[str]: ...


class _Environment:
    def __call__(self, name: str) -> str:
        variable = _PREFIX + re.sub(r"[^A-Z0-9]", "_", name.upper())
        if value := os.environ.get(variable):
            return value
        raise PermanentError(
            f"the secret '{name}' is not set; set it with `threadwork secret set {name}`,"
            f" or put it in the environment variable {variable}"
        )

    def values(self) -> Iterable[str]:
        return [os.environ[variable] for variable in os.environ if variable.startswith(_PREFIX)]


from_environment: SecretSource = _Environment()


class Secrets:
    """The look-ups of one call."""

    __slots__ = ("_asked", "_look_up", "mask")

    def __init__(self, look_up: Callable[[str], str] = from_environment, mask: Mask = NO_MASK) -> None:
        self._look_up = look_up
        self.mask = mask
        """What is masked whether or not the call asks for it."""
        self._asked: frozenset[str] = frozenset()

    def get(self, name: str) -> str:
        value = self._look_up(name)
        if value.strip() and value not in self.mask.values:
            self._asked |= {value}
        return value

    def scrub(self, value: Any) -> Any:
        """A message, or plain JSON data, with the mask's secrets and those that were handed out masked."""
        if not self._asked:
            return scrub(value, (self.mask,)) if self.mask.values else value
        return scrub(value, [each for each in (self.mask, _mask_of(self._asked)) if each.values])


_mask_of = lru_cache(256)(Mask)
