"""From a request to its answer: read within limits, verified, deduplicated, committed with its run."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import unquote

from threadwork.errors import (
    ForbiddenError,
    InvalidError,
    NotFoundError,
    RateLimitedError,
    StoreError,
    ThreadworkError,
)
from threadwork.features.webhooks.attachments import Attachments
from threadwork.features.webhooks.hooks import Hook, HookAddresses
from threadwork.net.content import TooLargeError
from threadwork.net.inbound.requests import HookResponse, Request
from threadwork.runtime.files import FileStore
from threadwork.runtime.storage import Storage
from threadwork.schemas.json_values import to_json
from threadwork.workflows.bindings import Bindings
from threadwork.workflows.triggers.launcher import Fired
from threadwork.workflows.triggers.pressure import Pressure
from threadwork.workflows.triggers.triggers import Triggers

MAX_HELD_BYTES = 256 * 1024 * 1024
"""Of all bodies that are being read, or wait for their commit."""
MAX_UNCOMMITTED = 5_000
"""Half of what the commit loop holds, so that people can still act during a flood."""
_SHARES = 50
"""A workspace may have so small a share of them, whatever the others have."""
RETRY_AFTER_SECONDS = 5
_IDS_PER_QUERY = 256


class Intake:
    def __init__(
        self,
        storage: Storage,
        addresses: HookAddresses,
        bindings: Bindings,
        triggers: Triggers,
        files: FileStore,
        max_backlog: int,
    ) -> None:
        self._commits, self._addresses, self._bindings = storage.commits, addresses, bindings
        self._triggers, self._pressure = triggers, Pressure(storage.db, max_backlog)
        self._files = files
        self._held_bytes, self._uncommitted = 0, Counter[str]()
        self._is_remote = storage.db.spans_machines
        """Then a delivery reads nothing before its job, which checks again whatever has changed."""
        self._waiting: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """By hook, the delivery ids whose jobs have yet to run."""

    def active(self, hook_id: str, *, looks: bool = True) -> Hook:
        if looks:
            self._commits.look_for_foreign_commits()
        hook = self._addresses.get(hook_id)
        if hook is None:
            raise NotFoundError("there is no such hook")
        if hook.active is None:
            raise _inactive()
        return hook

    async def receive(
        self,
        hook_id: str,
        headers: Mapping[str, str],
        query: bytes,
        chunks: AsyncIterable[bytes],
        sender: str,
    ) -> HookResponse:
        """Raises a `ThreadworkError` to refuse, and the hook's owner can then see why."""
        hook, parts, size = None, [], 0
        try:
            limit = (hook := self.active(hook_id, looks=not self._is_remote)).max_body_bytes
            _require_within(limit, int(headers.get("content-length", 0)))
            async for chunk in chunks:
                size += len(chunk)
                self._held_bytes += len(chunk)
                _require_within(limit, size)
                self._require_room(0)
                parts.append(chunk)
            request = Request(headers, b"".join(parts), query, limit)
            parts.clear()
            # Read again: a sender who is slow on purpose must not outlast a rotation.
            return await self._answer(self.active(hook_id, looks=not self._is_remote), request)
        except ThreadworkError as error:
            if not isinstance(error, StoreError) and (hook or self._addresses.get(hook_id)):
                self._addresses.refusals.record(hook_id, error, sender)
            raise
        finally:
            self._held_bytes -= size

    async def _answer(self, hook: Hook, request: Request) -> HookResponse:
        scheme, secrets = hook.scheme, self._addresses.secrets(hook)
        try:
            if answer := scheme.probe(request, secrets):
                return answer
            scheme.verify(request, secrets, self._commits.clock.now())
        except ThreadworkError:
            if not self._is_remote or (latest := self.active(hook.id)) == hook:
                raise
            return await self._answer(latest, request)
        if answer := scheme.handshake(request):
            return answer
        ids = scheme.delivery_ids(request)
        # Only a short cut, which spares a duplicate the wait and the limits. The job looks again.
        find_replayed = partial(self._triggers.replayed, hook.active, ids, self._commits.clock.now())
        looks_first = not self._is_remote or request.with_uploads is not None
        if looks_first and (replayed := find_replayed()):
            return scheme.receipt(request, _told(replayed))
        try:
            growth = max(len(request.decompressed) - len(request.body), 0)
            self._require_room(growth)
            payload = scheme.payload(request)
            if not self._pressure.admits(hook.workflow):
                raise _busy("the workflow's backlog of runs is full")
            self._require_room(growth)  # Others may have been let in while that was counted.
            is_flooding = self._uncommitted[hook.workspace] >= MAX_UNCOMMITTED // _SHARES
            if is_flooding and self._uncommitted.total() >= MAX_UNCOMMITTED:
                raise _busy("too many deliveries are waiting to be stored")
        except ThreadworkError:
            if looks_first or not (replayed := find_replayed()):
                raise
            return scheme.receipt(request, _told(replayed))
        self._uncommitted[hook.workspace] += 1
        self._held_bytes += growth
        try:
            deliver = partial(self._commit, hook, request, _without(secrets, request.headers), ids)
            if request.with_uploads is None:
                return scheme.receipt(request, _told(await deliver(payload)))
            attachments = Attachments(self._files, hook.workspace, hook.workflow)
            return scheme.receipt(request, _told(await attachments.deliver(payload, deliver)))
        finally:
            self._uncommitted[hook.workspace] -= 1
            self._held_bytes -= growth

    async def _commit(
        self, hook: Hook, request: Request, headers: Mapping[str, str], ids: Sequence[str], payload: Any
    ) -> Fired:
        job = partial(self._deliver, hook, request, to_json(payload, "payload"), headers, ids)
        waiting = self._waiting[hook.id]
        if self._is_remote:
            waiting.update(dict.fromkeys(ids))
        try:
            return await self._commits.submit(job, seldom_fails=True, workspace=hook.workspace)
        finally:
            for each in ids:
                waiting.pop(each, None)

    def _require_room(self, more_bytes: int) -> None:
        if self._held_bytes + more_bytes > MAX_HELD_BYTES:
            raise _busy("the server is reading too many large bodies")

    def _deliver(
        self, hook: Hook, request: Request, payload: Any, headers: Mapping[str, str], ids: Sequence[str]
    ) -> Fired:
        if self._is_remote:
            if (latest := self.active(hook.id)) != hook:
                latest.scheme.verify(request, self._addresses.secrets(latest), self._commits.now)
            waiting = self._waiting[hook.id]
            self._triggers.deliveries.look_ahead(latest.active, ids, [*islice(waiting, _IDS_PER_QUERY)])
            for each in ids:
                waiting.pop(each, None)
        binding = self._bindings.find(hook.workflow, hook.binding)
        if binding is None:
            raise _inactive()
        positions = binding.version.plan.triggers_on("webhook")
        return self._triggers.deliver(binding, payload, headers, *ids, positions=positions)


def _told(fired: Fired) -> dict[str, Any]:
    """What the owner can fix is refused, so that a sender who retries loses nothing."""
    if fired.run is not None:
        return {"run_id": fired.run}
    if fired.taken or fired.outcome in ("filtered", "dropped", "superseded"):
        return {"run_id": None, "reason": fired.outcome}
    if fired.no_room:
        raise _busy("too many events wait for a run to take them")
    if fired.outcome in ("filter_error", "invalid_input"):
        raise InvalidError(fired.message)
    raise ForbiddenError("the workflow may not run just now; `threadwork workflows NAME` tells its owner why")


def _without(secrets: Sequence[str], headers: Mapping[str, str]) -> dict[str, str]:
    """A proxy may repeat the URL, and with it `?secret=`, in a header of any name."""
    kept = dict(headers)
    for name, value in headers.items():
        plain = unquote(value) if "%" in value else value
        for telltale in ("secret=", "access_token=", *secrets):
            if telltale in plain:
                kept.pop(name, None)
    return kept


def _require_within(limit: int, size: int) -> None:
    if size > limit:
        raise TooLargeError(f"a body for this hook has at most {limit:,} bytes; its `max_body` sets that")


def _busy(cause: str) -> RateLimitedError:
    return RateLimitedError(cause, RETRY_AFTER_SECONDS)


def _inactive() -> NotFoundError:
    return NotFoundError("this hook's workflow has no active version with a webhook trigger")
