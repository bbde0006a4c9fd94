"""The built-in skill behind `call_webhook`: fills in the secrets, signs, sends, and reads the answer."""

import asyncio
from functools import partial
from typing import Any

import msgspec

from threadwork.actions.call_webhook import METHODS, SKILL
from threadwork.errors import InvalidError, StoreError
from threadwork.net.bodies import encoded, fill_body, fill_document, fill_headers
from threadwork.net.client import HttpClient
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import rejection
from threadwork.net.rotating_keys import RotatingKeys
from threadwork.net.signing import signed_headers
from threadwork.net.transport import Answer, Request
from threadwork.net.urls import fill_url
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import Receiver
from threadwork.runtime.outbox.call_slots import MAX_IN_ALL
from threadwork.runtime.outbox.letters import STEP
from threadwork.runtime.outbox.step_calls import Departure, StepCalls
from threadwork.runtime.secrets import SIGNING_KEY, SecretStore
from threadwork.schemas.json_values import to_json
from threadwork.skills.base import Context, PermanentError, Skill
from threadwork.skills.secrets import Secrets


class WebhookSkill(Skill):
    name = SKILL
    capacity = MAX_IN_ALL

    def __init__(
        self, commits: CommitLoop, http: HttpClient, step_calls: StepCalls, hooks: Hooks, secrets: SecretStore
    ) -> None:
        self._commits, self._http, self._step_calls, self._hooks = commits, http, step_calls, hooks
        self._secrets = secrets

    async def call(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        departure = arguments.get("departure")
        if not isinstance(departure, Departure):
            raise PermanentError("use the action call_webhook")
        report = partial(self._ended, departure)
        try:
            output = await self._call(departure, context)
        except DeliveryError as error:
            self._commits.post(partial(report, error))
            raise
        except asyncio.CancelledError:
            waited_ms = self._commits.clock.now() - departure.began_at_ms
            timed_out = departure.timeout_ms is not None and waited_ms >= departure.timeout_ms
            unanswered = DeliveryError("timed_out", "no answer in time", reach="unknown")
            self._commits.post(partial(report, unanswered if timed_out else refusal("cancelled", "")))
            raise
        self._commits.post(partial(report, None))
        return output

    def _ended(self, departure: Departure, error: DeliveryError | None) -> None:
        receiver = Receiver(departure.workspace, STEP, departure.endpoint)
        self._hooks.observer.attempted(receiver, error is None, departure.wanted_at_ms, departure.began_at_ms)
        self._step_calls.ended(departure, error)

    async def _call(self, departure: Departure, context: Context) -> dict[str, Any]:
        secrets = Secrets(context.secret, context.mask)
        try:
            rotating = await self._commits.patiently(partial(self._rotating_keys, departure.workspace))
            answer = await self._http.send(self._request(departure, context, secrets, rotating))
        except (PermanentError, StoreError) as error:
            raise refusal("secret_missing", str(error)) from None
        except DeliveryError as error:
            error.args = (secrets.scrub(str(error)),)
            raise
        output = _output(answer, secrets)
        accept = departure.arguments.get("accept", ())
        if 200 <= answer.status < 300 or accept == "any" or answer.status in accept:
            return output
        raise rejection(
            msgspec.structs.replace(answer, text=output["body"]), self._commits.clock.now(), output
        )

    async def _rotating_keys(self, workspace: str) -> RotatingKeys | None:
        return self._secrets.rotating_keys(workspace)

    def _request(
        self, departure: Departure, context: Context, secrets: Secrets, rotating: RotatingKeys | None
    ) -> Request:
        arguments = departure.arguments
        if (method := str(arguments.get("method", "POST")).upper()) not in METHODS:
            raise refusal("invalid_method", f"the method {method[:40]!r} is not one of {', '.join(METHODS)}")
        url = fill_url(arguments["url"], arguments.get("base"), secrets.get)
        headers, body = fill_headers(arguments.get("headers", {}), secrets.get), ""
        if "json" in arguments:
            body, headers["content-type"] = fill_document(
                arguments["json"], headers.get("content-type"), secrets.get
            )
        elif "body" in arguments:
            body, headers["content-type"] = fill_body(
                arguments["body"], headers.get("content-type"), secrets.get
            )
        sent = encoded(body, headers.get("content-type"))
        now_ms = self._commits.clock.now()
        signed = signed_headers(secrets.get(SIGNING_KEY), url, context.effect_id, sent, now_ms, rotating)
        if context.traceparent is not None:
            headers.setdefault("traceparent", context.traceparent)
        return Request(
            method=method,
            url=url,
            headers=signed | headers,
            body=sent,
            timeout_seconds=None,
            id=context.effect_id,
            attempt=context.attempt,
            step=departure.step,
        )


def _output(answer: Answer, secrets: Secrets) -> dict[str, Any]:
    try:
        parsed = to_json(msgspec.json.decode(answer.text))
    except (msgspec.DecodeError, RecursionError, InvalidError):
        parsed = None
    scrubbed = secrets.scrub(parsed)
    # JSON can spell a text in endless ways, so a body that held a secret is written anew.
    body = secrets.scrub(answer.text if scrubbed == parsed else msgspec.json.encode(scrubbed).decode())
    return {"status": answer.status, "headers": secrets.scrub(answer.headers), "body": body, "json": scrubbed}
