"""Which addresses a request may go to. Nothing here opens a socket."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from threadwork.net.failures import refusal

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Some releases of Python count these as global: protocol assignments, 6to4, documentation, and the address
# at which Azure's machines reach their host.
_RESERVED = tuple(
    map(
        ip_network,
        ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16", "3fff::/20"),
    )
)
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")
_HOST_NAME = re.compile(r"(?=.*[a-z])[a-z0-9_-]+(\.[a-z0-9_-]+)*")


class _Allowed(NamedTuple):
    place: str | IPv4Network | IPv6Network
    port: int | None


class Guard:
    def __init__(self, allow: Iterable[str] = ()) -> None:
        """Raises `ValueError` for an entry that is no name, address or network."""
        self._allowed = [*map(_parse, allow)]

    def check(self, host: str, port: int, address: str, *, secure: bool) -> None:
        """`address` is what `host` resolved to. Raises `DeliveryError`."""
        found = _unwrapped(ip_address(address))
        name = host.lower().removesuffix(".")
        for place, only_port in self._allowed:
            if only_port in (None, port) and (place == name if isinstance(place, str) else found in place):
                return
        entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        remedy = f'to call it, add "{entry}" to `allow` under [egress] in the configuration'
        if not _is_public(found):
            raise refusal("egress_refused", f"{host} is at a private or reserved address; {remedy}")
        if not secure:
            raise refusal("egress_refused", f"{host} would be called without HTTPS; {remedy}")


def _unwrapped(address: Address) -> Address:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address


def _is_public(address: Address) -> bool:
    return (
        address.is_global
        and not address.is_multicast
        and (isinstance(address, IPv4Address) or address in _GLOBAL_UNICAST)
        and not any(address in network for network in _RESERVED)
    )


def _parse(entry: str) -> _Allowed:
    place, port = entry.strip().lower(), None
    if match := _WITH_PORT.fullmatch(place):
        place, port = (match[1] or match[2]).removesuffix("."), int(match[3]) if match[3] else None
    try:
        if port is None or 0 < port < 65536:
            return _Allowed(place if _HOST_NAME.fullmatch(place) else ip_network(place), port)
    except ValueError:
        pass
    raise ValueError(f'"{entry}" is not such as "ci.internal", "127.0.0.1:9000", "[::1]:80" or "10.0.0.0/8"')
