"""A burst, as one Web Push message (RFC 8030), encrypted for the device (8291) and signed by us (8292)."""

from base64 import urlsafe_b64encode
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from threadwork.errors import StoreError
from threadwork.features.notifications.bursts import Burst, Digests
from threadwork.features.notifications.devices import Devices, PushSubscription
from threadwork.features.notifications.news import Item
from threadwork.features.notifications.smtp import one_line
from threadwork.net.client import HttpClient
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import PATIENCE_MS, rejection
from threadwork.net.transport import Request
from threadwork.runtime.outbox.letters import Delivery
from threadwork.runtime.outbox.outbox import Sender
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.store.database import OutOfReachError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

_EXPIRED = (404, 410)
_SIGNATURE_SECONDS = 12 * 3600
# At four bytes a character these stay under the 3,993 bytes that every push service takes.
_MAX_TITLE_CHARACTERS = 150
_MAX_BODY_CHARACTERS = 500


class PushSender(Sender):
    kind = "push"

    def __init__(
        self, storage: Storage, secrets: SecretStore, http: HttpClient, digests: Digests, devices: Devices
    ) -> None:
        self._runs, self._clock, self._entrances = (
            storage.runs,
            storage.commits.clock,
            storage.workspaces.entrances,
        )
        self._secrets, self._http, self._digests, self._devices = secrets, http, digests, devices

    def public_key(self, workspace: str) -> str:
        """A browser subscribes with it, and then takes messages from this workspace alone."""
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        point = self._key(workspace).public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return urlsafe_b64encode(point).decode().rstrip("=")

    async def send(self, delivery: Delivery, attempt: int) -> bool:
        """Returns whether the device has gone."""
        burst = msgspec.convert(delivery.payload, Burst)
        with self._runs.reading():
            items = self._digests.items(delivery.workspace, burst, "push")
            try:
                device = self._devices.subscription(delivery.workspace, burst.member, delivery.target)
            except OutOfReachError:
                raise
            except StoreError as error:
                raise refusal("invalid_key", str(error)) from None
        if device is None or not items:
            return False
        answer = await self._http.send(self._request(delivery, attempt, device, items))
        if not (200 <= answer.status < 300 or answer.status in _EXPIRED):
            # Without its text, which may quote the endpoint.
            raise rejection(msgspec.structs.replace(answer, text=""), self._clock.now())
        return answer.status in _EXPIRED

    def delivered(self, delivery: Delivery, result: bool) -> None:
        if result:
            self._devices.remove(delivery.payload["member"], delivery.target)

    def refused(self, delivery: Delivery, error: DeliveryError) -> None:
        """Or each later burst would leave another dead letter."""
        self._devices.remove(delivery.payload["member"], delivery.target)

    def _request(
        self, delivery: Delivery, attempt: int, device: PushSubscription, items: list[Item]
    ) -> Request:
        import http_ece
        from cryptography.hazmat.primitives.asymmetric import ec
        from py_vapid import Vapid02

        first, more = items[0], f", and {len(items) - 1} more" if items[1:] else ""
        shown = {
            "title": one_line(first.title, _MAX_TITLE_CHARACTERS) + more,
            "body": one_line(first.quote, _MAX_BODY_CHARACTERS),
            "page": first.path.removeprefix("/app/"),
            "tag": delivery.id,  # A repeat takes the place of the first.
        }
        body = http_ece.encrypt(
            msgspec.json.encode(shown),
            private_key=ec.generate_private_key(ec.SECP256R1()),
            dh=device.p256dh,
            auth_secret=device.auth,
        )
        endpoint = urlsplit(device.endpoint)
        claims = {
            "aud": f"{endpoint.scheme}://{endpoint.netloc}",
            "exp": self._clock.now() // 1000 + _SIGNATURE_SECONDS,
            "sub": f"https://{urlsplit(self._entrances.server_url).hostname}",
        }
        signer = Vapid02(self._key(delivery.workspace), conf={"no-strict": True})
        headers = {
            "authorization": signer.sign(claims)["Authorization"],
            "content-encoding": "aes128gcm",
            "content-type": "application/octet-stream",
            "ttl": str(PATIENCE_MS // 1000),
        }
        return Request(
            method="POST", url=device.endpoint, headers=headers, body=body, id=delivery.id, attempt=attempt
        )

    def _key(self, workspace: str) -> "EllipticCurvePrivateKey":
        from cryptography.hazmat.primitives.asymmetric import ec

        # 255 bits are always below the curve's order.
        number = int.from_bytes(self._secrets.sealer(workspace).derive("web push")) >> 1
        return ec.derive_private_key(number, ec.SECP256R1())
