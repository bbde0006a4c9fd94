"""The three places where one generation of a workspace's secret keys can lie."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from threadwork.errors import StoreError
from threadwork.store.files import write_once
from threadwork.store.sealing import KEY_BYTES, SealingKeys, decrypt, encrypt
from threadwork.workspace.keyring import master_keys


class Place(ABC):
    """Holds a bundle: the signing key, and then the `SealingKeys` in their order."""

    name: str

    @abstractmethod
    def bundle(self) -> bytes: ...

    def signing_secret(self) -> bytes:
        return self.bundle()[:KEY_BYTES]

    def has_sealing_keys(self) -> bool:
        return True

    def sealing_keys(self, *, create: bool) -> SealingKeys:
        bundle = self.bundle()
        current, root, *earlier = (
            bundle[at : at + KEY_BYTES] for at in range(KEY_BYTES, len(bundle), KEY_BYTES)
        )
        return SealingKeys(current, root, (*earlier,))


def bundled(signing_secret: bytes, keys: SealingKeys) -> bytes:
    return b"".join([signing_secret, keys.current, keys.root, *keys.earlier])


class FirstFiles(Place):
    """Those that a workspace is made with. The one for secrets may wait for its first use."""

    def __init__(self, folder: Path, workspace_id: str, *, may_create: bool = True) -> None:
        self.path, self._secrets = folder / f"{workspace_id}.key", folder / f"{workspace_id}.secrets.key"
        self.name, self._may_create = str(self._secrets), may_create

    def bundle(self) -> bytes:
        return bundled(self.signing_secret(), self.sealing_keys(create=False))

    def is_whole(self) -> bool:
        return self.path.exists() and self._secrets.exists()

    def signing_secret(self) -> bytes:
        return _read(self.path, "a signing key", 1)

    def has_sealing_keys(self) -> bool:
        return self._secrets.exists()

    def sealing_keys(self, *, create: bool) -> SealingKeys:
        if create and self._may_create and not self._secrets.exists():
            write_key(self._secrets, os.urandom(KEY_BYTES))
        key = _read(self._secrets, "a key", 1)
        return SealingKeys(key, key)


class LaterFile(Place):
    """Named by its public key, so a rotation that is cut short leaves a spare file, and no wrong one."""

    def __init__(self, folder: Path, workspace_id: str, pubkey: str) -> None:
        self.path = folder / f"{workspace_id}.{pubkey[:16]}.keys"
        self.name = str(self.path)

    def is_whole(self) -> bool:
        return self.path.exists()

    def bundle(self) -> bytes:
        return _read(self.path, "a workspace's keys", 3)


class Wrapped(Place):
    name = "the database"

    def __init__(self, wrapped: bytes, pubkey: str) -> None:
        self.wrapped, self._pubkey = wrapped, pubkey

    @classmethod
    def of(cls, bundle: bytes, pubkey: str) -> "Wrapped":
        return cls(encrypt(master_keys.read()[0], bundle, pubkey.encode()), pubkey)

    def bundle(self) -> bytes:
        if not (keys := master_keys.read()):
            raise StoreError(f"this store's keys are encrypted under a master key; {master_keys.HOW_TO_GIVE}")
        for key in keys:
            if (bundle := decrypt(key, self.wrapped, self._pubkey.encode())) is not None:
                return bundle
        raise StoreError(
            "the master key is not the one that this store's keys are encrypted under;"
            " give that one too, after a comma"
        )


def write_key(path: Path, key: bytes) -> None:
    write_once(path, f"{key.hex()}\n".encode())


def _read(path: Path, what: str, fewest_keys: int) -> bytes:
    remedy = "restore the file from a backup"
    try:
        keys = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StoreError(f"cannot read the key at {path}: {error.strerror}; {remedy}") from None
    except ValueError:  # The cause is left off, because it may quote the file.
        keys = b""
    count, rest = divmod(len(keys), KEY_BYTES)
    if rest or count < fewest_keys or (fewest_keys == 1 and count > 1):
        raise StoreError(f"{path} does not hold {what}; {remedy}")
    return keys
