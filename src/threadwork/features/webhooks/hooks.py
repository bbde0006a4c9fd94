"""The address and the secrets of each webhook trigger."""

import secrets
import string
from functools import lru_cache

import msgspec

from threadwork.errors import InvalidError, StoreError
from threadwork.features.webhooks.refusals import Refusals
from threadwork.net.inbound.scheme import Scheme
from threadwork.net.inbound.schemes import SCHEMES
from threadwork.plan.workflow import Trigger
from threadwork.runtime.runs.versions import Version
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.schemas.json_values import MAX_BYTES
from threadwork.schemas.workflow_views import HookAddress

SECRET_CHARACTERS = range(16, 1025)
DEFAULT_OVERLAP_MS = 86_400_000
MAX_OVERLAP_MS = 30 * 86_400_000
_CACHED_SECRETS = 4096


class Hook(msgspec.Struct, frozen=True):
    id: str
    workspace: str
    workflow: int
    binding: str
    sealed: bytes
    previous_sealed: bytes | None
    previous_until_ms: int
    active: int | None
    """The id of its binding, while that is active with a webhook trigger."""
    trigger: Trigger
    """The first of the active version's webhook triggers, or else of the latest's."""

    @property
    def path(self) -> str:
        return f"/hooks/{self.id}"

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.trigger.verify]

    @property
    def max_body_bytes(self) -> int:
        return min(self.trigger.max_body_bytes or self.scheme.max_body_bytes, MAX_BYTES)


class HookAddresses:
    def __init__(self, storage: Storage, secret_store: SecretStore) -> None:
        self._db, self._commits, self._versions = storage.db, storage.commits, storage.versions
        self._secrets = secret_store
        self._opened = lru_cache(_CACHED_SECRETS)(self._open)
        self._epoch = -1
        self._active: dict[str, Hook] = {}
        self.refusals = Refusals(self._db, self._commits)

    def get(self, hook_id: str) -> Hook | None:
        """Asked twice for every request. Whoever changes an active one calls `CommitLoop.invalidate`."""
        if self._epoch != (epoch := self._commits.epoch):
            self._epoch, self._active = epoch, {}
        active = self._active  # The epoch may end during the query.
        hook = active.get(hook_id) or self._where("hooks.id = ?", hook_id)
        if hook is not None and hook.active is not None:
            active[hook_id] = hook
        return hook

    def find(self, workflow: int, binding: str) -> Hook | None:
        return self._where("hooks.workflow = ? AND binding = ?", workflow, binding)

    def provide(self, version: Version, binding: str) -> Hook | None:
        """Inside a job: the hook of a version that has a webhook trigger, made if it is the first."""
        if not version.plan.triggers_on("webhook"):
            return None
        if found := self.find(version.workflow, binding):
            return found
        hook_id = secrets.token_hex(16)
        self._db.execute(
            "INSERT INTO hooks (id, workflow, binding, sealed) VALUES (?, ?, ?, ?)",
            (hook_id, version.workflow, binding, self._seal(version.workspace, hook_id, _new_secret())),
        )
        return self.get(hook_id)

    def address(self, version: Version, binding: str) -> HookAddress | None:
        """As `provide`, for the one who publishes."""
        hook = self.provide(version, binding)
        return None if hook is None else HookAddress(hook.path, self.secrets(hook)[0])

    def secrets(self, hook: Hook) -> list[str]:
        """Those that hold now, the present one first."""
        sealed = [hook.sealed]
        if hook.previous_sealed is not None and self._commits.clock.now() < hook.previous_until_ms:
            sealed.append(hook.previous_sealed)
        return [self._opened(hook.workspace, hook.id, each) for each in sealed]

    def rotate(self, hook: Hook, secret: str | None, overlap_ms: int | None) -> None:
        """Inside a job. To give the present secret again can only shorten the overlap that has begun."""
        overlap_ms = DEFAULT_OVERLAP_MS if overlap_ms is None else overlap_ms
        if not 0 <= overlap_ms <= MAX_OVERLAP_MS:
            raise InvalidError("the overlap is between 0 and 30 days")
        secret = _new_secret() if secret is None else _checked(secret.strip(), hook.scheme)
        previous, until_ms = hook.sealed, self._commits.now + overlap_ms
        try:
            if secret == self.secrets(hook)[0]:
                previous, until_ms = hook.previous_sealed or previous, min(until_ms, hook.previous_until_ms)
        except StoreError:
            until_ms = 0  # Its key is lost, and this is the way to a hook that works again.
        self._db.execute(
            "UPDATE hooks SET sealed = ?, previous_sealed = ?, previous_until_ms = ? WHERE id = ?",
            (self._seal(hook.workspace, hook.id, secret), previous, until_ms, hook.id),
        )
        self._commits.invalidate()

    def _seal(self, workspace: str, hook_id: str, secret: str) -> bytes:
        return self._secrets.sealer(workspace).seal(secret, f"hook/{hook_id}")

    def _open(self, workspace: str, hook_id: str, sealed: bytes) -> str:
        return self._secrets.sealer(workspace).unseal(sealed, f"hook/{hook_id}")

    def _where(self, condition: str, *parameters: str | int) -> Hook | None:
        row = self._db.one(
            "SELECT hooks.id, hooks.workflow, binding, sealed, previous_sealed, previous_until_ms,"
            " bindings.id, version FROM hooks LEFT JOIN bindings"
            " ON bindings.workflow = hooks.workflow AND name = hooks.binding AND EXISTS"
            " (SELECT 1 FROM binding_triggers AS own WHERE own.binding = bindings.id AND kind = 'webhook')"
            f" WHERE {condition}",
            parameters,
        )
        if row is None:
            return None
        hook_id, workflow, binding, sealed, previous, until_ms, active, version_id = row
        versions = self._versions
        version = versions.numbered(workflow, None) if active is None else versions.get(version_id)
        trigger = next((each for each in version.plan.triggers if each.on == "webhook"), Trigger("webhook"))
        return Hook(
            hook_id, version.workspace, workflow, binding, sealed, previous, until_ms, active, trigger
        )


def _new_secret() -> str:
    """It suits every scheme: as base64 it is 33 bytes, and it needs no escaping in a URL or a shell."""
    return "whsec_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(44))


def _checked(secret: str, scheme: Scheme) -> str:
    if len(secret) not in SECRET_CHARACTERS or not secret.isprintable():
        least, most = SECRET_CHARACTERS[0], SECRET_CHARACTERS[-1]
        raise InvalidError(f"a hook's secret is one line of {least} to {most:,} characters")
    if not scheme.can_use(secret):
        raise InvalidError("a Standard Webhooks secret is whsec_ followed by base64")
    return secret
