"""Publishes a message. `features/brokers/publisher.py` hands it to the broker."""

from typing import Any

import msgspec

from threadwork.actions.base import Action, CallSkill, Effect, Outcome
from threadwork.plan.signatures import Key, Signature
from threadwork.plan.types import ANY, STRING, object_of

SKILL = "(publish)"
ENDPOINT = "queue:"
"""Before a queue's name, it names where a message was to go."""


class Publication(msgspec.Struct, frozen=True):
    """No workflow can write one, so no `run_skill` can pose as another workspace's step."""

    workspace: str
    step: int
    queue: str
    data: Any


class Publish(Action):
    signature = Signature(
        "publish",
        "Publishes a message to a queue of the configuration.",
        {
            "queue": Key("The queue's name.", form="queue", required=True),
            "data": Key("The message, as a value that is sent as JSON.", ANY, required=True),
        },
        output=object_of(id=STRING),
        timeout_ms=40_000,
        max_attempts=8,
    )
    calls_out = True

    def start(self, effect: Effect) -> Outcome:
        arguments = effect.arguments
        publication = Publication(effect.workspace.id, effect.step, arguments["queue"], arguments.get("data"))
        return CallSkill(SKILL, {"publication": publication})


ACTION = Publish()
