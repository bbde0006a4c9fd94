"""From a message to a run of each workflow that listens, or else to a dead letter."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from threadwork.errors import InvalidError, NotFoundError
from threadwork.features.brokers.adapters.base import Message
from threadwork.net import content
from threadwork.net.content import TooLargeError
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.letters import Attempt, Delivery
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.starts import trigger_data
from threadwork.runtime.storage import Storage
from threadwork.schemas.json_values import MAX_BYTES, to_json
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Binding, Bindings
from threadwork.workflows.triggers.deliveries import NO_RUN
from threadwork.workflows.triggers.fields import first_taker, with_payload
from threadwork.workflows.triggers.launcher import Fired
from threadwork.workflows.triggers.triggers import Triggers

QUEUE = "queue"
"""The kind of a message's dead letter."""
_INTENDED = ("filtered", "dropped", "superseded")
"""The misses that a workflow's file asks for. After any other, the message is kept."""


class _Kept(msgspec.Struct, omit_defaults=True):
    """The payload of a dead letter."""

    binding: int | None
    id: str | None
    headers: dict[str, str]
    body: str = ""
    body_base64: str = ""


class Intake:
    def __init__(
        self,
        storage: Storage,
        bindings: Bindings,
        authority: Authority,
        triggers: Triggers,
        dead_letters: DeadLetters,
        announcer: Announcer,
    ) -> None:
        self._storage, self._bindings, self._authority = storage, bindings, authority
        self._triggers, self._dead_letters, self._announcer = triggers, dead_letters, announcer

    def workspaces(self) -> set[str]:
        """Those in which a workflow listens to a queue."""
        return {each.version.workspace for each, _ in self._bindings.listening("queue")}

    def listeners(self, workspace: str) -> dict[str, list[Binding]]:
        """By queue."""
        found: dict[str, list[Binding]] = {}
        for binding, positions in self._bindings.listening("queue"):
            plan = binding.version.plan
            if binding.version.workspace == workspace and plan.enabled:
                for queue in dict.fromkeys(plan.triggers[each].queue for each in positions):
                    found.setdefault(queue, []).append(binding)
        return found

    def runnable(self, workspace: str, queue: str) -> list[Binding]:
        """That an owner has lost a right is found, and told, with the next message."""
        with self._storage.runs.reading():
            bindings = self.listeners(workspace).get(queue, [])
            return [each for each in bindings if not (each.suspended and self._authority.lack(each))]

    def tell(self, workspace_id: str, queue: str, text: str) -> None:
        """A job: tells the owners of the workflows that listen to the queue."""
        workspace = self._storage.workspaces.known(workspace_id)
        owners = dict.fromkeys(each.owner for each in self.listeners(workspace_id).get(queue, ()))
        members = (workspace.members.get(owner) for owner in owners)
        self._announcer.notify(workspace, (each for each in members if not each.removed), "queue", text)

    def pending_runs(self, bindings: Sequence[Binding]) -> int:
        """Those that work, or wait for their turn. One that waits for a person or a timer is no load."""
        places = ", ".join("?" * len(bindings))
        count: int = self._storage.db.value(
            f"SELECT count(*) FROM runs WHERE ended_at_ms IS NULL AND binding IN ({places})"
            " AND (status <> 'waiting' OR EXISTS (SELECT 1 FROM backlog WHERE run = runs.number)"
            " OR EXISTS (SELECT 1 FROM held_calls WHERE run = runs.number))",
            [binding.id for binding in bindings],
        )
        throttled = self._storage.db.value(
            f"SELECT SUM(events) FROM held_lines WHERE kind = 'throttle' AND binding IN ({places})",
            [binding.id for binding in bindings],
        )
        return count + int(throttled or 0)

    def count_taken(self, workspace: str, queue: str, messages: Sequence[Message]) -> int:
        """How many at the head have come again, and been taken by every workflow."""
        deliveries, now = self._triggers.deliveries, self._storage.commits.now
        bindings = self.listeners(workspace).get(queue, [])
        for count, message in enumerate(messages):
            ids = [f"{queue}/{message.id}"]
            may_be_known = bindings and message.redelivered and message.id
            if not may_be_known or not all(deliveries.taken_by(each.id, ids, now) for each in bindings):
                return count
        return len(messages)

    def take(self, workspace: str, queue: str, messages: Sequence[Message], max_bytes: int) -> bool:
        """A job. False if no workflow can run any more, so that the messages must stay with the broker."""
        bindings = self.listeners(workspace).get(queue, [])
        if all(self._authority.review(binding) for binding in bindings):
            return False
        for message in messages:
            for binding in bindings:
                if len(message.body) > max_bytes:
                    cause = f"it has {len(message.body):,} bytes, and max_message_bytes is {max_bytes:,}"
                    self._keep(binding, queue, message, "too_large", cause)
                    continue
                try:
                    self._deliver(binding, queue, message, max_bytes)
                except _RefusedError as refused:
                    self._keep(binding, queue, message, refused.reason, str(refused))
        return True

    def _deliver(self, binding: Binding, queue: str, message: Message, max_bytes: int) -> Fired:
        if message.fault:
            raise _RefusedError("unreadable", message.fault)
        try:
            payload = to_json(msgspec.json.decode(_text_of(message, max_bytes)), "the body")
            headers = to_json(message.headers, "the headers")
        except TooLargeError as error:
            raise _RefusedError("too_large", str(error)) from None
        except RecursionError:
            raise _RefusedError("unreadable", "the body is nested too deeply") from None
        except (msgspec.DecodeError, InvalidError) as error:
            raise _RefusedError("unreadable", str(error)) from None
        declared = binding.version.plan.triggers
        # A dead letter may be replayed to a version that has moved to another source.
        positions = [at for at, each in enumerate(declared) if each.queue == queue] or None
        if self._is_doubted(binding, queue, message) and self._could_do_harm(
            binding, positions or [], payload, headers
        ):
            cause = (
                "it came again and has no id, so it may have started a run already, and the workflow has a"
                " step that is not repeatable. Replay it if it started none, and drop it otherwise"
            )
            raise _RefusedError("redelivered", cause)
        source = message.id and f"{queue}/{message.id}"
        fired = self._triggers.deliver(binding, payload, headers, source, positions=positions)
        if not fired.taken and fired.outcome not in _INTENDED:
            raise _RefusedError(fired.outcome, fired.message or fired.outcome)
        return fired

    def _is_doubted(self, binding: Binding, queue: str, message: Message) -> bool:
        """Whether it may have started a run already. Notes its likeness, for the next time."""
        if message.id is not None or not message.likeness:
            return message.id is None and message.redelivered
        deliveries, now = self._triggers.deliveries, self._storage.commits.now
        mark = f"likeness/{queue}/{message.likeness}"
        is_doubted = message.redelivered and deliveries.taken_by(binding.id, [mark], now) is not None
        deliveries.take(binding, mark, NO_RUN, now)
        return is_doubted

    def _could_do_harm(
        self, binding: Binding, positions: list[int], payload: Any, headers: dict[str, str]
    ) -> bool:
        """Whether a second run could repeat a step that is not repeatable, in a canary or a child too."""
        trigger = with_payload(trigger_data(binding.channel, self._storage.commits.now), payload, headers)
        for share in self._bindings.shares(binding):
            with suppress(InvalidError, NotFoundError):  # It could start no run either.
                family = self._storage.versions.with_children(share.version)
                nodes = (node for version in family for node in version.plan.nodes)
                repeatable = all(node.repeatable for node in nodes)
                if not repeatable and first_taker(share, positions, trigger) is not None:
                    return True
        return False

    def _keep(self, binding: Binding, queue: str, message: Message, reason: str, cause: str) -> None:
        now = self._storage.commits.now
        if message.id is not None:
            mark = f"dead letter/{queue}/{message.id}"
            if self._triggers.deliveries.taken_by(binding.id, [mark], now):
                return
            self._triggers.deliveries.take(binding, mark, NO_RUN, now)
        kept = _Kept(binding.id, message.id, with_payload({}, None, message.headers)["headers"])
        try:
            kept.body = to_json(message.body.decode())
        except (UnicodeDecodeError, InvalidError):
            kept.body_base64 = b64encode(message.body).decode()
        letter = Delivery(
            id=message.id or "",
            workspace=binding.version.workspace,
            kind=QUEUE,
            endpoint=f"queue:{queue}",
            target=binding.version.name,
            payload=msgspec.to_builtins(kept),
            channel=binding.channel,
            owner=binding.owner,
        )
        self._dead_letters.add(letter, reason, [Attempt(now, reason, cause)])

    def replay(self, letter: Delivery) -> str | None:
        """To the binding as it is now, and whatever the message's size."""
        kept = msgspec.convert(letter.payload, _Kept)
        binding = self._bindings.get(kept.binding or 0)
        if binding is None:
            raise NotFoundError(f"the workflow '{letter.target}' is no longer active")
        message = Message(kept.id, kept.body.encode() or b64decode(kept.body_base64), kept.headers)
        if not (fired := self._deliver(binding, letter.endpoint.partition(":")[2], message, MAX_BYTES)).taken:
            raise InvalidError(f"the filter or the concurrency of {binding.label} turns it away")
        return fired.run


class _RefusedError(InvalidError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def _text_of(message: Message, max_bytes: int) -> str:
    """Raises `InvalidError` or `TooLargeError`.

    Brokers give `content-encoding` no meaning. Some clients name a compression there, and others a charset.
    """
    body, content_type = message.body, message.headers.get("content-type", "")
    encoding = message.headers.get("content-encoding", "")
    if content.is_compressed(encoding):
        body = content.decompress(body, encoding, max_bytes)
    elif encoding and "charset" not in content_type.lower() and (charset := content.codec(encoding)):
        content_type = f"application/json; charset={charset}"
    return content.decode(body, content_type)
