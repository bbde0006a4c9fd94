"""`/asyncapi.json`: the events, hooks and queues, as AsyncAPI 3.0.

Without a token it is the same on every server. An admin's token adds a channel for each of their queues.
"""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from litestar import Request, get

from threadwork.schemas.queues import QueueView
from threadwork.server.authentication import caller_of
from threadwork.server.streams.routes import PATH as EVENTS_PATH
from threadwork.workspace.timeline.cloud_events import HEARTBEAT, TYPES, CloudEvent

_EVENTS = [*TYPES.values()]
_SIGNED = {
    "webhook-id": "The same in every attempt, so that a duplicate can be known.",
    "webhook-timestamp": "Unix seconds.",
    "webhook-signature": "A Standard Webhooks signature.",
}


@get("/asyncapi.json", summary="Describe the events, hooks and queues")
async def asyncapi(request: Request[Any, Any, Any]) -> dict[str, Any]:
    if "authorization" not in request.headers:
        return _document(())
    caller = await caller_of(request)
    caller.require_scope("admin")
    return _document(await caller.admit().queues.all())


def _document(queues: Sequence[QueueView]) -> dict[str, Any]:
    (event,), schemas = msgspec.json.schema_components(
        [CloudEvent], ref_template="#/components/schemas/{name}"
    )
    channels = {
        "events": _channel(
            EVENTS_PATH,
            "The timeline, as server-sent events or on a WebSocket. It needs a bearer token.",
            [*_EVENTS, HEARTBEAT],
        ),
        "subscriptions": _channel(None, "Posted to each subscription's URL, with a signature.", _EVENTS),
        "hooks": _channel("/hooks/{id}", "A verified POST starts a run, and is answered 202.", ["hook"])
        | {"parameters": {"id": {"description": "`threadwork hook show` gives it."}}},
        "queues": _channel(None, "Any queue of the server's configuration.", ["queued"]),
    }
    uses = [("send", "events"), ("send", "subscriptions"), ("receive", "hooks")]
    uses += [("receive", "queues"), ("send", "queues")]
    for queue in queues:
        if queue.kind is not None:
            name = f"queue.{queue.name}"
            channels[name] = _channel(None, f"The {queue.kind} queue '{queue.name}'.", ["queued"])
            channels[name]["x-workflows"] = queue.workflows
            uses += [("send", name), ("receive", name)] if queue.workflows else [("send", name)]
    messages = {name: _event(name, event) for name in (*_EVENTS, HEARTBEAT)}
    messages["hook"] = {
        "summary": "JSON, a form post or a CloudEvent. It becomes `trigger.payload`.",
        "description": "These headers are the default. A hook may verify GitHub's, Stripe's or Slack's.",
        "headers": _headers(_SIGNED),
        "payload": {},
    }
    messages["queued"] = {
        "summary": "Any JSON value: the `data` of a `publish` step, or `trigger.payload`.",
        "headers": _headers(
            {"threadwork-id": "A step's effect id. RabbitMQ has it as `message_id`, NATS as `Nats-Msg-Id`."}
        ),
        "payload": {},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Threadwork", "version": version("threadwork")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": {
            f"{action}.{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for action, name in uses
        },
        "components": {"messages": messages, "schemas": schemas},
    }


def _channel(address: str | None, description: str, messages: Sequence[str]) -> dict[str, Any]:
    references = {name: {"$ref": f"#/components/messages/{name}"} for name in messages}
    return {"address": address, "description": description, "messages": references}


def _event(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    payload = {"allOf": [schema, {"properties": {"type": {"const": name}}}]}
    return {"name": name, "contentType": "application/cloudevents+json", "payload": payload}


def _headers(descriptions: dict[str, str]) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": text} for name, text in descriptions.items()}
    return {"type": "object", "properties": properties}


handlers = [asyncapi]
