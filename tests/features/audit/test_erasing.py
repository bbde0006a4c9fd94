import json
from pathlib import Path

import msgspec
import pytest
from driving import Driver, work

from threadwork import skill
from threadwork.app.config import Agent, Config
from threadwork.app.host import Host
from threadwork.errors import ConflictError, ForbiddenError, InvalidError, StoreError
from threadwork.runtime.seams import Tuning
from threadwork.store.blob_lock import keeping_blobs
from threadwork.testing.world import World
from threadwork.workspace.export_verifier import verify

PLANTED = "zebra-4711"
WHO = "{{ input.who }}"
SITE = "https://example.com/"
CALL = {"action": "call_webhook"}
INPUT = {"who": "string"}


def echo(step, **keys):
    return {"id": step, "action": "run_skill", "skill": "echo", "with": {"text": WHO}, **keys}


EVERYWHERE = (
    echo("plain"),
    echo("large") | {"with": {"text": WHO, "times": 30_000}},
    echo("cached", on_failure="fallback-to-cache"),
    echo("keyed", idempotency_key=WHO),
    echo("each", for_each=[1, 2]),
    {"id": "child", "action": "run_workflow", "workflow": "child", "with": {"who": WHO}},
    {"id": "say", "action": "send_message", "text": f"Hello {WHO}"},
    {"id": "dm", "action": "send_dm", "to": "ana", "text": f"Hello {WHO}"},
    {"id": "topic", "action": "set_channel_topic", "topic": WHO},
    {**CALL, "id": "call", "url": SITE, "json": {"who": WHO}, "on_failure": "skip-and-warn"},
    {**CALL, "id": "home", "url": f"{{{{ '{SITE}' + input.who }}}}", "base": SITE, "accept": "any"},
    {"id": "ask", "action": "ask", "to": "ana", "text": f"Who is {WHO}?"},
    {"id": "gate", "action": "request_approval", "from": "ana", "message": f"Pay {WHO}?"},
    echo("fail") | {"skill": "refuse"},
)


TABLES = [
    "runs", "journal", "snapshots", "events", "channels", "tasks", "answers", "dead_letters",
    "cached_outputs", "idempotency_keys", "endpoints",
]  # fmt: skip


def tables_with_it(db, tables=TABLES):
    return [table for table in tables if PLANTED in str(db.all(f"SELECT * FROM {table}"))]


async def everywhere(driver, who):
    session = driver.session
    run = await driver.start(who=who)
    await session.tasks.reply(await session.tasks.of_step(run, "ask"), "k", output={"name": who})
    await session.tasks.decide(await session.tasks.of_step(run, "gate"), True, comment=f"I know {who}")
    await driver.world.settle()
    assert who in (await driver.show(run)).message
    return run


@pytest.mark.parametrize("tuning", [Tuning(snapshot_records=10)])
async def test_no_file_holds_an_erased_value_and_other_runs_keep_theirs(driver):
    session, db = driver.session, driver.world.wiring.db
    await driver.publish(echo("inner"), name="child", input=INPUT)
    await driver.publish(*EVERYWHERE, input=INPUT, title=WHO, concurrency={"limit": 1, "key": WHO})
    other = await everywhere(driver, "someone-else")
    await session.subscriptions.add("https://example.org/events")
    run = await everywhere(driver, PLANTED)
    kept, salt = await driver.show(other), db.value("SELECT salt FROM runs WHERE id = ?", (run,))
    assert tables_with_it(db) == TABLES
    assert driver.files_with(PLANTED)

    erased = await session.audit.erase(run)

    assert (tables_with_it(db), erased.scrubbed) == ([], not db.spans_machines)
    assert erased.runs == [run, (await driver.steps(run))["child"].child]
    assert driver.files_with(PLANTED) == driver.files_with(salt) == []
    assert await driver.show(other) == kept
    assert driver.files_with("someone-else") and not (await driver.verify(other)).erased
    for each in erased.runs:
        assert (await driver.verify(each)).erased
    export, shown = await driver.export(run), await driver.show(run)
    assert (export["run"]["salt"], export["run"]["input"]) == ("", None)
    assert export["journal"][0]["erased"] and not [line for line in export["journal"] if "data" in line]
    assert [each["step"] for each in export["decisions"]] == ["ask", "gate"]
    assert (shown.erased, shown.status, shown.input, shown.title) == (True, "failed", {}, "")
    assert (await session.stats.get("flow")).runs == 2
    assert (await session.audit.erase(run)).events == 0


async def test_what_waits_in_the_outbox_is_withdrawn(driver):
    driver.world.host.options.transport.status = 503
    await driver.session.subscriptions.add("https://example.org/events")
    await driver.publish(echo("a"), input=INPUT, title=WHO)
    run, other = await driver.start(who=PLANTED), await driver.start(who="someone-else")
    await driver.session.audit.erase(run)
    assert driver.files_with(PLANTED) == []
    waiting = driver.world.wiring.db.column("SELECT delivery FROM deliveries")
    assert {json.loads(each)["run"] for each in waiting} == {other}


async def test_a_backed_agent_s_run_goes_with_the_run_that_asked(files_with):
    @skill("think")
    async def think(**brief):
        return {"text": f"I know {PLANTED}"}

    async with World.open([think], config=Config(agents={"bot": Agent("think")})) as world:
        driver = Driver(world, None)
        run = await driver.run({"id": "ask", "action": "ask", "to": "bot", "text": "Who?"})
        assert PLANTED in str((await driver.steps(run))["ask"].output)
        assert len((await driver.session.audit.erase(run)).runs) == 2
        assert files_with(world.wiring.folder, PLANTED) == []


async def test_a_key_still_keeps_its_call_from_being_made_twice(driver):
    await driver.session.audit.erase(await driver.run(work("charge", idempotency_key="order-1")))
    again = await driver.start()
    assert (driver.script.calls, (await driver.steps(again))["charge"].reason) == (["charge"], "key_conflict")


async def test_only_an_admin_erases_and_only_a_whole_family_that_has_ended(driver):
    await driver.publish(work("a"), name="child")
    run = await driver.run(
        {"id": "c", "action": "run_workflow", "workflow": "child"}, work("b", 60, fails=True)
    )
    with pytest.raises(ConflictError, match="still at work"):
        await driver.session.audit.erase(run)
    await driver.advance(60)
    with pytest.raises(InvalidError, match=f"erase {run}"):
        await driver.session.audit.erase((await driver.steps(run))["c"].child)
    await driver.session.members.add("bo")
    with pytest.raises(ForbiddenError):
        await driver.world.session("bo").audit.erase(run)
    retry = await driver.retry(run)
    with pytest.raises(ConflictError, match=f"{retry} is retrying"):
        await driver.session.audit.erase(run)
    await driver.advance(60)
    assert (await driver.session.audit.erase(run)).related == [retry]
    with pytest.raises(InvalidError, match="was erased"):
        await driver.retry(run)


async def test_another_process_forgets_what_it_had_cached(driver):
    await driver.publish(echo("a"), input=INPUT)
    run = await driver.start(who=PLANTED)
    other = await Host.open(msgspec.structs.replace(driver.world.host.options, role="visitor"))
    try:
        assert (await other.operator().runs.get(run)).input == {"who": PLANTED}
        await driver.session.audit.erase(run)
        assert (await other.operator().runs.get(run)).input == {}
    finally:
        await other.close()


async def test_blobs_that_a_backup_holds_are_not_called_erased(driver):
    await driver.publish(EVERYWHERE[1], input=INPUT)
    run = await driver.start(who=PLANTED)
    with keeping_blobs(driver.world.wiring.folder), pytest.raises(StoreError, match="erase it again"):
        await driver.session.audit.erase(run)
    await driver.session.audit.erase(run)
    assert driver.files_with(PLANTED) == []


GREETING = json.dumps(
    {"name": "greet", "input": INPUT, "steps": [{"id": "say", "action": "send_message", "text": WHO}]}
)


async def test_over_http_no_stored_answer_and_no_stream_repeats_the_value(server, files_with):
    ana, feed = server.client(), server.host.feed
    await ana.workflows.publish(GREETING)
    start = ("POST", "/api/v1/workflows/greet/runs", {"input": {"who": PLANTED}})
    with feed.listen(server.operator.access) as listener:
        run = (await server.request(*start, headers={"Idempotency-Key": "one"})).value["id"]
        await listener.wait(30)
        assert PLANTED in str(listener.take(lambda _: True))
        assert not verify(msgspec.json.encode(await ana.audit.export(run))).erased
        await ana.audit.erase(run)
        listener.cursor = 0
        assert PLANTED not in str(listener.take(lambda _: True))
    assert files_with(server.host.wiring.folder, PLANTED) == []
    assert (await server.request(*start, headers={"Idempotency-Key": "one"})).status == 409
    assert verify(msgspec.json.encode(await ana.audit.export(run))).erased


def test_from_the_command_line(project, files_with):
    run = project.json("run", project.write("greet.yaml", GREETING), "--input", f"who={PLANTED}")["id"]
    assert "1 event of the timeline" in project.run("erase", run[-8:]).stdout
    key = project.json("audit", "export", run, "-o", "run.json")["key"]
    assert files_with(project.folder, PLANTED) == []
    Path(project.folder, ".threadwork").rename(project.folder / "elsewhere")
    told = project.run("audit", "verify", "run.json").stdout
    assert key in told and "--key" in told and "erased" in told
    assert project.json("audit", "verify", "run.json", "--key", key)["key_was_given"]
    project.write("run.json", (project.folder / "run.json").read_text().replace("RunBegan", "RunEnded"))
    assert "record 1 was changed" in project.run("audit", "verify", "run.json", status=1).stderr
    assert not Path(project.folder, ".threadwork").exists()
