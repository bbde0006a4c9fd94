"""Waits for a while, or until a time."""

from threadwork.actions.base import Action, Done, Effect, Outcome, Wait
from threadwork.compiler.durations import parse_duration, parse_instant
from threadwork.plan.signatures import Key, Signature
from threadwork.plan.types import NUMBER, object_of


class Delay(Action):
    signature = Signature(
        "delay",
        "Waits for a while, or until a time.",
        {
            "duration": Key("How long to wait.", form="duration"),
            "until": Key("When to go on: an ISO 8601 time with its offset, or Unix seconds.", form="instant"),
        },
        output=object_of(slept_secs=NUMBER),
        one_of=("duration", "until"),
    )
    refusal_code = "expression_error"
    waits = True

    def start(self, effect: Effect) -> Outcome:
        if "until" in effect.arguments:
            alarm = parse_instant(effect.arguments["until"])
        else:
            alarm = effect.now + parse_duration(effect.arguments["duration"])
        return Wait(alarm) if alarm > effect.now else self.alarm(effect)

    def alarm(self, effect: Effect) -> Outcome:
        seconds = (effect.now - effect.started_at) / 1000
        return Done({"slept_secs": int(seconds) if seconds.is_integer() else seconds})


ACTION = Delay()
