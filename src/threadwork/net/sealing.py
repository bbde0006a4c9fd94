"""Encrypts what the database must keep and must not show, under a key file that lies outside it."""

import hmac
import os
from pathlib import Path

from threadwork.errors import StoreError
from threadwork.store.files import write_once

_KEY_BYTES = 32
_NONCE_BYTES = 12


def encrypt(key: bytes, plain: bytes, context: bytes) -> bytes:
    """AES-GCM, after a random nonce. It opens only in the same context."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, context)


def decrypt(key: bytes, sealed: bytes, context: bytes) -> bytes | None:
    """None if the key or the context is another, or the bytes were altered."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context)
    except InvalidTag:
        return None


class Sealer:
    """One workspace's. Its key file is made when it is first needed. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._key: bytes | None = None

    def seal(self, text: str, purpose: str) -> bytes:
        """`purpose` names the row, as in `secret/token`. What is copied to another row does not open."""
        return encrypt(self._sealing_key(create=True), text.encode(), purpose.encode())

    def unseal(self, sealed: bytes, purpose: str) -> str:
        """Raises `StoreError` if the key file is missing, or is not the one that sealed this."""
        plain = decrypt(self._sealing_key(create=False), sealed, purpose.encode())
        if plain is None:
            self._key = None  # The right file may be put back while this process runs.
            raise StoreError(f"the key at {self.path} does not open {purpose}; restore the key")
        return plain.decode()

    def derive(self, purpose: str) -> bytes:
        """A key of its own for this purpose, which tells nothing of the others."""
        return hmac.digest(self._load(create=True), purpose.encode(), "sha256")

    def _sealing_key(self, *, create: bool) -> bytes:
        return hmac.digest(self._load(create=create), b"sealing", "sha256")

    def _load(self, *, create: bool) -> bytes:
        if (key := self._key) is not None:
            return key
        if create and not self.path.exists():
            write_once(self.path, os.urandom(_KEY_BYTES).hex().encode() + b"\n")
        try:
            key = bytes.fromhex(self.path.read_text(encoding="ascii"))
        except OSError as error:
            raise StoreError(f"cannot read the key at {self.path}: {error.strerror}; restore it") from None
        except ValueError:
            key = b""
        if len(key) != _KEY_BYTES:
            raise StoreError(f"{self.path} does not hold a key; restore it")
        self._key = key
        return key
