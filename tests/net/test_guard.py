"""The rules alone. No test here has a socket."""

import pytest

from threadwork.app.config import load_config
from threadwork.errors import ConfigError
from threadwork.net.failures import DeliveryError
from threadwork.net.guard import Guard

PUBLIC = "93.184.0.1"


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1", "0.0.0.0", "10.0.0.1", "172.31.255.255", "192.168.0.1", "169.254.0.1", "100.64.0.1",
        "192.0.0.9", "198.18.0.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255",
        "::", "::1", "fe80::1", "fc00::1", "fec0::1", "ff0e::1", "2001:db8::1", "2001::1",
        "::ffff:127.0.0.1", "::ffff:a00:1", "::127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::",
    ],
)  # fmt: skip
def test_a_private_or_reserved_address_is_refused(address):
    with pytest.raises(DeliveryError, match="private or reserved") as caught:
        Guard().check("api.test", 443, address, secure=True)
    assert (caught.value.permanent, caught.value.reach) == (True, "unsent")


@pytest.mark.parametrize(
    "address", [PUBLIC, "172.32.0.1", "2a00::1", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]
)
def test_a_public_address_needs_https(address):
    Guard().check("api.test", 443, address, secure=True)
    with pytest.raises(DeliveryError, match=r'without HTTPS; to call it, add "api\.test:80"'):
        Guard().check("api.test", 80, address, secure=False)


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        ("127.0.0.1:9000", ("localhost", 9000, "127.0.0.1"), ("localhost", 9001, "127.0.0.1")),
        ("[::1]:9000", ("::1", 9000, "::1"), ("127.0.0.1", 9000, "127.0.0.1")),
        ("::1", ("::1", 1, "::1"), ("::2", 1, "::2")),
        ("10.1.0.0/16", ("a.test", 80, "::ffff:10.1.2.3"), ("a.test", 80, "10.2.0.1")),
        ("CI.test", ("ci.test.", 80, "10.0.0.1"), ("x.ci.test", 80, "10.0.0.1")),
    ],
)
def test_an_entry_allows_what_it_names_and_no_more(entry, allowed, refused):
    Guard([entry]).check(*allowed, secure=False)
    with pytest.raises(DeliveryError):
        Guard([entry]).check(*refused, secure=False)


@pytest.mark.parametrize("entry", ["http://ci.test", "*.test", "10.0.0.1/8", "ci.test:70000", "127.1", ""])
def test_a_bad_entry_is_told_with_its_line(tmp_path, entry):
    (path := tmp_path / "threadwork.toml").write_text(f'[egress]\nallow = ["{entry}"]\n')
    with pytest.raises(ConfigError, match=r":2: egress\.allow: .* is not such as"):
        load_config(path)
