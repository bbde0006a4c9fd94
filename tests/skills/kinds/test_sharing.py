"""What holds across processes, whatever the kind."""

import asyncio
import threading

from aiohttp import web

from threadwork import Context, skill
from threadwork.skills.python.function import as_skill
from threadwork.testing.scenarios.outside import Outside


async def test_fifty_runs_in_two_processes_never_have_more_than_three_calls_open(rig, service, project):
    config = rig.configure(f"""
        kind = "http"
        url = "{service.url}"
        headers = {{X-Process = "{{{{ secrets.process }}}}"}}
        [resources.model]
        concurrency = 3
    """)
    open_calls, most, gate = 0, 0, asyncio.Semaphore(0)

    async def hold(request):
        nonlocal open_calls, most
        open_calls += 1
        most = max(most, open_calls)
        await gate.acquire()
        open_calls -= 1
        return web.json_response({})

    service.answers = [hold]
    server = project.start("serve", "--port", 0, "--data", "data", env={"THREADWORK_SECRET_PROCESS": "other"})
    assert "Serving on" in await asyncio.to_thread(server.stdout.readline)
    visitor = await rig.another("visitor")
    rig.session = visitor.operator()
    runs = [await rig.start(resources=["model"]) for _ in range(2)]
    for _ in runs:
        await service.arrivals.get()
    here = await rig.another(
        "service",
        config=config,
        skills=(*config.load_skills(),),
        secrets=Outside({}, {"process": "this"}, None),
    )
    runs += [(await here.operator().runs.start("flow")).id for _ in range(48)]
    for _ in range(48):
        await service.arrivals.get()
        gate.release()
    for _ in range(2):
        gate.release()

    assert {(await rig.end(run)).status for run in runs} == {"succeeded"}
    assert (len(service.requests), most) == (50, 3)
    assert {request.headers["X-Process"] for request in service.requests} == {"this", "other"}


async def test_progress_shows_elsewhere_and_leaves_no_trace(rig):
    release = threading.Event()

    @skill("it")
    async def chatter(words: int, ctx: Context):
        for count in range(words):
            ctx.progress(f"{count} with {ctx.secret('key')}")
        await asyncio.to_thread(release.wait, 60)

    rig.host = await rig.another("service", skills=(as_skill(chatter),))
    rig.session = rig.host.operator()
    quiet, loud = await rig.start({"words": 0}), await rig.start({"words": 1000})
    await rig.until(loud, lambda step: step.progress == "999 with [secret]", await rig.another("visitor"))
    release.set()
    assert [(await rig.end(run)).progress for run in (quiet, loud)] == [None, None]
    assert len(await rig.session.runs.journal(loud)) == len(await rig.session.runs.journal(quiet))
