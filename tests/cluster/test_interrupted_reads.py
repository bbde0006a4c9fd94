"""Work outside a transaction, whose read meets a lost connection or a store that has changed."""

import asyncio
import json
from contextlib import AsyncExitStack, closing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cluster.test_outages import despite_outage
from features.brokers.brokers import URLS, opened
from features.brokers.office import toml
from holding import HoldingRelay
from mailpit import Mailpit
from postgres import connect
from waiting import until

from threadwork import Context, skill
from threadwork.actions import send_email
from threadwork.app.config import load_config
from threadwork.app.host import Host, Options
from threadwork.features.brokers import publisher
from threadwork.runtime.observer import CALL_TASK
from threadwork.runtime.outbox.pending import Pending
from threadwork.runtime.seams import Seams, Tuning
from threadwork.service.telemetry import tracing
from threadwork.skills.base import Skill
from threadwork.skills.python.function import as_skill
from threadwork.skills.remote.answers import answer
from threadwork.skills.remote.messages import Question
from threadwork.skills.remote.remote import RemoteSkill

WORK = {"action": "run_skill", "skill": "work"}


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def relay(postgres_url):
    with closing(HoldingRelay(postgres_url)) as relay:
        yield relay


@pytest.fixture
async def receiver(stack):
    async def handle(request):
        server.bodies.append(await request.read())
        return web.Response(status=server.answers, content_type=request.content_type)

    server = await stack.enter_async_context(RawTestServer(handle))
    server.url, server.bodies, server.answers = f"http://127.0.0.1:{server.port}", [], 200
    return server


@pytest.fixture
def open_host(relay, stack, tmp_path):
    async def open_host(config="", *skills):
        (path := tmp_path / "threadwork.toml").write_text(f'[egress]\nallow = ["127.0.0.1"]\n{config}')
        options = Options(
            folder=tmp_path / "data",
            database=relay.url,
            role="service",
            config=load_config(path),
            skills=tuple(map(as_skill, skills)),
            seams=Seams(tuning=Tuning(retry_seconds=0.05, trace_poll_seconds=0.01)),
        )
        host = await Host.open(options)
        stack.callback(host.wiring.lifecycle.abort)
        host.wiring.lifecycle._poller.cancel()  # One of its looks could take the refusal.
        return host

    return open_host


def cut_before(owner, name, host, relay, monkeypatch):
    """At its first call outside a job."""
    original, cuts = getattr(owner, name), [relay.cut]

    def cutting(*arguments, **keywords):
        if cuts and host.wiring.db.transaction_in_hand is None:
            cuts.pop()()
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, cutting)


def stored(url, sql):
    with connect(url) as connection:
        return connection.execute(sql).fetchone()[0]


async def outcome(host, url, step, **keys):
    session = host.operator()
    await session.workflows.publish(json.dumps({"name": "flow", "steps": [{"id": "a", **step}], **keys}))
    await session.runs.start("flow")
    return await until(lambda: stored(url, "SELECT max(status) FROM runs WHERE ended_at_ms IS NOT NULL"))


@pytest.mark.parametrize("moment", ["call", "connecting"])
async def test_a_step_publishes(open_host, relay, postgres_url, stack, monkeypatch, moment):
    broker = await stack.enter_async_context(opened("redis", URLS["redis"]))
    host = await open_host(toml(orders=broker.table))
    stack.push_async_callback(host.wiring.calls.close_skills)
    cut_before(publisher.PublishSkill, "call" if moment == "call" else "_open", host, relay, monkeypatch)
    step = {"action": "publish", "queue": "orders", "data": {}, "retries": {"max_attempts": 1}}
    assert await outcome(host, postgres_url, step) == "succeeded"
    assert relay.refusals and await broker.client.xlen(broker.name) == 1


async def test_a_step_signs_its_call(open_host, relay, postgres_url, receiver, monkeypatch):
    host = await open_host('[webhooks]\nkey_lifetime = "15m"')
    cut_before(host.wiring.secrets, "sealer", host, relay, monkeypatch)
    assert await outcome(host, postgres_url, {"action": "call_webhook", "url": receiver.url}) == "succeeded"
    assert relay.refusals and len(receiver.bodies) == 1


@pytest.mark.parametrize("sender", ["step", "invitation"])
async def test_a_mail_leaves(open_host, relay, postgres_url, stack, monkeypatch, sender):
    mailpit = stack.enter_context(Mailpit()).start()
    host = await open_host(
        f'[server]\npublic_url = "https://a.example"\n[mail]\nurl = "{mailpit.url}"\nfrom = "a@a.example"'
    )
    if sender == "step":
        cut_before(host.wiring.hooks.skills[send_email.SKILL], "call", host, relay, monkeypatch)
        step = {"action": "send_email", "to": "bo@a.example", "subject": "Hi", "text": "Hi"}
        assert await outcome(host, postgres_url, step | {"retries": {"max_attempts": 1}}) == "succeeded"
    else:
        cut_before(host.wiring.outbox.senders["account_mail"], "send", host, relay, monkeypatch)
        await host.operator().members.invite("bo", email="bo@a.example")
        await until(lambda: not stored(postgres_url, "SELECT count(*) FROM deliveries"))
    assert relay.refusals and len(mailpit.take()) == 1


async def test_a_trace_is_sent(open_host, relay, postgres_url, receiver, monkeypatch):
    monkeypatch.setattr(tracing, "_RETRY_SECONDS", 0.05)
    host = await open_host(f'[telemetry]\notlp_endpoint = "{receiver.url}"')
    cut_before(tracing.Tracing, "_spans", host, relay, monkeypatch)
    await outcome(host, postgres_url, {"action": "send_message", "text": "Hi"})
    await until(
        lambda: stored(postgres_url, "SELECT event = (SELECT max(number) FROM events) FROM trace_cursor")
    )
    assert relay.refusals and b"run flow" in b"".join(receiver.bodies)


@pytest.mark.parametrize("act", ["remember", "reserve", "spend", "open_callback"])
async def test_a_running_call_keeps_its_record(open_host, relay, postgres_url, act):
    @skill
    async def work(ctx: Context):
        acts = {
            "remember": lambda: ctx.record.remember("accepted"),
            "reserve": lambda: ctx.record.reserve_tokens(10),
            "spend": lambda: ctx.record.spend_tokens(3, 4),
            "open_callback": ctx.record.open_callback,
        }
        for name, each in acts.items():
            if name == act:
                relay.cut()
            await each()

    host = await open_host("", work)
    assert await outcome(host, postgres_url, WORK, max_tokens=100) == "succeeded"
    assert relay.refusals
    assert (
        stored(postgres_url, "SELECT input_tokens + output_tokens + reserved_tokens FROM call_records") == 7
    )


async def test_counting_a_models_tokens_does_not_hold_the_event_loop(open_host, postgres_url):
    @skill
    async def work(ctx: Context):
        host.wiring.commits.fibers.on_block = lambda: blocks.append(1)
        await asyncio.shield(ctx.record.spend_tokens(3, 4))  # As a model's client does.
        host.wiring.commits.fibers.on_block = lambda: None

    host, blocks = await open_host("", work), []
    assert await outcome(host, postgres_url, WORK) == "succeeded"
    assert not blocks


@pytest.mark.parametrize("topic", ["recall", "tokens_left"])
async def test_a_question_of_a_skills_process_holds_no_loop_and_waits(open_host, relay, postgres_url, topic):
    """Behind a pooler, two servers that stand still can each hold the sessions that the other waits for."""

    @skill
    async def work(ctx: Context):
        await ctx.record.remember(100)
        host.wiring.commits.fibers.on_block = lambda: blocks.append(1)
        relay.cut()
        answers.append(await answer(ctx, Question(topic)))

    host, blocks, answers = await open_host("", work), [], []
    assert await outcome(host, postgres_url, WORK, max_tokens=100) == "succeeded"
    assert (answers, blocks) == ([100], [])


async def test_handing_a_function_to_a_worker_holds_no_loop(open_host, postgres_url):
    class Executions:
        async def run(self, *_, **__):
            return {}

    @skill
    def work(): ...

    host, blocks = await open_host("", RemoteSkill(as_skill(work), Executions(), "queue", 1)), []
    host.wiring.commits.fibers.on_block = lambda: blocks.append(asyncio.current_task())
    assert await outcome(host, postgres_url, WORK) == "succeeded"
    assert not [each for each in blocks if each and each.get_name().startswith(CALL_TASK)]


class Remote(Skill):
    name, abandoned = "work", None

    async def call(self, arguments, context):
        await context.record.remember("job 7")
        raise RuntimeError("it goes on elsewhere")

    async def abandon(self, memory, secret):
        self.abandoned = memory


async def test_remote_work_is_stopped(open_host, relay, postgres_url):
    host = await open_host("", remote := Remote())
    commits, sweep = host.wiring.commits, host.wiring.lifecycle._remote_work.sweep
    await outcome(host, postgres_url, WORK)
    commits.invalidate()
    await commits.read(lambda: (sweep(), relay.cut()))
    await until(lambda: remote.abandoned, seconds=10)


async def test_remote_work_is_left_to_others_once_its_skill_is_unloaded(open_host, postgres_url):
    host = await open_host("", remote := Remote())
    await outcome(host, postgres_url, WORK)
    host.use_skills([])
    host.wiring.lifecycle._remote_work.sweep()  # As the patrol may, before the store knows.
    await until(lambda: host.wiring.commits.idle)
    assert remote.abandoned is None


async def test_a_failure_of_one_background_read_holds_up_no_other(open_host):
    commits = (await open_host()).wiring.commits
    await until(lambda: commits.idle)
    commits.read_soon(lambda: 1 / 0)
    async with asyncio.timeout(10):
        assert await commits.read(lambda: "answered") == "answered"


async def test_the_alarm_is_set_from_one_moment(open_host, postgres_url, receiver, monkeypatch):
    """Another server erases a delivery and its endpoint between two of the reads."""
    host, receiver.answers, heads = await open_host(), 503, Pending.heads
    await host.operator().subscriptions.add(receiver.url, types=["run.started"])
    await outcome(host, postgres_url, {"action": "send_message", "text": "Hi"})
    await until(lambda: receiver.bodies and not len(host.wiring.outbox) and host.wiring.commits.idle)

    def erasing(self, kind):
        if found := [*heads(self, kind)]:
            with connect(postgres_url) as other:
                other.execute("DELETE FROM deliveries; DELETE FROM endpoints")
        return found

    monkeypatch.setattr(Pending, "heads", erasing)
    for react in host.wiring.hooks.foreign_commit:
        react()
    assert not stored(postgres_url, "SELECT count(*) FROM endpoints")


@pytest.mark.parametrize(("repeatable", "ending"), [(True, "succeeded"), (False, "uncertain")])
async def test_a_call_that_cannot_wait_counts_as_lost(open_host, relay, postgres_url, repeatable, ending):
    @skill
    async def work(ctx: Context):
        attempts.append(ctx.attempt)
        if len(attempts) == 1:
            relay.cut()
        ctx.record.recall()

    attempts, session = [], (await open_host("", work)).operator()
    step = {"id": "a", **WORK, "repeatable": repeatable, "retries": {"max_attempts": 1}}
    await session.workflows.publish(json.dumps({"name": "flow", "steps": [step]}))
    run = await session.runs.start("flow")
    await until(lambda: attempts and stored(postgres_url, "SELECT status <> 'running' FROM runs"))
    assert (await despite_outage(lambda: session.runs.get(run.id))).steps[0].status == ending
    assert attempts == [1] * (1 + repeatable)
