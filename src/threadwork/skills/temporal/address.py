"""The keys that name a Temporal service, which the executor and the `temporal` kind share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadwork.skills.base import SettingError, Settings
from threadwork.skills.extras import require_extra

_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})", re.ASCII)
MAX_NAME_BYTES = 255


class TemporalAddress(NamedTuple):
    target: str
    namespace: str
    api_key: str | None
    tls: bool
    authority: Path | None
    certificate: Path | None
    key: Path | None


Locate = Callable[[Callable[[str], str]], TemporalAddress]
"""Is given the secrets."""


class Service(Settings, frozen=True, kw_only=True):
    address: str = "127.0.0.1:7233"
    namespace: str = "default"
    api_key: str | None = None
    tls: bool | None = None
    """By default, if there is an API key or a TLS file."""
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    def locator(self, folder: Path) -> Locate:
        """Raises `SettingError`."""
        from threadwork.skills.templates import SettingTemplate  # Every configuration imports this module.

        require_extra("temporal", "temporalio")
        if not (match := _HOST_AND_PORT.fullmatch(self.address)) or not 0 < int(match[2]) < 65536:
            raise SettingError("address", 'write a host and a port, such as "temporal.example.com:7233"')
        check_name("namespace", self.namespace)
        if (self.tls_cert is None) != (self.tls_key is None):
            raise SettingError("tls_cert" if self.tls_cert else "tls_key", "tls_cert and tls_key go together")
        ca, cert, key = (
            folder / name if name else None for name in (self.tls_ca, self.tls_cert, self.tls_key)
        )
        tls = bool(self.api_key or ca or cert) if self.tls is None else self.tls
        api_key = self.api_key and SettingTemplate(self.api_key, "api_key", "api_key", arguments=False)
        return lambda secret: TemporalAddress(
            self.address, self.namespace, api_key.fill({}, secret) if api_key else None, tls, ca, cert, key
        )


def check_name(key: str, name: str) -> None:
    if not name or name != name.strip() or len(name.encode()) > MAX_NAME_BYTES:
        raise SettingError(key, f"a name is 1 to {MAX_NAME_BYTES} bytes, with no space at either end")
