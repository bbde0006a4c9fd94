"""Waits until an event is sent to the run."""

from threadwork.actions.base import Action, Effect, Failure, Outcome, Wait
from threadwork.plan.signatures import Key, Signature


class WaitForEvent(Action):
    signature = Signature(
        "wait_for_event",
        "Waits until an event is sent to the run.",
        {"event": Key("The event's name.", form="event", required=True)},
    )
    waits = True

    def start(self, effect: Effect) -> Outcome:
        name = effect.arguments["event"]
        return Wait(event=name) if name else Failure("expression_error", "the event's name is empty")


ACTION = WaitForEvent()
