"""`/asyncapi.json`, against the schema that the AsyncAPI Initiative publishes."""

import json
from pathlib import Path

import jsonschema
import msgspec
import pytest
from features.brokers.office import LISTENER, toml
from serving import served
from waiting import until

from threadwork.app.config import load_config
from threadwork.workspace.timeline.cloud_events import TYPES

SCHEMA = Path(__file__).parents[3] / "build" / "asyncapi-3.0.0.json"


@pytest.fixture
async def server(broker, tmp_path):
    (path := tmp_path / "threadwork.toml").write_text(toml(orders=broker.table))
    async with served(tmp_path / "data", options={"config": load_config(path)}) as server:
        await server.operator.workflows.publish(json.dumps(LISTENER))

        async def configured():
            return (await server.client().queues.all())[0].kind

        await until(configured)
        yield server


def references(value):
    if isinstance(value, dict):
        yield from [value["$ref"]] if "$ref" in value else ()
        value = [*value.values()]
    for item in value if isinstance(value, list) else ():
        yield from references(item)


@pytest.mark.parametrize("token", [None, ""], ids=["without a token", "as an admin"])
async def test_the_document_is_valid(server, token):
    if not SCHEMA.exists():
        pytest.skip(".ci/services fetches the AsyncAPI schema")
    document = (await server.request("GET", "/asyncapi.json", token=token)).value
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text()))
    validator.validate(document)
    assert not validator.is_valid(document | {"operations": {"x": {"action": "shout"}}})
    for reference in references(document):
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
    assert document["channels"]["subscriptions"]["messages"].keys() == {*TYPES.values()}


async def test_a_real_event_fits_its_message_and_no_other(server):
    document = (await server.request("GET", "/asyncapi.json", token=None)).value
    await server.operator.channels.post("general", "hello")
    headers = {"Authorization": f"Bearer {server.token}"}
    async with server.http.ws_connect(
        f"{server.url}/api/v1/events?after=0&type=message", headers=headers
    ) as socket:
        while "data" not in (event := msgspec.json.decode(await socket.receive_str())):
            pass
    components = document["components"]
    fitting = [
        name
        for name in TYPES.values()
        if jsonschema.Draft7Validator(
            components["messages"][name]["payload"] | {"components": components}
        ).is_valid(event)
    ]
    assert fitting == ["threadwork.message.posted"]


async def test_only_an_admin_of_its_workspace_learns_of_a_queue(server, broker):
    async def get(token):
        return await server.request("GET", "/asyncapi.json", token=token)

    public, own = (await get(None)).value, (await get(server.token)).value
    assert own["channels"]["queue.orders"]["x-workflows"] == ["listener"]
    assert broker.address not in json.dumps(own)
    assert "orders" not in json.dumps(public) and "listener" not in json.dumps(public)
    assert (await get(await server.other_workspace())).value == public
    assert (await get(await server.member("bo"))).status == 403
    assert (await get("unknown")).status == 401
