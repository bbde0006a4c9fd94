"""The secrets of each workspace: sealed in the store, or else in the environment.

One named `BINDING/NAME` takes the place of `NAME` in the runs of the bindings with that name.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from threadwork.errors import InvalidError, NotFoundError, StoreError, did_you_mean
from threadwork.net.rotating_keys import RotatingKeys
from threadwork.net.signing import signing_key
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.runs.run_bindings import binding_of
from threadwork.skills.base import PermanentError
from threadwork.skills.masking import MIN_MASKED_CHARACTERS, Mask
from threadwork.skills.secrets import Secrets, SecretSource
from threadwork.store.database import Database
from threadwork.store.sealing import Sealer
from threadwork.workspace.names import checked_name, name_key
from threadwork.workspace.workspaces import Workspaces

MAX_VALUE_BYTES = 64 * 1024
SIGNING_KEY = "webhook_signing_key"
"""Signs the calls of steps. Until it is set, it is derived from the workspace's key."""
_NAME = re.compile(r"[a-z_][a-z0-9_]{0,63}")
_FIRST_WORKSPACE = "SELECT id FROM workspaces ORDER BY number LIMIT 1"

LookUp = Callable[[str], str]


class _Snapshot(msgspec.Struct, frozen=True):
    epoch: int
    is_first: bool
    look_up: LookUp
    mask: Mask
    unasked: Secrets
    """For all the calls that ask for none."""
    by_binding: dict[str, LookUp]
    """For those that have a secret of their own."""


class SecretStore:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        workspaces: Workspaces,
        environment: SecretSource,
        key_lifetime_ms: int | None,
    ) -> None:
        self._db, self._commits, self._workspaces = db, commits, workspaces
        self._environment, self._key_lifetime_ms = environment, key_lifetime_ms
        self._snapshots: dict[str, _Snapshot] = {}
        self._masks: dict[str, tuple[object, Mask]] = {}
        """With what each was made from. Any commit of another process begins an epoch, and few change it."""

    def sealer(self, workspace: str) -> Sealer:
        """That of this moment: ask again for each use."""
        return self._workspaces.known(workspace).keys.sealer

    def rotating_keys(self, workspace: str, subscription: str | None = None) -> RotatingKeys | None:
        """Those of the calls of steps, or of a subscription. None unless a lifetime is configured."""
        if self._key_lifetime_ms is None:
            return None
        return RotatingKeys(self.sealer(workspace), subscription, self._key_lifetime_ms)

    def set(self, workspace: str, name: str, value: str, member: str) -> str:
        """Inside a job. Returns the name as it is kept."""
        binding, slash, own = (name := spelling(name)).rpartition("/")
        if not _NAME.fullmatch(own):
            # It is not repeated, because it may be the value, typed in the wrong place.
            raise InvalidError(
                "a secret's name is 1 to 64 letters, digits or underscores, and no digit first"
            )
        if slash:
            checked_name(binding, "binding")
        if not value.strip():
            raise InvalidError(f"the value for '{name}' is empty")
        if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
            raise InvalidError(f"the value for '{name}' is larger than {MAX_VALUE_BYTES >> 10} KiB")
        if re.search("[\0\ud800-\udfff]", value):
            raise InvalidError(f"the value for '{name}' is not text; encode it, as base64 for example")
        commits, sealed = self._commits, self.sealer(workspace).seal(value, f"secret/{name}")
        self._db.execute(
            "INSERT INTO secrets (workspace, name, sealed, set_by, set_at_ms) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (workspace, name) DO UPDATE"
            " SET sealed = excluded.sealed, set_by = excluded.set_by, set_at_ms = excluded.set_at_ms",
            (workspace, name, sealed, member, commits.now),
        )
        commits.invalidate()
        return name

    def remove(self, workspace: str, name: str) -> None:
        """Inside a job."""
        name = spelling(name)
        if not self._db.execute("DELETE FROM secrets WHERE workspace = ? AND name = ?", (workspace, name)):
            hint = did_you_mean(name[:80], (row[0] for row in self.all(workspace)))
            raise NotFoundError(f"there is no stored secret {name[:80]!r}{hint}")
        self._commits.invalidate()

    def all(self, workspace: str) -> list[tuple[str, str, int]]:
        """Each name, with who set it and when."""
        return self._db.all(
            "SELECT name, set_by, set_at_ms FROM secrets WHERE workspace = ? ORDER BY name", (workspace,)
        )

    def has(self, workspace: str, name: str) -> bool:
        """Stored, or in this process's environment."""
        if "/" in name:
            return spelling(name) in (row[0] for row in self.all(workspace))
        try:
            self.look_up(workspace)(name)
        except PermanentError:
            return False
        return True

    def look_up(self, workspace: str) -> LookUp:
        """The secrets of this moment. It leaves the store alone, so a skill's thread may call it."""
        return self._snapshot(workspace).look_up

    def mask(self, workspace: str) -> Mask:
        """The same object for as long as the secrets are the same."""
        return self._snapshot(workspace).mask

    def for_call(self, workspace: str, run_id: str = "", *, asks: bool = True) -> Secrets:
        known = self._snapshots.get(workspace)
        if known is None or known.epoch != self._commits.epoch:
            known = self._snapshot(workspace)
        if not asks:
            return known.unasked
        binding = binding_of(self._db, run_id) if known.by_binding and run_id else ""
        return Secrets(known.by_binding.get(binding, known.look_up), known.mask)

    def _snapshot(self, workspace: str) -> _Snapshot:
        epoch, known = self._commits.epoch, self._snapshots.get(workspace)
        if known is not None and known.epoch == epoch:
            return known
        with self._db.reading():  # The values and their key must be of one moment.
            rows = self._db.all("SELECT name, sealed FROM secrets WHERE workspace = ?", (workspace,))
            sealer = self.sealer(workspace)
        sealed: dict[str, bytes] = dict(rows)
        # The environment is the operator's. A further workspace is a tenant, who could send it anywhere.
        is_first = known.is_first if known else workspace == self._db.value(_FIRST_WORKSPACE)
        open_any = partial(_open, sealer, sealed, self._environment if is_first else _not_set)
        unstored = [*self._environment.values()] if is_first else []
        mask = self._mask(workspace, sealer, sealed, open_any, unstored)
        look_up = partial(_within, "", sealed, open_any)
        bindings = {name.rpartition("/")[0] for name in sealed} - {""}
        by_binding: dict[str, LookUp] = {each: partial(_within, each, sealed, open_any) for each in bindings}
        known = _Snapshot(epoch, is_first, look_up, mask, Secrets(look_up, mask), by_binding)
        self._snapshots[workspace] = known
        return known

    def _mask(
        self, workspace: str, sealer: Sealer, sealed: dict[str, bytes], look_up: LookUp, unstored: list[str]
    ) -> Mask:
        # Asking for the signing key would make a key file. Without one, nothing can be opened either.
        names = {*sealed, SIGNING_KEY} if sealer.source.has_sealing_keys() else set()
        source, known = (sealer, sealed, names, unstored), self._masks.get(workspace)
        if known is not None and known[0] == source:
            return known[1]
        opened = []
        for name in names:
            with suppress(PermanentError, StoreError):
                opened.append(look_up(name))
        mask = Mask(each for each in (*opened, *unstored) if len(each.strip()) >= MIN_MASKED_CHARACTERS)
        if len(opened) == len(names):  # Or the right key file may yet be put back.
            self._masks[workspace] = source, mask
        return mask


def _within(binding: str, sealed: dict[str, bytes], open_any: LookUp, name: str) -> str:
    """No call reaches another binding's secret by spelling out its name."""
    if "/" in name:
        raise PermanentError("a call asks for a secret by its name alone, with no binding")
    own = f"{binding}/{spelling(name)}"
    return open_any(own if own in sealed else name)


def _open(sealer: Sealer, sealed: dict[str, bytes], otherwise: LookUp, name: str) -> str:
    if (kept := spelling(name)) not in sealed:
        try:
            return otherwise(name)
        except PermanentError:
            if kept != SIGNING_KEY:
                raise
        return signing_key(sealer.derive("webhook signing"))
    try:
        return sealer.unseal(sealed[kept], f"secret/{kept}")
    except StoreError as error:
        raise PermanentError(f"{error}, or set the secret '{name}' again") from None


def _not_set(name: str) -> str:
    raise PermanentError(f"the secret '{name}' is not set; set it with `threadwork secret set {name}`")


def spelling(name: str) -> str:
    """Names that are one variable in the environment are one secret in the store."""
    binding, slash, own = name.rpartition("/")
    return name_key(binding) + slash + own.strip().lower().replace("-", "_")
