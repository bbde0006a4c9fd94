"""The keys that a workspace has now, and the public keys that it has had.

The database says which generation is in use, so a rotation is one commit, and every server follows it as it
follows any other. A secret key is in its place before the row that names it.
"""

import os
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from threadwork.errors import ConflictError, StoreError
from threadwork.schemas.export import EarlierKey
from threadwork.store.database import Database
from threadwork.store.sealing import KEY_BYTES, Sealer, SealingKeys
from threadwork.workspace.keyring import master_keys
from threadwork.workspace.keyring.places import FirstFiles, LaterFile, Place, Wrapped, bundled, write_key
from threadwork.workspace.keys import SigningKey, fresh_secret


class Generation(NamedTuple):
    number: int
    pubkey: str
    created_at_ms: int
    handover: str | None
    wrapped: bytes | None


class _InUse(NamedTuple):
    generation: Generation
    place: Place
    signer: SigningKey
    sealer: Sealer


class Keyring:
    """Only the event loop's thread may ask it. What it returns reads its secret at the first use."""

    def __init__(self, db: Database, folder: Path, workspace_id: str) -> None:
        self._db, self._folder, self._workspace = db, folder, workspace_id
        self._last: _InUse | None = None
        self._pubkeys: set[str] = set()

    @property
    def signer(self) -> SigningKey:
        return self._db.cached.made(self._in_use).signer

    @property
    def sealer(self) -> Sealer:
        return self._db.cached.made(self._in_use).sealer

    def __contains__(self, pubkey: object) -> bool:
        """Whether the workspace signs with this key, or once did."""
        if pubkey not in self._pubkeys:
            self._db.cached.made(self._in_use)
        return pubkey in self._pubkeys

    def generations(self) -> list[Generation]:
        rows = self._db.cached.all(
            "SELECT generation, pubkey, created_at_ms, handover, wrapped FROM workspace_keys"
            " WHERE workspace = ? ORDER BY generation",
            (self._workspace,),
        )
        return [Generation(*row) for row in rows]

    def earlier(self) -> list[EarlierKey]:
        return [
            EarlierKey(old.pubkey, new.created_at_ms // 1000, new.handover or "")
            for old, new in pairwise(self.generations())
        ]

    def begin(self, secret: bytes, pubkey: str, now_ms: int) -> None:
        """Inside the job that makes the workspace."""
        wrapped = None
        if self._wraps():
            key = os.urandom(KEY_BYTES)
            wrapped = Wrapped.of(bundled(secret, SealingKeys(key, key)), pubkey).wrapped
        else:
            files = FirstFiles(self._folder, self._workspace)
            write_key(files.path, secret)
            if self._db.spans_machines:  # Left to its first use, each machine would make one of its own.
                files.sealing_keys(create=True)
        self._insert(Generation(0, pubkey, now_ms, None, wrapped))

    def require(self, name: str, *, complete: bool = False) -> None:
        """Raises unless this process has the keys. `complete` first makes one that has awaited its use."""
        place = self._in_use().place
        try:
            place.signing_secret()
            place.sealing_keys(create=complete)
        except StoreError as error:
            advice = "" if isinstance(place, Wrapped) else (
                ". Every process on one database needs the same keys/ in its data directory, or a master key:"
                " see `threadwork keys wrap`. A command can go through a server with --url"
            )  # fmt: skip
            raise StoreError(
                f"the workspace '{name}' has a key that cannot be read: {error}{advice}"
            ) from None

    def wrap(self) -> None:
        """A job. Stores the keys in use under the first master key."""
        if not self._wraps():
            raise ConflictError(f"there is no master key; {master_keys.HOW_TO_GIVE}")
        generation, place, signer, _ = self._in_use()
        bundle = bundled(signer.secret(), place.sealing_keys(create=True))
        self._db.cached.change(
            "UPDATE workspace_keys SET wrapped = ? WHERE workspace = ? AND generation = ?",
            (Wrapped.of(bundle, generation.pubkey).wrapped, self._workspace, generation.number),
        )

    def rotate(self, now_ms: int, *, leaked: bool) -> None:
        """A job, in which the caller seals the stored values again. `leaked` carries no old key over."""
        wraps = self._wraps()
        if self._db.spans_machines and not wraps:
            raise ConflictError(
                "the other servers would lack the new key files. Give every server a master key first:"
                f" {master_keys.HOW_TO_GIVE}"
            )
        old, place, signer, _ = self._in_use()
        (secret, pubkey), key = fresh_secret(), os.urandom(KEY_BYTES)
        handover = signer.sign(EarlierKey(old.pubkey, now_ms // 1000, "").digest(pubkey))
        keys = SealingKeys(key, key)
        if not leaked:
            before = place.sealing_keys(create=True)
            keys = SealingKeys(key, before.root, (before.current, *before.earlier))
        bundle = bundled(secret, keys)
        wrapped = Wrapped.of(bundle, pubkey).wrapped if wraps else None
        if not wraps:
            write_key(LaterFile(self._folder, self._workspace, pubkey).path, bundle)
        self._db.cached.change(
            "UPDATE workspace_keys SET wrapped = NULL WHERE workspace = ?", (self._workspace,)
        )
        self._insert(Generation(old.number + 1, pubkey, now_ms, handover, wrapped))

    def _wraps(self) -> bool:
        """Whether new keys go into the database. Once some have, only who can open those may add more."""
        row = self._db.one("SELECT wrapped, pubkey FROM workspace_keys WHERE wrapped IS NOT NULL LIMIT 1")
        if row is not None:
            Wrapped(*row).bundle()
        return master_keys.are_given()

    def _insert(self, generation: Generation) -> None:
        self._db.cached.change(
            "INSERT INTO workspace_keys (workspace, generation, pubkey, created_at_ms, handover, wrapped)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            (self._workspace, *generation),
        )

    def _in_use(self) -> _InUse:
        every = self.generations()
        if self._last is None or self._last.generation != every[-1]:
            self._pubkeys.update(each.pubkey for each in every)
            self._last = self._open(every[-1])
        return self._last

    def _open(self, generation: Generation) -> _InUse:
        folder, workspace, pubkey = self._folder, self._workspace, generation.pubkey
        first = FirstFiles(folder, workspace, may_create=not self._db.spans_machines)
        files = LaterFile(folder, workspace, pubkey) if generation.number else first
        place: Place = files
        name = str(files.path)
        # A server that still has the files works on while the master key is being handed out.
        if generation.wrapped is not None and (master_keys.are_given() or not files.is_whole()):
            place = Wrapped(generation.wrapped, pubkey)
            name = place.name
        return _InUse(generation, place, SigningKey(pubkey, place.signing_secret, name), Sealer(place))
