"""What goes on while a read waits for the database, and what that read leaves behind."""

import asyncio
import json
import traceback
from contextlib import AsyncExitStack, closing

import aiohttp
import pytest
from crawling import pages, presses
from holding import HoldingRelay
from serving import UNLIMITED, served
from surfing import Surfer, link_for
from waiting import until

from threadwork import Engine, skill
from threadwork.app.config import Config, Egress, Server
from threadwork.errors import StoreError
from threadwork.skills.python.function import as_skill
from threadwork.store.postgres.readers import MOST_AT_ONCE
from threadwork.workspace.tokens import secret_digest

WAIT = {"id": "wait", "action": "wait_for_event", "event": "go"}
WAITING = json.dumps({"name": "waiting", "trigger": {"on": "webhook"}, "steps": [WAIT]})
ME = "/api/v1/me"


@pytest.fixture
def relay(postgres_url):
    with closing(HoldingRelay(postgres_url)) as relay:
        yield relay


@pytest.fixture
def go():
    return asyncio.Event()


@pytest.fixture
async def server(relay, tmp_path, go):
    @skill
    async def work():
        await go.wait()
        return {}

    config = Config(server=Server(**UNLIMITED), egress=Egress(allow=("127.0.0.1",)))
    options = {"database": relay.url, "config": config}
    async with served(tmp_path / "data", skills=[as_skill(work)], options=options) as server:
        await server.client().members.me()  # A token's first use is a write.
        yield server
        go.set()


@pytest.fixture(params=["this server", "another server"])
async def writer(request, server, open_host, postgres_url):
    if request.param == "this server":
        return server.operator
    return (await open_host(postgres_url, role="visitor")).operator()


def soon(work):
    return asyncio.ensure_future(work)


async def status(server, path, **options):
    return (await server.request("GET", path, **options)).status


def watch_for_blocking(wiring):
    """The places where the event loop has stood still for the database."""
    places = set()

    def note():
        frames = [each for each in traceback.extract_stack() if "/threadwork/" in each.filename]
        places.add(" > ".join(each.name for each in frames if "/store/" not in each.filename))

    wiring.commits.fibers.on_block = note
    return places


async def test_a_server_answers_and_commits_while_a_read_waits(server, relay):
    client = server.client()
    await client.workflows.publish(WAITING)
    run = (await client.runs.start("waiting")).id
    async with relay.holding(run) as hold:
        held = soon(client.runs.get(run))
        await hold.reached()
        assert await status(server, "/healthz") == 200
        await client.runs.send(run, "go")
        assert (await client.runs.get(run, wait=30)).status == "succeeded"
        assert not held.done()
    assert (await held).status == "waiting", "a read sees one moment"
    assert (await client.runs.get(run)).status == "succeeded"


async def test_a_token_that_is_revoked_during_its_check_does_not_stay_valid(server, relay, writer):
    made = await server.operator.tokens.create("ana")
    async with relay.holding(secret_digest(made.token)) as hold:
        held = soon(status(server, ME, token=made.token))
        await hold.reached()
        await writer.tokens.revoke(made.id)
        assert await status(server, ME) == 200
    await held
    assert await status(server, ME, token=made.token) == 401


async def test_a_hook_that_is_read_across_a_rotation_is_not_kept(server, relay, writer):
    hook = (await writer.workflows.publish(WAITING)).hook
    await server.client().members.me()

    async def deliver(secret):
        return (await server.request("POST", f"{hook.path}?secret={secret}", {}, token=None)).status

    await writer.hooks.rotate("waiting", secret="r" * 32, overlap_ms=0)
    await server.client().members.me()
    async with relay.holding(hook.path.rpartition("/")[2]) as hold:
        held = soon(deliver("r" * 32))
        await hold.reached()
        await writer.hooks.rotate("waiting", secret="s" * 32, overlap_ms=0)
        assert await deliver("s" * 32) == 202
    assert await held == 401
    assert [await deliver(each * 32) for each in "rs"] == [401, 202]


async def test_an_old_snapshot_leaves_nothing_in_a_cache_by_epoch(server, relay, writer):
    wiring, workspace = server.host.wiring, server.operator.access.workspace.id
    await writer.secrets.set("KEY", "the old value")

    async def read(marker):
        with wiring.reading():
            wiring.db.value("SELECT CAST(? AS text)", (marker,))
            return wiring.secrets.look_up(workspace)("KEY")

    async with relay.holding("marker") as hold:
        held = soon(wiring.commits.yielding(read("marker")))
        await hold.reached()
        await writer.secrets.set("KEY", "the new value")
        assert await read("") == "the new value"
    assert await held == "the old value"
    assert await read("") == "the new value"


@pytest.mark.parametrize("commits", [True, False], ids=["commits", "fails"])
async def test_nothing_that_a_waiting_batch_has_cached_shows_before_its_commit(server, relay, commits):
    wiring, access = server.host.wiring, server.operator.access
    workspace, made = access.workspace, await server.operator.tokens.create("ana")
    await server.operator.secrets.set("KEY", "the old value")
    assert await status(server, ME, token=made.token) == 200

    def secret():
        return wiring.secrets.look_up(workspace.id)("KEY")

    def job():
        wiring.db.cached.change("UPDATE tokens SET revoked = 1 WHERE id = ?", (made.id,))
        wiring.secrets.set(workspace.id, "KEY", "the new value", access.member.id)
        assert (secret(), wiring.workspaces.authenticate(made.token, 0)) == ("the new value", None)
        wiring.db.value("SELECT CAST(? AS text)", ("marker",))
        assert (secret(), wiring.workspaces.authenticate(made.token, 0)) == ("the new value", None)
        if not commits:
            raise LookupError

    async with relay.holding("marker") as hold:
        written = soon(wiring.commits.submit(job))
        await hold.reached()
        assert secret() == access.read(secret) == "the old value"
        assert await status(server, ME, token=made.token) == 200
    [outcome] = await asyncio.gather(written, return_exceptions=True)
    assert outcome is None if commits else isinstance(outcome, LookupError)
    assert secret() == access.read(secret) == ("the new value" if commits else "the old value")
    assert await status(server, ME, token=made.token) == (401 if commits else 200)


async def test_a_change_shows_once_it_is_committed_though_its_answer_is_still_on_its_way(server, relay):
    wiring, made = server.host.wiring, await server.operator.tokens.create("ana")
    assert await status(server, ME, token=made.token) == 200

    def job():
        wiring.db.cached.change("UPDATE tokens SET revoked = 1 WHERE id = ?", (made.id,))
        wiring.hooks.committing.append(mark)

    def mark():
        wiring.hooks.committing.remove(mark)
        wiring.db.write("SELECT CAST(? AS text)", ("marker",))  # It is sent with the commit.

    async with relay.holding("marker") as hold:
        written = soon(wiring.commits.submit(job))
        await hold.reached()
        await until(lambda: wiring.db.value("SELECT revoked FROM tokens WHERE id = ?", (made.id,)))
        assert await status(server, ME, token=made.token) == 401
    await written


@pytest.mark.parametrize("ends", ["here", "elsewhere", "elsewhere, in a shared commit"])
async def test_a_wait_does_not_miss_what_came_during_its_read(server, relay, open_host, postgres_url, ends):
    wiring, access, go = server.host.wiring, server.operator.access, asyncio.Event()

    @skill
    async def remote():
        await go.wait()
        return {}

    session = server.operator if ends == "here" else (await open_host(postgres_url, remote)).operator()
    step = {"id": "a", "action": "run_skill", "skill": "remote"} if "shared" in ends else WAIT
    await session.workflows.publish(json.dumps({"name": "one", "steps": [step]}))
    run = (await session.runs.start("one")).id

    def has_ended():
        return wiring.db.value("SELECT CAST(? AS text)", ("marker",)) and access.run(run).state.ended

    async with relay.holding("marker") as hold:
        waiting = soon(wiring.commits.yielding(access.wait_until(has_ended, float("inf"), run)))
        await hold.reached()
        await (session.runs.send(run, "go") if step is WAIT else asyncio.sleep(0, go.set()))
        await session.runs.get(run, wait=30)
        wiring.commits.look_for_foreign_commits()
        # Until the news is over, with what it sets off.
        await until(lambda: wiring.commits.idle and not wiring.commits._watcher._resting)
        wiring.commits._watcher.follow_exclusive = wiring.commits._watcher.follow_shared = lambda: None
    await until(waiting.done)
    await waiting


async def test_a_cancellation_waits_for_the_read_and_costs_no_connection(server, relay):
    wiring, reached = server.host.wiring, []

    async def read():
        with wiring.reading():
            reached.append(wiring.db.value("SELECT CAST(? AS text)", ("marker",)))
        await asyncio.Event().wait()

    async def read_in_time():
        async with asyncio.timeout(None) as limit:
            limit.reschedule(0)
            wiring.db.value("SELECT CAST(? AS text)", ("marker",))
        await asyncio.sleep(0)
        return "in time"

    async with relay.holding("marker", 2) as hold:
        reads = [soon(wiring.commits.yielding(each())) for each in (read, read_in_time, read)]
        reads[2].cancel()
        await hold.reached(2)
        reads[0].cancel()
    await asyncio.wait(reads)
    assert reached == ["marker"]
    assert [reads[0].cancelled(), reads[1].result(), reads[2].cancelled()] == [True, "in time", True]
    assert wiring.db.news.reconnections == 0


async def test_reads_wait_in_line_for_a_connection_and_writes_do_not(server, relay):
    client = server.client()
    await client.workflows.publish(WAITING)
    run = (await client.runs.start("waiting")).id
    async with relay.holding(run, 100) as hold:
        reads = soon(asyncio.gather(*(client.runs.get(run) for _ in range(30))))
        await hold.reached(MOST_AT_ONCE)
        assert [await status(server, each) for each in ("/healthz", "/readyz")] == [200, 200]
        await server.operator.channels.post("general", "meanwhile")
        assert hold.answers == MOST_AT_ONCE
    assert {each.status for each in await reads} == {"waiting"}
    assert relay.connections <= MOST_AT_ONCE + 3


async def test_a_database_with_no_room_for_more_connections_fails_no_request(server, relay):
    client, relay.refuses = server.client(), True
    assert len(await asyncio.gather(*(client.runs.find() for _ in range(30)))) == 30
    assert relay.refusals


async def test_closing_the_engine_ends_the_reads_that_wait(open_host, relay):
    wiring = (await open_host(relay.url)).wiring

    async def read():
        return wiring.db.value("SELECT CAST(? AS text)", ("marker",))

    async with relay.holding("marker", 100) as hold:
        reads = [soon(wiring.commits.yielding(read())) for _ in range(MOST_AT_ONCE + 2)]
        await hold.reached(MOST_AT_ONCE)
        wiring.lifecycle.abort()
        assert {type(each) for each in await asyncio.gather(*reads, return_exceptions=True)} == {StoreError}


TOUR = """
name: tour
trigger: {on: webhook}
steps:
  - {id: work, action: run_skill, skill: work}
  - {id: say, action: send_message, text: working}
  - {id: call, action: call_webhook, url: "URL/healthz", method: GET, on_failure: skip-and-warn}
  - {id: pause, action: delay, duration: 1ms}
  - {id: gate, action: request_approval, from: any, message: well?}
  - {id: hear, action: wait_for_event, event: go}
"""


async def test_no_round_trip_holds_the_event_loop(server, go):
    client, link, bearer = (
        server.client(),
        await link_for(server, "ana"),
        {"Authorization": f"Bearer {server.token}"},
    )
    document = (await server.request("GET", "/openapi.json")).value
    blocked = watch_for_blocking(server.host.wiring)
    go.set()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        browser = await enter(aiohttp.ClientSession(server.url, cookie_jar=aiohttp.CookieJar(unsafe=True)))
        await (surfer := Surfer(browser)).sign_in(link)
        pulses = await enter(browser.get("/app/live"))
        events = await enter(browser.get("/api/v1/events", headers=bearer))
        socket = await enter(browser.ws_connect("/api/v1/events", headers=bearer))
        nostr = await enter(browser.ws_connect("/", headers=bearer))
        await nostr.send_json(["REQ", "all", {"kinds": [9]}])
        assert (await nostr.receive_json())[0] == "EOSE"

        await client.members.add("bo")
        await client.channels.add("ops", open=False, members=["bo"])
        await client.secrets.set("KEY", "a secret value")
        await client.subscriptions.add(f"{server.url}/healthz", types=["run.started"])
        await client.tokens.revoke((await client.tokens.create("ana")).id)
        file = await client.files.upload(b"bytes", name="file")
        message = await client.channels.post("general", "hello", files=[file])
        hook = (await client.workflows.publish(TOUR.replace("URL", server.url))).hook
        for secret, expected in ((hook.secret, 202), ("wrong", 401)):
            assert (await server.request("POST", f"{hook.path}?secret={secret}", {})).status == expected
        [task] = await until(lambda: _items(client.tasks.inbox()))
        [run] = (await client.runs.find()).items

        await events.content.readuntil(b"working")
        await pulses.content.readuntil(b"data:")
        while "working" not in await socket.receive_str():
            pass
        assert (await nostr.receive_json())[2]["content"] == "hello"
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_inbox"}}
        accept = {"Accept": "application/json, text/event-stream"}
        assert "result" in (await server.request("POST", "/mcp", call, headers=accept)).value

        names = {"run": run.id, "task": task.id, "file": file["id"], "event": message.id, "member": "bo"}
        names |= {"channel": "general", "workflow": "tour", "name": "tour", "step": "work"}
        statuses = [
            await status(server, path.format_map(_Names(names)))
            for path, operations in document["paths"].items()
            if "get" in operations and path not in ("/api/v1/events", "/")
        ]
        assert statuses.count(200) >= 20 and max(statuses) < 500
        forms = [each async for page in pages(surfer, "/app", per_shape=1) for each in presses(page)]
        approve = next(each for each in forms if each.label == "Approve")
        await surfer.request("POST", approve.action, data=approve.values)
        ending = soon(client.runs.get(run.id, wait=30))
        await client.runs.send(run.id, "go")
        await ending
        assert (await client.runs.get(run.id, wait=30)).status == "succeeded"
        await client.audit.erase(run.id)
        await client.workflows.delete("tour")
    assert not blocked, "\n".join(blocked)
    server.host.wiring.db.value("SELECT pg_sleep(0.05) IS NULL")
    assert blocked, "the guard notices a read that does"


async def test_no_round_trip_holds_the_loop_of_a_program_with_an_engine(postgres_url, tmp_path):
    async with Engine.open(tmp_path, database=postgres_url) as engine:
        blocked = watch_for_blocking(engine._host.wiring)
        await engine.publish(WAITING)
        run = await engine.run((await engine.start("waiting")).id)
        ending = soon(run.result())
        assert (await run.show()).status == "waiting"
        await run.send("go")
        assert (await ending).status == "succeeded"
        assert len((await engine.runs.find()).items) == 1
        assert not blocked, "\n".join(blocked)


class _Names(dict):
    def __missing__(self, key):
        return "1"


async def _items(page):
    return (await page).items
