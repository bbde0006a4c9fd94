"""A workspace's secrets are masked in calls that never asked for them."""

import asyncio
import json

import msgspec
from aiohttp import web

from threadwork import Context, skill
from threadwork.skills.python.function import as_skill

VALUE = "unasked-0123456789"


async def start(session, **step):
    await session.workflows.publish(json.dumps({"name": "flow", "steps": [{"id": "only", **step}]}))
    return (await session.runs.start("flow")).id


async def ended(session, run):
    return (await session.runs.get(run, wait=60)).steps[0]


async def test_in_a_result_and_an_error(open_host, monkeypatch):
    @skill
    def tell(fails: bool):
        assert not fails, VALUE
        return {"said": [VALUE, "from-the-environment", "seven77"]}

    monkeypatch.setenv("THREADWORK_SECRET_OTHER", "from-the-environment")
    session = (await open_host(skills=(as_skill(tell),))).operator()
    await session.secrets.set("token", VALUE)
    await session.secrets.set("short", "seven77")
    call = {"action": "run_skill", "skill": "tell", "retries": 1}
    good, bad = [
        await ended(session, await start(session, **call, **{"with": {"fails": each}}))
        for each in (False, True)
    ]
    assert good.output == {"said": ["[secret]", "[secret]", "seven77"]}
    assert bad.message.startswith("AssertionError: [secret]")


async def test_one_that_another_process_sets_during_the_call(open_host):
    began, is_set, seen = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @skill
    async def tell(ctx: Context):
        began.set()
        await is_set.wait()
        ctx.progress("." * 490 + VALUE)
        await seen.wait()
        return VALUE

    host = await open_host(skills=(as_skill(tell),))
    session = host.operator()
    run = await start(session, action="run_skill", skill="tell")
    await began.wait()
    await (await open_host(role="visitor")).operator().secrets.set("token", VALUE)
    is_set.set()
    while (progress := (await session.runs.get(run)).steps[0].progress) is None:
        await host.wiring.changes.wait()
    seen.set()
    assert (progress.lstrip("."), (await ended(session, run)).output) == ("[secret]", {"value": "[secret]"})


async def test_in_the_reply_of_an_agent(open_host):
    host = await open_host()
    session = host.operator()
    await session.members.add("coder", kind="agent")
    await session.secrets.set("token", VALUE)
    run = await start(session, action="ask", to="coder", text="Look around")
    tasks = host.operator("coder").tasks
    [task] = (await tasks.inbox(wait=60)).items
    verdicts = [await tasks.reply(task.id, "key", output={"found": VALUE}) for _ in range(2)]
    assert (verdicts, (await ended(session, run)).output) == (["ok", "replayed"], {"found": "[secret]"})
    assert b"unasked" not in msgspec.json.encode(await session.runs.journal(run))


async def test_a_gateway_that_gave_up_leaves_a_call_uncertain(open_host, receiver):
    async def give_up(request):
        return web.Response(status=504)

    receiver.answer, host = give_up, await open_host()
    run = await start(host.operator(), action="call_webhook", url=receiver.url, repeatable=False)
    while (step := (await host.operator().runs.get(run)).steps[0]).status != "uncertain":
        assert step.ended_at is None
        await host.wiring.changes.wait()
    assert len(receiver.requests) == 1


async def test_in_a_dead_letter(open_host, receiver):
    async def refuse(request):
        return web.Response(status=400, text=VALUE)

    receiver.answer, session = refuse, (await open_host()).operator()
    await session.secrets.set("token", VALUE)
    await ended(
        session, await start(session, action="call_webhook", url=receiver.url, json={"pasted": VALUE})
    )
    letter = msgspec.json.encode(await session.dead_letters.get(1))
    assert b"[secret]" in letter and b"unasked" not in letter
