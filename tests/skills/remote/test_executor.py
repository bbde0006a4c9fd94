"""What is particular to skills on workers. What they share with local ones is in tests/skills and kinds."""

import asyncio
import base64
import threading

import pytest
from fleet import ThreadWorker, fleet, shared_worker
from temporalio.api.workflowservice.v1 import DescribeActivityExecutionRequest
from temporalio.client import ActivityExecutionStatus

from threadwork import Context, skill
from threadwork.app.config import Config
from threadwork.skills.python.function import as_skill
from threadwork.skills.remote.payloads import MAX_INLINE_BYTES, Parcels
from threadwork.testing.world import World


class Held:
    """The skill `hold`, which works until it is released or cancelled."""

    def __init__(self):
        self.calls, self.stops = [], []
        self.release, self.stopped = threading.Event(), threading.Event()

    @skill
    async def hold(self, ctx: Context):
        self.calls.append(ctx.attempt)
        ctx.progress(f"call {len(self.calls)}")
        try:
            while not self.release.is_set():
                await asyncio.to_thread(self.release.wait, 0.2)
        except asyncio.CancelledError:
            self.stops.append(ctx.record.abandoned)
            self.stopped.set()
            raise
        return {"input": ctx.input}

    async def begin(self, server, **keys):
        run = await server.start({"skill": "hold"} | keys)
        await server.until(run, lambda step: step.progress == "call 1")
        return run


@pytest.fixture
async def held(server):
    held = Held()
    await server.open(held.hold)
    yield held
    held.release.set()


async def test_the_context_is_the_servers(server):
    @skill
    def first():
        return {"number": 7}

    @skill
    async def second(ctx: Context):
        await ctx.record.remember({"job": 1})
        await ctx.record.spend_tokens(3, 4)
        known = [ctx.input, dict(ctx.upstream), "absent" in ctx.upstream, ctx.record.recall()]
        return {"known": known, "left": ctx.record.tokens_left(), "ids": [ctx.run_id, ctx.effect_id]}

    await server.open(first, second)
    for size in (1, 2):  # The second call's reads are fetched ahead.
        run = await server.start(
            "first", "second", given={"size": size}, input={"size": "integer"}, max_tokens=10
        )
        assert (await server.end(run)).output == {
            "known": [{"size": size}, {"first": {"number": 7}}, False, {"job": 1}],
            "left": 3,
            "ids": [run, f"{run}-2"],
        }


async def test_each_attempt_is_one_execution_that_temporal_does_not_retry(server, client):
    @skill
    async def flaky(ctx: Context):
        seen = [*(ctx.record.recall() or ()), ctx.attempt]
        await ctx.record.remember(seen)
        assert len(seen) == 2, "not yet"
        return {"seen": seen}

    await server.open(flaky)
    run = await server.start({"skill": "flaky", "retries": {"max_attempts": 2, "initial_delay": "1ms"}})
    assert (await server.end(run)).output == {"seen": [1, 2]}
    for attempt in (1, 2):
        execution = await client.get_activity_handle(f"{run}-1/{attempt}/0").describe()
        assert (execution.attempt, execution.retry_policy.maximum_attempts) == (1, 1)


async def test_no_secret_enters_temporal(server, client, monkeypatch):
    sent, pack = [], Parcels.pack

    async def watch(self, run_id, message):
        sent.append(getattr(message, "sealed", b""))
        sent.append((parcel := await pack(self, run_id, message)).payload.data)
        return parcel

    @skill
    async def chatty(fails: bool, ctx: Context):
        ctx.progress(f"using {ctx.secret('key')}, and unasked-s3cret")
        tokens.append(await ctx.record.open_callback())
        assert not fails, ctx.secret("key")
        return {"key": ctx.secret("key"), "length": len(ctx.secret("key"))}

    tokens = []
    monkeypatch.setattr(Parcels, "pack", watch)
    await server.open(chatty)
    await server.session.secrets.set("key", "stored-s3cret")
    await server.session.secrets.set("other", "unasked-s3cret")
    good, bad = [await server.start({"skill": "chatty", "with": {"fails": fails}}) for fails in (False, True)]
    assert (await server.end(good)).output == {"key": "[secret]", "length": 13}
    assert (await server.end(bad)).message.startswith("AssertionError: [secret]")

    for name in (f"{good}-1/1/0", f"{good}-1/1/0#1", f"{bad}-1/1/0"):
        parts = dict.fromkeys(("include_input", "include_outcome", "include_heartbeat_details"), True)
        asked = DescribeActivityExecutionRequest(namespace="default", activity_id=name, **parts)
        sent.append((await client.workflow_service.describe_activity_execution(asked)).SerializeToString())
    everything = b"".join(sent)
    assert b"using [secret]" in everything
    for secret in (
        b"stored-s3cret",
        b"unasked-s3cret",
        base64.b64encode(b"stored-s3cre"),
        *map(str.encode, tokens),
    ):
        assert secret not in everything


@pytest.mark.parametrize("size", [MAX_INLINE_BYTES // 2, 3_000_000])
async def test_a_large_value_travels_by_reference(server, size):
    @skill
    def make(size: int):
        return {"text": "x" * size}

    @skill
    def measure(text: str, ctx: Context):
        return {"sizes": [len(text), len(ctx.upstream["make"]["text"])]}

    await server.open(make, measure)
    run = await server.start(
        {"skill": "make", "with": {"size": size}},
        {"skill": "measure", "with": {"text": "{{ steps.make.output.text }}"}},
    )
    assert (await server.end(run)).output == {"sizes": [size, size]}
    assert server.host.wiring.blobs.holds(run) == (size > MAX_INLINE_BYTES)


async def test_a_large_value_says_what_it_needs_if_the_blobs_are_not_shared(server, tmp_path):
    await server.open(skill("make")(lambda: "x" * 2 * MAX_INLINE_BYTES))
    shared_worker().blobs.folder = tmp_path / "elsewhere"
    assert "[blobs] that servers and workers share" in (await server.end(await server.start("make"))).message


async def test_a_skill_waits_for_a_worker_on_its_own_task_queue(server):
    render = skill("render")(lambda: "drawn")
    await server.open(render, task_queues={"render": "gpu"})
    run = await server.start("render")
    await server.until(run, lambda step: step.progress == "waiting for a worker on the task queue 'gpu'")
    worker = await asyncio.to_thread(ThreadWorker, "gpu")
    try:
        assert "has not loaded the skill 'render'" in (await server.end(run)).message
        worker.load([as_skill(render)], server.data)
        assert (await server.end(await server.start("render"))).output == {"value": "drawn"}
    finally:
        await asyncio.to_thread(worker.stop)


async def test_a_timeout_withdraws_a_call_that_no_worker_took(server, client):
    await server.open(skill("idle")(lambda: None), task_queue="nobody")
    run = await server.start({"skill": "idle", "timeout": "300ms"})
    assert (await server.end(run)).message == "timed out after 300ms"
    await server.host.wiring.calls.wait(30)
    status = (await client.get_activity_handle(f"{run}-1/1/0").describe()).status
    assert status == ActivityExecutionStatus.CANCELED


async def test_a_cancellation_reaches_the_skill(server, held):
    await server.session.runs.cancel(await held.begin(server))
    await server.host.wiring.calls.wait(30)
    assert held.stops == [True]


@pytest.mark.parametrize("how", ["crash", "shutdown"])
async def test_the_next_server_joins_the_call_and_answers_what_it_asked_meanwhile(server, held, how):
    run = await held.begin(server)
    await (server.crash() if how == "crash" else server.host.close())
    held.release.set()
    await server.open(held.hold)
    assert (await server.end(run)).output == {"input": {}}
    assert (held.calls, held.stops, await server.results(run)) == ([1], [], 1)


async def test_a_run_cancelled_while_no_server_ran_has_its_call_stopped_by_the_next(server, held):
    run = await held.begin(server)
    await server.host.close()
    await server.open(role="visitor")
    await server.session.runs.cancel(run)
    await server.open(held.hold)
    assert await asyncio.to_thread(held.stopped.wait, 50)
    assert (held.calls, held.stops) == ([1], [True])


async def test_after_a_crash_a_person_decides_on_a_call_that_is_not_repeatable(server, held):
    run = await held.begin(server, repeatable=False)
    await server.crash()
    await server.open(held.hold)
    await server.until(run, lambda step: step.status == "uncertain")
    assert held.calls == [1]

    await server.session.runs.resolve(run, "hold", "retry")
    await server.until(run, lambda step: step.progress == "call 2")
    held.release.set()
    await server.end(run)
    assert (held.calls, held.stops) == ([1, 2], [True])


async def test_an_async_skill_that_no_server_answers_is_called_again_and_uses_no_attempt(
    server, client, monkeypatch
):
    @skill
    async def late(ctx: Context):
        ctx.progress("started")
        await asyncio.to_thread(release.wait)
        return ctx.input

    release = threading.Event()
    await server.open(late)
    run = await server.start("late")
    await server.until(run, lambda step: step.progress == "started")
    await server.crash()
    with monkeypatch.context() as patch:
        patch.setattr("threadwork.skills.remote.contexts.PATIENCE_SECONDS", 0)
        release.set()
        await client.get_activity_handle(f"{run}-1/1/0").result()
    await server.open(late)
    step = await server.end(run)
    assert (step.status, step.attempts) == ("succeeded", 1)
    assert await client.get_activity_handle(f"{run}-1/1/1").result() == {
        "message": {"value": {}, "progress": "started"}
    }


async def test_an_execution_terminated_in_temporal_fails_the_attempt(server, held, client):
    run = await held.begin(server)
    await client.get_activity_handle(f"{run}-1/1/0").terminate()
    assert (await server.end(run)).message == "the execution was terminated in Temporal"


async def test_a_namespace_that_does_not_exist_fails_the_attempt_and_nothing_was_sent(server):
    await server.open(skill("idle")(lambda: None), namespace="absent")
    step = await server.end(await server.start({"skill": "idle", "repeatable": False}))
    assert step.message == f"Temporal at {fleet().address().target} refused: Namespace absent is not found."


async def test_a_process_that_is_alone_runs_its_skills_itself():
    config = Config(executor=fleet(task_queue="nobody"))
    idle = as_skill(skill("idle")(lambda: None))
    async with World.open(skills=[idle], config=config) as world:
        assert world.host.wiring.calls.skills["idle"] is idle
