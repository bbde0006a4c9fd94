"""BIP-340 keys and signatures, as Nostr uses them. Public keys and signatures are lower-case hex."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from threadwork.errors import InvalidError, StoreError
from threadwork.schemas.events import Event, digest

if TYPE_CHECKING:
    from btclib_secp256k1.ssa import Signer


class SigningKey:
    """Its secret is read at the first signature, so a reader does not need it. `place` is for messages."""

    def __init__(self, pubkey: str, read: Callable[[], bytes], place: str) -> None:
        self.pubkey, self._read, self._place = pubkey, read, place

    def secret(self) -> bytes:
        return self._secret

    def sign(self, digest: bytes) -> str:
        # Every run signs twice, and verifying one's own signature would take longer than making it.
        return self._signer.sign(digest, verify=False).hex()

    @cached_property
    def _signer(self) -> "Signer":
        from btclib_secp256k1.ssa import Signer

        return Signer(self._secret)

    @cached_property
    def _secret(self) -> bytes:
        remedy = "restore the file from a backup"
        try:
            pubkey = _pubkey_of(secret := self._read())
        except ValueError:
            raise StoreError(f"{self._place} does not hold a signing key; {remedy}") from None
        if pubkey != self.pubkey:
            raise StoreError(f"{self._place} holds another key than this workspace's; {remedy}")
        return secret


def fresh_secret() -> tuple[bytes, str]:
    """With its public key."""
    secret = os.urandom(32)
    return secret, _pubkey_of(secret)


def fresh_pubkey() -> str:
    """A public key whose secret nobody keeps."""
    return fresh_secret()[1]


def hex_pubkey(text: str) -> str | None:
    """The key that this hex or npub spells, if it spells one."""
    text = text.strip().lower()
    if text.startswith("npub1"):
        from bech32 import bech32_decode, convertbits

        words = bech32_decode(text)[1]
        text = bytes(convertbits(words or (), 5, 8, pad=False) or ()).hex()
    return text if re.fullmatch("[0-9a-f]{64}", text) else None


def checked_pubkey(text: str) -> str:
    """The key in hex. No error repeats the text, which may be a secret key pasted by mistake."""
    from btclib_secp256k1.xonly import pubkey_verify

    pubkey = hex_pubkey(text)
    if pubkey is None:
        raise InvalidError("a public key is 64 hex digits, or an npub with a valid checksum")
    if not pubkey_verify(bytes.fromhex(pubkey)):
        raise InvalidError("the public key is not a point on secp256k1; check it for a typo")
    return pubkey


def verifies(pubkey: str, digest: bytes, signature: str) -> bool:
    from btclib_secp256k1.ssa import verify

    if not re.fullmatch("[0-9a-f]{128}", signature):
        return False
    return verify(digest, bytes.fromhex(pubkey), bytes.fromhex(signature))


def _pubkey_of(secret: bytes) -> str:
    from btclib_secp256k1.xonly import from_prvkey

    return from_prvkey(secret)[0].hex()


def is_signed_by(pubkey: str, event: Event) -> bool:
    hashed = digest(pubkey, event.created_at, event.kind, event.tags, event.content)
    return (event.pubkey, event.id) == (pubkey, hashed.hex()) and verifies(pubkey, hashed, event.sig)


def signed(key: SigningKey, now_ms: int, kind: int, tags: list[list[str]], content: str) -> Event:
    created_at = now_ms // 1000
    hashed = digest(key.pubkey, created_at, kind, tags, content)
    return Event(hashed.hex(), key.pubkey, created_at, kind, tags, content, key.sign(hashed))
