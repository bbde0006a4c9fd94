"""Subscriptions: the events of runs, approvals and tasks, sent through the outbox as signed CloudEvents."""

import re
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import msgspec

from threadwork.core.records import StepNoted
from threadwork.errors import ConflictError, NotFoundError, StoreError
from threadwork.net.client import HttpClient
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import rejection
from threadwork.net.signing import signed_headers, signing_key
from threadwork.net.transport import Request
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.letters import Delivery
from threadwork.runtime.outbox.outbox import Outbox, Sender
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.schemas.delivery import LetterView
from threadwork.schemas.members import StrandedItem
from threadwork.skills.masking import Mask
from threadwork.skills.secrets import Secrets
from threadwork.workspace.members import Member
from threadwork.workspace.timeline import cloud_events
from threadwork.workspace.timeline.cloud_events import CloudEvent
from threadwork.workspace.timeline.timeline import Entry
from threadwork.workspace.workspaces import Workspace

_GONE = 410
_LIKE_A_TOKEN = re.compile(r"[^/?&=]{12,}")
"""A part of a path or a query, which a receiver may quote alone."""


class Subscription(msgspec.Struct, frozen=True):
    id: str
    owner: str
    url: str
    """As it is shown: with `*` for its path and query, where many receivers put their token."""
    kinds: list[int]
    workflow: str | None
    sealed: bytes
    """The signing key and the whole URL."""
    enabled: bool
    created_at_ms: int


class Subscriptions(Sender):
    kind = "subscription"

    def __init__(
        self,
        storage: Storage,
        secrets: SecretStore,
        http: HttpClient,
        outbox: Outbox,
        dead_letters: DeadLetters,
    ) -> None:
        self._db, self._commits, self._workspaces = storage.db, storage.commits, storage.workspaces
        self._secrets, self._http, self._outbox, self._dead_letters = secrets, http, outbox, dead_letters
        self._runs = storage.runs
        self._known: dict[str, tuple[int, dict[str, Subscription]]] = {}

    def all(self, workspace: str) -> dict[str, Subscription]:
        epoch = self._commits.epoch
        known = self._known.get(workspace)
        if known is None or known[0] != epoch:
            rows = self._db.all(
                "SELECT id, owner, url, kinds, workflow, sealed, enabled, created_at_ms FROM subscriptions"
                " WHERE workspace = ? ORDER BY number",
                (workspace,),
            )
            found = {
                id: Subscription(
                    id, owner, url, msgspec.json.decode(kinds), workflow, sealed, bool(enabled), at
                )
                for id, owner, url, kinds, workflow, sealed, enabled, at in rows
            }
            known = self._known[workspace] = epoch, found
        return known[1]

    def get(self, workspace: str, id: str) -> Subscription:
        if (found := self.all(workspace).get(id.strip().lower())) is None:
            raise NotFoundError(f"there is no subscription {id[:80]!r}")
        return found

    def owned_by(self, workspace: Workspace, member: Member) -> list[StrandedItem]:
        owned = (each for each in self.all(workspace.id).values() if each.owner == member.id and each.enabled)
        return [StrandedItem(each.id, "subscription", each.url, []) for each in owned]

    def add(
        self, workspace: str, owner: str, url: str, kinds: list[int], workflow: str | None
    ) -> tuple[Subscription, str]:
        """Inside a job, as are the other changes. Returns it with its signing key."""
        id, key = uuid4().hex[:16], signing_key()
        sealed = self._secrets.sealer(workspace).seal(f"{key} {url}", f"subscription/{id}")
        now, parts = self._commits.now, urlsplit(url)
        shown = f"{parts.scheme}://{parts.netloc}/*"
        self._change(
            "INSERT INTO subscriptions (id, workspace, owner, url, kinds, workflow, sealed, created_at_ms)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(id, workspace, owner, shown, msgspec.json.encode(kinds).decode(), workflow, sealed, now),
        )
        return self.get(workspace, id), key

    def enable(self, subscription: Subscription) -> None:
        self._change("UPDATE subscriptions SET enabled = 1 WHERE id = ?", subscription.id)

    def remove(self, subscription: Subscription) -> None:
        self._change("DELETE FROM subscriptions WHERE id = ?", subscription.id)
        self._outbox.withdraw(self.kind, subscription.id)

    def offer_asked(self, workspace_id: str, entry: Entry, _: object) -> None:
        """Inside the job that stores any event. It takes a request, and a decision."""
        event = entry.event
        if event.kind in events.RUN_KINDS or event.kind not in cloud_events.SUBSCRIBABLE:
            return
        if not self.all(workspace_id) or not event.values(events.TASK_TAG) or event.values(events.NOTICE_TAG):
            return
        workspace = self._workspaces.known(workspace_id)
        if event.pubkey in workspace.keys and (runs := event.values(events.RUN_TAG)):
            self.offer(workspace, entry, self._runs.find(runs[0]).version.name)

    def offer_answered(self, run: LiveRun, record: StepNoted) -> None:
        if record.kind != "answered" or not any(
            events.TASK_ANSWERED in each.kinds for each in self.all(run.row.workspace).values()
        ):
            return
        workspace = self._workspaces.known(run.row.workspace)
        tasks = [
            each
            for each in workspace.tasks.of_run(run.id)
            if (each.step, each.kind, each.state) == (record.step, "task", "answered")
        ]
        if tasks:
            [answer] = (each for each in workspace.tasks.answers(tasks[-1]) if each.counts)
            describe = partial(cloud_events.of_answer, workspace, tasks[-1], answer)
            self._offer(workspace, events.TASK_ANSWERED, run.version.name, describe)

    def offer(self, workspace: Workspace, entry: Entry, workflow: str) -> None:
        """Inside the job that stores the event."""
        self._offer(workspace, entry.event.kind, workflow, partial(cloud_events.of_entry, workspace, entry))

    def _offer(
        self, workspace: Workspace, kind: int, workflow: str, describe: Callable[[], CloudEvent]
    ) -> None:
        """A subscription sees what its owner may read."""
        for each in self.all(workspace.id).values():
            if not each.enabled or kind not in each.kinds or each.workflow not in (None, workflow):
                continue
            owner, event = workspace.members.get(each.owner), describe()
            assert event.data is not None
            event.type, event.data.workflow = cloud_events.SUBSCRIBABLE[kind], workflow
            delivery = Delivery(
                id=f"{each.id}-{event.id.replace('.', '-')}",  # Standard Webhooks allows no point.
                workspace=workspace.id,
                kind=self.kind,
                endpoint=f"{self.kind}:{each.id}",
                target=each.id,
                payload=msgspec.to_builtins(event),
                channel=event.data.channel,
                run=event.data.run,
                owner=each.owner,
            )
            if owner.removed or not owner.is_admin:
                self._disable(delivery, f"{owner.name} is no longer an admin")
            elif self._owner_reads(each, delivery):
                self._outbox.add(delivery)

    async def send(self, delivery: Delivery, attempt: int) -> None:
        with self._runs.reading():  # The row and its key must be of one moment.
            subscription = self.all(delivery.workspace).get(delivery.target)
            sealer = self._secrets.sealer(delivery.workspace)
        if subscription is None or not subscription.enabled:
            raise refusal("disabled", "the subscription is disabled")
        if not self._owner_reads(subscription, delivery):
            raise refusal("channel_closed", "the subscription's owner may not read the event's channel")
        try:
            key, url = sealer.unseal(subscription.sealed, f"subscription/{subscription.id}").split(" ", 1)
        except StoreError as error:
            raise refusal("invalid_key", str(error)) from None
        body = msgspec.json.encode(delivery.payload)
        rotating = self._secrets.rotating_keys(delivery.workspace, subscription.id)
        headers = signed_headers(key, url, delivery.id, body, self._commits.clock.now(), rotating)
        headers["content-type"] = "application/cloudevents+json; charset=utf-8"
        mask = self._secrets.mask(delivery.workspace)
        answer = await self._http.send(
            Request(
                method="POST",
                url=url,
                headers=headers,
                body=body,
                id=delivery.id,
                attempt=attempt,
            )
        )
        if not 200 <= answer.status < 300:
            scrubbed = msgspec.structs.replace(answer, text=_scrubbed(answer.text, key, url, mask))
            raise rejection(scrubbed, self._commits.clock.now())

    def refused(self, delivery: Delivery, error: DeliveryError) -> None:
        if error.status == _GONE:
            self._disable(delivery, "its receiver answered 410 Gone")

    def check_replay(self, delivery: Delivery) -> None:
        if not self.get(delivery.workspace, delivery.target).enabled:
            raise ConflictError(f"subscription {delivery.target} is disabled; enable it first")

    def describe(self, delivery: Delivery, view: LetterView) -> None:
        found = self.all(delivery.workspace).get(delivery.target)
        view.address = found.url if found else None
        view.obstacle = "removed" if found is None else None if found.enabled else "disabled"

    def _owner_reads(self, subscription: Subscription, delivery: Delivery) -> bool:
        """An event may wait for a day, and its dead letter for longer."""
        workspace = self._workspaces.known(delivery.workspace)
        owner = workspace.members.get(subscription.owner)
        return delivery.channel is None or workspace.channels.can_read(
            workspace.channels.get(delivery.channel), owner
        )

    def _disable(self, delivery: Delivery, cause: str) -> None:
        if self._change("UPDATE subscriptions SET enabled = 0 WHERE id = ? AND enabled = 1", delivery.target):
            text = f"Subscription {delivery.target} is disabled: {cause}."
            self._dead_letters.tell(delivery, "subscription", text)

    def _change(self, sql: str, *parameters: object) -> int:
        self._commits.invalidate()
        return self._db.execute(sql, parameters)


def _scrubbed(text: str, key: str, url: str, mask: Mask) -> str:
    secrets, parts = Secrets(str, mask), urlsplit(url)
    tokens = _LIKE_A_TOKEN.findall(f"{parts.path}?{parts.query}")
    for value in (key, url, parts.query, *tokens, *map(unquote, tokens)):
        secrets.get(value)
    return str(secrets.scrub(text))
