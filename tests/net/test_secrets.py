import json
import logging

import aiohttp
import msgspec
import pytest
from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from threadwork import Context, skill
from threadwork.app.operator.workspaces import add_workspace
from threadwork.client import Client
from threadwork.errors import ForbiddenError, InvalidError, NotFoundError
from threadwork.net.signing import signing_key
from threadwork.net.transport import Answer
from threadwork.server.listener import Address, Listener, listening
from threadwork.server.service import Service
from threadwork.skills.python.function import as_skill

PLANTED = 'pLaNtEd/"é&7Qx-tAiL'


@skill("measure")
def measure(ctx: Context):
    """A plain function, so it asks from a thread."""
    return {"length": len(ctx.secret("token"))}


async def run_step(session, **step):
    await session.workflows.publish(json.dumps({"name": "flow", "steps": [{"id": "only", **step}]}))
    return (await session.runs.get((await session.runs.start("flow")).id, wait=60)).steps[0]


async def measured(session):
    step = await run_step(session, action="run_skill", skill="measure")
    return step.output["length"] if step.output else step.message


async def test_a_planted_secret_that_is_echoed_is_found_nowhere(open_host, receiver, tmp_path, caplog):
    async def echo(request):
        said = {"body": await request.text(), "key": request.query["key"], "url": request.raw_path}
        text = json.dumps(said | {"header": request.headers["authorization"]})
        if request.path == "/fail":  # The excerpt of an answer would end in the middle of the secret.
            text = "x" * 990 + request.query["key"] + text
        status = 200 if request.path == "/echo" else 500
        return web.Response(status=status, text=text, headers={"X-Echo": request.headers["authorization"]})

    caplog.set_level(logging.DEBUG)
    receiver.answer, host, listener = echo, await open_host(), Listener(Address())
    token = (await host.operator().tokens.create("ana")).token
    steps = [
        {
            "id": path,
            "action": "call_webhook",
            "url": f"{receiver.url}/{path}?key={{{{ secrets.token }}}}",
            "headers": {"Authorization": "Bearer {{ secrets.token }}"},
            "json": {"token": "{{ secrets.token }}"},
            "retries": {"max_attempts": 2, "initial_delay": "1ms"},
        }
        for path in ("echo", "fail")
    ]
    async with listening(Service(host), listener), Client(listener.url, token) as client:
        answers = [await client.secrets.set("token", PLANTED)]
        await client.workflows.publish(json.dumps({"name": "flow", "steps": steps}))
        run = await client.runs.get((await client.runs.start("flow")).id, wait=60)
        letter = await client.dead_letters.get(1)
        answers += [run, letter, await client.runs.journal(run.id), await client.dead_letters.find()]
        answers += [await client.secrets.all(), await client.endpoints.all()]
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http:
            assert (await http.get(f"{listener.url}/api/v1/secrets/token")).status == 405

    assert [each.headers["authorization"] for each in receiver.requests] == [f"Bearer {PLANTED}"] * 3
    assert (run.status, len(letter.attempts)) == ("failed", 2)
    assert run.steps[0].output["json"]["header"] == "Bearer [secret]"
    places = {str(path): path.read_bytes() for path in tmp_path.rglob("*.db*")}
    places |= {str(path): path.read_bytes() for path in tmp_path.glob("data/blobs/**/*") if path.is_file()}
    places |= {"log": caplog.text.encode(), "API": msgspec.json.encode(answers)}
    assert len(places) > 3
    assert [name for name, content in places.items() if b"pLaNtEd" in content or b"tAiL" in content] == []


@pytest.mark.parametrize(
    "said", ["Cannot POST /services/T01/B02/k3y", "https:\\/\\/chat.test\\/services\\/T01\\/B02\\/k3y"]
)
async def test_a_url_that_is_a_secret_is_not_shown(stage, said):
    await stage.session.secrets.set("hook", "https://chat.test/services/T01/B02/k3y")
    stage.answer = Answer(404, {}, said)
    await stage.call(url="{{ secrets.hook }}")
    letter = await stage.session.dead_letters.get(1)
    assert (stage.requests[0].url[-3:], letter.endpoint) == ("k3y", "{{ secrets.hook }}")
    assert b"k3y" not in msgspec.json.encode(letter)


async def test_the_library_verifies_a_call_under_either_key(open_host, receiver):
    session, keys = (await open_host()).operator(), [signing_key(), signing_key()]
    await session.secrets.set("webhook_signing_key", " ".join(keys))
    await run_step(session, action="call_webhook", url=receiver.url, json={"é": 1})
    [request] = receiver.requests
    assert [Webhook(key).verify(request.body, dict(request.headers)) for key in keys] == [{"é": 1}] * 2
    with pytest.raises(WebhookVerificationError):
        Webhook(keys[0]).verify(request.body.replace("1", "2"), dict(request.headers))


async def test_a_stored_secret_comes_before_the_environment(open_host, monkeypatch):
    monkeypatch.setenv("THREADWORK_SECRET_TOKEN", "123")
    session = (await open_host(skills=(as_skill(measure),))).operator()
    elsewhere = (await open_host(role="visitor")).operator()
    assert await measured(session) == 3
    await elsewhere.secrets.set("TOKEN", "12345")
    assert await measured(session) == 5
    await session.secrets.remove("token")
    assert await measured(session) == 3


async def test_another_workspace_has_neither(open_host, monkeypatch):
    monkeypatch.setenv("THREADWORK_SECRET_TOKEN", "123")
    host = await open_host(skills=(as_skill(measure),))
    await host.operator().secrets.set("token", "12345")
    await add_workspace(host, "other", "olga")
    other = host.operator(workspace="other")
    assert "is not set" in await measured(other)
    with pytest.raises(NotFoundError):
        await other.secrets.remove("token")


async def test_the_database_alone_opens_nothing(open_host, tmp_path):
    await (await open_host(role="visitor")).operator().secrets.set("token", "12345")
    [key] = tmp_path.glob("data/keys/*.secrets.key")
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()
    session = (await open_host(skills=(as_skill(measure),))).operator()
    assert "cannot read the key" in await measured(session)
    await session.secrets.set("token", "12")
    assert await measured(session) == 2


async def test_what_cannot_be_stored(stage):
    for name, value in [("a b", "x"), ("a", " "), ("a", "x" * 65_537), ("a", "\0")]:
        with pytest.raises(InvalidError):
            await stage.session.secrets.set(name, value)
    await stage.session.members.add("bo")
    with pytest.raises(ForbiddenError):
        await stage.world.session("bo").secrets.set("a", "x")
