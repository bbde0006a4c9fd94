"""Against a push service of the test's own, which checks what RFC 8030, 8291 and 8292 ask for."""

import json
import os
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

import http_ece
import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from threadwork.access import sessions
from threadwork.errors import InvalidError, NotFoundError
from threadwork.features.notifications.bursts import QUIET_MS
from threadwork.store.database import OutOfReachError


class Phone:
    def __init__(self):
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self.status, self.requests = 201, []

    @property
    def keys(self):
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return [urlsafe_b64encode(each).decode().rstrip("=") for each in (point, self.auth)]

    async def receive(self, request):
        self.requests.append((request.headers, await request.read()))
        return web.Response(status=self.status, text=str(request.url))

    @property
    def shown(self):
        opened = (
            http_ece.decrypt(body, private_key=self.key, auth_secret=self.auth) for _, body in self.requests
        )
        return [*map(json.loads, opened)]


@pytest.fixture
async def phone():
    phone, app = Phone(), web.Application()
    app.router.add_post("/send/token", phone.receive)
    async with TestServer(app) as server:
        phone.host = f"127.0.0.1:{server.port}"
        yield phone


@pytest.fixture
def mailpit():
    """Push needs no mail."""


@pytest.fixture
def allowed(phone):
    return (phone.host,)


@pytest.fixture
async def bo(office, phone):
    session = office.world.session("bo")
    await session.notifications.add_device(f"http://{phone.host}/send/token", *phone.keys, label="Pixel")
    return session


async def test_a_burst_is_one_message_that_is_signed_and_encrypted(office, phone, bo):
    run = await office.ask(message="Pay? " + "😀" * 3000)
    await office.operator.channels.post("general", "@bo look")
    await office.world.advance(QUIET_MS)
    (shown,), ((headers, body),) = phone.shown, phone.requests
    assert shown["title"] == "refund waits for your approval, and 1 more"
    assert shown["body"].startswith("Pay? 😀") and len(body) <= 4096
    assert shown["page"].startswith(f"inbox?keep={await bo.tasks.of_step(run, 'gate')}")
    assert (headers["Content-Encoding"], headers["TTL"]) == ("aes128gcm", "86400")
    token, key = re.fullmatch(r"vapid t=(\S+),\s*k=(\S+)", headers["Authorization"]).groups()
    assert key == (await bo.notifications.get()).push_key
    public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), urlsafe_b64decode(f"{key}=="))
    claims = jwt.decode(token, public, ["ES256"], {"verify_exp": False}, audience=f"http://{phone.host}")
    assert claims["sub"] == "https://flows.acme.example"
    assert 0 < claims["exp"] - office.world.clock.now() / 1000 <= 86_400


@pytest.mark.parametrize("allowed", [()])
async def test_an_endpoint_passes_the_egress_guard(office, phone, bo):
    await office.ask()
    await office.world.advance(QUIET_MS)
    assert phone.requests == []
    assert [each.reason for each in (await office.operator.dead_letters.find()).items] == ["egress_refused"]
    assert (await bo.notifications.get()).devices == []


async def test_a_busy_service_is_tried_again_and_an_expired_device_is_dropped(office, phone, bo):
    phone.status = 503
    await office.ask()
    await office.world.advance(QUIET_MS)
    phone.status = 410
    await office.world.advance(2000)
    assert len(phone.shown) == 2 and phone.shown[0] == phone.shown[1]
    assert (await bo.notifications.get()).devices == []
    assert (await office.operator.dead_letters.find()).items == []


@pytest.mark.parametrize("end", ["reset", "sign out", "remove", "mute"])
async def test_nothing_more_is_pushed_after(office, phone, bo, end):
    await office.operator.channels.post("general", "@bo look")
    (device,) = (await bo.notifications.get()).devices
    with pytest.raises(NotFoundError):
        await office.operator.notifications.remove_device(device.id)
    await {
        "reset": lambda: office.operator.members.reset("bo"),
        "sign out": lambda: sessions.sign_out_everywhere(bo.access, "bo"),
        "remove": lambda: bo.notifications.remove_device(device.id),
        "mute": lambda: bo.notifications.choose(push=[]),
    }[end]()
    await office.world.advance(QUIET_MS)
    assert phone.requests == []


async def test_what_is_no_subscription_is_refused(phone, bo):
    url, (key, auth) = f"http://{phone.host}/send/token", phone.keys
    for given in (("push", key, auth), (url, auth, auth), (url, key, key), (url, "é", auth)):
        with pytest.raises(InvalidError):
            await bo.notifications.add_device(*given)
    await bo.notifications.add_device(url, key, auth, label="Again")
    assert [each.label for each in (await bo.notifications.get()).devices] == ["Again"]


async def test_a_store_that_is_out_of_reach_only_delays_a_message(office, phone, bo):
    db = office.world.host.storage.db

    def fail_once(sql, _):
        if sql.startswith("SELECT sealed FROM push_devices"):
            db.on_statement = None
            raise OutOfReachError("the connection was lost")

    await office.ask()
    db.on_statement = fail_once
    await office.world.advance(QUIET_MS + 2000)
    assert db.on_statement is None and len(phone.shown) == 1
