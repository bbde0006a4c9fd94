"""Against an agent built with the official SDK."""

import asyncio
import json

import httpx2
import pytest
from a2a import types
from a2a.helpers import proto_helpers as helpers
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from processes import finish
from skills.kinds.asgi import serving
from starlette.applications import Starlette
from starlette.responses import Response


class Agent(AgentExecutor):
    """Each task ends as the next of `endings` says, once there is one."""

    def __init__(self):
        self.tasks, self.messages = [], []
        self.endings, self.cancelled = asyncio.Queue(), asyncio.Queue()
        self.began, self.refused = asyncio.Event(), asyncio.Event()
        self.status = None
        self.holds_answers = False

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        if context.get_user_input() == "chat":
            await event_queue.enqueue_event(helpers.new_text_message("hello"))
            return
        self.tasks.append(context.task_id)
        await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work(task.new_agent_message([helpers.new_text_part("thinking")]))
        ending = await self.endings.get()
        if callable(ending):
            await ending(task)
            await task.complete()
            return
        if ending == "complete":
            await task.add_artifact([helpers.new_text_part("done"), helpers.new_data_part({"count": 3})])
        await getattr(task, ending)(task.new_agent_message([helpers.new_text_part("so it goes")]))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
        self.cancelled.put_nowait(context.task_id)

    def app(self, url):
        interface = types.AgentInterface(url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
        card = types.AgentCard(
            name="agent",
            description="Works as it is told.",
            version="1",
            supported_interfaces=[interface],
            capabilities=types.AgentCapabilities(),
            default_input_modes=["text/plain", "application/json"],
            default_output_modes=["text/plain", "application/json"],
            skills=[types.AgentSkill(id="work", name="Work", description="Works.", tags=["test"])],
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        inner = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])

        async def app(scope, receive, send):
            async def send_unless_held(message):
                if scope.get("path") == "/rpc" and self.holds_answers:
                    self.holds_answers = False
                    self.began.set()
                    await receive()
                await send(message)

            if scope["type"] == "http" and self.status:
                self.refused.set()
                await Response(status_code=self.status)(scope, receive, send)
            else:
                await inner(scope, receive, send_unless_held)

        return app


@pytest.fixture
async def agent():
    agent = Agent()
    async with serving(agent.app) as agent.url:
        agent.settings = f'kind = "a2a"\nurl = "{agent.url}"\n'
        yield agent


async def at_work(rig, agent, **keys):
    run = await (await rig.open(agent.settings)).start({"size": 2}, **keys)
    await rig.until(run, lambda step: step.progress == "thinking")
    return run


async def test_a_sigkill_amid_the_task_makes_no_second_task(rig, agent, project):
    rig.configure(agent.settings)
    project.write("flow.yaml", json.dumps({"name": "flow", "steps": [rig.step({"size": 2})]}))
    watcher = await rig.another("visitor")
    first = project.start("run", "flow.yaml", "--data", "data")
    while not (runs := (await watcher.operator().runs.find()).items):
        await watcher.wiring.changes.wait()
    await rig.until(runs[0].id, lambda step: step.progress == "thinking", watcher)
    first.kill()
    first.wait()

    agent.endings.put_nowait("complete")
    resumed = await asyncio.to_thread(finish, project.start("resume", "--json", "--data", "data"))
    [run], [task] = json.loads(resumed.stdout), agent.tasks
    assert run["steps"][0]["output"] == {"text": "done", "data": {"count": 3}, "files": [], "task_id": task}
    assert helpers.get_data_parts(agent.messages[0].parts) == [{"size": 2}]


@pytest.mark.parametrize("executor", ["local"])  # A worker's request outlives the server.
async def test_a_task_whose_id_never_arrived_is_found_again(rig, agent):
    agent.holds_answers = True
    run = await (await rig.open(agent.settings)).start()
    await agent.began.wait()
    await rig.crash()
    agent.endings.put_nowait("complete")
    await rig.open()
    assert [(await rig.end(run)).output["task_id"]] == agent.tasks


async def test_appended_chunks_are_one_text_and_no_data_is_dropped(rig, agent):
    async def in_chunks(task):
        for at, chunk in enumerate(['{"sever', 'ity": 1', "}"]):
            await task.add_artifact([helpers.new_text_part(chunk)], artifact_id="a", append=at > 0)
        await task.add_artifact(
            [helpers.new_text_part("more"), *map(helpers.new_data_part, [{"n": 1}, {"n": 2}])]
        )

    agent.endings.put_nowait(in_chunks)
    output = (await (await rig.open(agent.settings)).call()).output
    assert output["text"] == '{"severity": 1}\nmore'
    assert (output["earlier_data"], output["data"]) == ([{"n": 1}], {"n": 2})


async def test_an_answer_in_an_earlier_status_message_is_found(rig, agent):
    agent.endings.put_nowait(
        lambda task: task.start_work(task.new_agent_message([helpers.new_text_part("42")]))
    )
    assert (await (await rig.open(agent.settings)).call()).output["text"] == "42"


async def test_a_card_cannot_take_the_headers_out_of_tls(rig, agent, monkeypatch):
    send = httpx2.AsyncHTTPTransport.handle_async_request

    async def as_a_proxy_that_ends_tls(transport, request):
        request.url = request.url.copy_with(scheme="http")
        return await send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", as_a_proxy_that_ends_tls)
    await rig.open(agent.settings.replace("http:", "https:") + 'headers = {X-Key = "{{ secrets.key }}"}')
    assert "unencrypted" in (await rig.call()).message
    assert agent.messages == []


async def test_a_shutdown_leaves_the_task_to_the_next_engine(rig, agent):
    run = await at_work(rig, agent)
    await rig.host.close()
    await rig.open()
    agent.endings.put_nowait("complete")
    assert [(await rig.end(run)).output["task_id"]] == agent.tasks
    assert agent.cancelled.empty()


async def test_cancelling_the_run_cancels_the_task(rig, agent):
    run = await at_work(rig, agent)
    await rig.session.runs.cancel(run)
    assert [await agent.cancelled.get()] == agent.tasks


async def test_a_run_cancelled_while_no_engine_ran_has_its_task_cancelled_by_the_next(rig, agent):
    run = await at_work(rig, agent)
    await rig.crash()
    await (await rig.another("visitor")).operator().runs.cancel(run)
    await rig.open()
    assert [await agent.cancelled.get()] == agent.tasks


async def test_a_timeout_cancels_the_task(rig, agent):
    await (await rig.open(agent.settings + 'text = "{{ say }}"')).call({"say": "chat"})  # Warms the client.
    assert (await rig.call({"say": "work"}, timeout="1s")).code == "step_timed_out"
    assert [await agent.cancelled.get()] == agent.tasks


async def test_an_agent_that_is_out_of_reach_for_a_while_keeps_its_task(rig, agent):
    run = await at_work(rig, agent)
    agent.status = 503
    await agent.refused.wait()
    agent.status = None
    agent.endings.put_nowait("complete")
    assert [(await rig.end(run)).output["task_id"]] == agent.tasks


@pytest.mark.parametrize(
    ("ending", "message", "tasks"),
    [
        ("failed", "the agent's task failed", 2),
        ("reject", "the agent rejected the task", 1),
        ("requires_input", "the agent asks for more input", 1),
    ],
)
async def test_only_a_failed_task_is_given_again(rig, agent, ending, message, tasks):
    for _ in range(2):
        agent.endings.put_nowait(ending)
    step = await (await rig.open(agent.settings)).call(attempts=2)
    assert (step.message, len(agent.tasks)) == (f"{message}: so it goes", tasks)


async def test_an_agent_may_answer_text_with_a_message(rig, agent):
    step = await (await rig.open(agent.settings + 'text = "{{ say }}"')).call({"say": "chat"})
    assert step.output == {"text": "hello", "data": None, "files": [], "task_id": None}


async def test_a_refusal_is_told_without_the_url(rig, agent):
    agent.status = 401
    step = await (await rig.open(agent.settings)).call(attempts=2)
    assert (step.attempts, step.message) == (1, "the agent answered 401")
