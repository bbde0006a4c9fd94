import ssl

import pytest

from threadwork.errors import ConfigError
from threadwork.server.listener import Address, Listener


async def test_a_certificate_gives_https(start_server, certificate):
    server = await start_server(address=Address(certificate=certificate))
    response = await server.request("GET", "/api/v1/me", ssl=ssl.create_default_context(cafile=certificate))
    assert (response.url.scheme, response.value["name"]) == ("https", "ana")


def test_off_loopback_needs_a_certificate_or_a_proxy(certificate):
    with pytest.raises(ConfigError, match="not loopback"):
        Listener(Address(host="0.0.0.0"))
    for cover in ({"certificate": certificate}, {"proxies": ("127.0.0.1",)}):
        with Listener(Address(host="0.0.0.0", **cover)).socket as bound:
            assert bound.getsockname()[0] == "0.0.0.0"


def test_what_keeps_a_server_from_listening_is_named(tmp_path):
    with Listener(Address()).socket as taken:
        for address, message in [
            (Address(port=taken.getsockname()[1]), "cannot listen on 127.0.0.1, port"),
            (Address(proxies=("the proxy",)), "not an IP address"),
            (Address(certificate=tmp_path / "none.pem"), "none.pem"),
            (Address(key=tmp_path / "key.pem"), "needs --tls-cert"),
        ]:
            with pytest.raises(ConfigError, match=message):
                Listener(address)
