"""Two servers on one database share a run that takes many jobs, and each goes on answering."""

import json

import pytest
from driving import work

from threadwork import skill
from threadwork.store.blobs import Blobs

SQUARE = "input.xs.exists(x, input.xs.exists(y, x + y < 0))"


@pytest.fixture
async def servers(postgres_url, open_host):
    @skill
    async def table():
        return {"name": "t", "rows": "x" * 300_000}

    @skill
    async def echo(name: str):
        return {"name": name}

    return [await open_host(postgres_url, table, echo) for _ in range(2)]


async def publish(session, name, *steps):
    await session.workflows.publish(json.dumps({"name": name, "input": {"xs": "list"}, "steps": steps}))


async def test_a_server_finishes_the_expression_that_another_began(servers):
    one, other = (server.operator() for server in servers)
    said = {"id": "a", "action": "send_message", "text": "said"}
    await publish(one, "costly", said | {"if": f"!{SQUARE}"})
    run = await one.runs.start("costly", {"xs": [*range(150)]})
    servers[0].wiring.lifecycle.abort()
    assert run.status == "running"
    ended = await other.runs.get(run.id, wait=60)
    assert (ended.status, ended.steps[0].attempts) == ("succeeded", 1)


async def test_an_approval_counts_on_either_server_beside_a_run_that_never_waits(servers):
    one, other = (server.operator() for server in servers)
    loop = {"id": "a", "for_each": "{{ input.xs }}", "if": SQUARE, "action": "send_message", "text": "never"}
    await publish(one, "costly", loop)
    await publish(one, "gate", {"id": "a", "action": "request_approval", "from": "any", "message": "Go on"})
    costly = await one.runs.start("costly", {"xs": [*range(400)]})
    for session in (one, other):
        gate = await session.runs.start("gate", {"xs": []})
        await session.tasks.decide(await session.tasks.of_step(gate.id, "a"), True)
        assert (await session.runs.get(gate.id)).status == "succeeded"
    assert (await other.runs.get(costly.id)).status == "running"
    assert (await other.runs.cancel(costly.id)).status == "cancelled"


async def test_each_server_decodes_a_large_output_once_and_lists_none(servers, monkeypatch):
    one, other = (server.operator() for server in servers)
    reads, get = [], Blobs.get
    monkeypatch.setattr(Blobs, "get", lambda *arguments: reads.append(arguments) or get(*arguments))
    echoing = {"skill": "echo", "with": {"name": "{{ steps.a.output.name }}"}, "max_parallel": 5}
    await publish(
        one,
        "flow",
        {"id": "a", "action": "run_skill", "skill": "table"},
        work("b", for_each="{{ input.xs }}") | echoing,
    )
    run = await one.runs.start("flow", {"xs": [*range(40)]})
    assert (await other.runs.get(run.id, wait=60, outputs=False)).status == "succeeded"
    for session in (one, other):
        [listed] = (await session.runs.find()).items
        assert [step.id for step in listed.steps if step.output_omitted] == ["a"]
    assert 1 <= len(reads) <= 2
