"""Replays the dead letter of a `publish` whose run went on without it, and so cannot be retried."""

from typing import TYPE_CHECKING

import msgspec

from threadwork.actions.publish import ENDPOINT, Publication
from threadwork.core.records import EffectRequested
from threadwork.net.failures import refusal
from threadwork.runtime.outbox.letters import Delivery
from threadwork.runtime.outbox.outbox import Sender

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class Republisher(Sender):
    kind = "publish"

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    def takes(self, step_letter: Delivery) -> bool:
        return step_letter.endpoint.startswith(ENDPOINT)

    def add(self, step_letter: Delivery) -> None:
        """Inside a job. It keeps the step's effect id, since an attempt of the step may have arrived."""
        self._runtime.outbound.outbox.add(msgspec.structs.replace(step_letter, kind=self.kind))

    async def send(self, delivery: Delivery, attempt: int) -> None:
        """The data is the journal's, because the letter's has its secrets masked."""
        runtime = self._runtime
        if runtime.queues.offline:
            raise refusal("unknown_queue", "this process reaches no broker")
        with runtime.reading():
            run, step = runtime.outbound.dead_letters.of_steps.step_of(delivery)
            arguments = next(
                record.data
                for record, _, _ in runtime.journal.read(run.chain)
                if isinstance(record, EffectRequested) and record.step == step.number and record.data
            )
        publication = Publication(delivery.workspace, step.number, arguments["queue"], arguments.get("data"))
        await runtime.queues.skill.publish(publication, msgspec.json.encode(publication.data), delivery.id)
