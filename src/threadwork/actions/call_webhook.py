"""Calls a URL. `features/webhooks/skill.py` makes the call."""

from threadwork.actions.base import Action, CallSkill, Effect, Outcome
from threadwork.plan.signatures import Key, Signature
from threadwork.plan.types import ANY, INTEGER, OBJECT, STRING, Type, object_of

SKILL = "(call_webhook)"
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class CallWebhook(Action):
    signature = Signature(
        "call_webhook",
        "Sends a signed HTTP request.",
        {
            "url": Key("Where to send it.", form="url", required=True, secrets=True),
            "base": Key("A prefix that the URL must stay under.", form="prefix"),
            "method": Key("POST by default.", Type("enum", values=METHODS)),
            "headers": Key("Further headers, by name.", form="headers", secrets=True),
            "body": Key("The body, as text.", form="body", secrets=True),
            "json": Key("The body, as a value that is sent as JSON.", ANY, form="document", secrets=True),
            "accept": Key("Statuses beyond 2xx that do not fail the step, or `any`.", form="statuses"),
        },
        output=object_of(status=INTEGER, headers=OBJECT, body=STRING, json=ANY),
        at_most_one_of=("body", "json"),
        timeout_ms=10_000,
        max_attempts=8,
    )
    calls_out = True
    sends_http = True

    def start(self, effect: Effect) -> Outcome:
        return CallSkill(SKILL, effect.arguments)


ACTION = CallWebhook()
