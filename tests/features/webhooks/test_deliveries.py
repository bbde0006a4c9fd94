import asyncio
import json
import logging
from contextlib import closing

import pytest

from threadwork.app.operator.workspaces import add_workspace
from threadwork.features.webhooks import intake, refusals
from threadwork.store.locations import open_database

DAY_MS = 86_400_000


async def test_only_a_request_with_an_id_can_be_a_duplicate(publish, clock):
    hook, keyed = await publish(), {"Idempotency-Key": "k"}
    assert (await hook.send()).value != (await hook.send()).value
    answers = await asyncio.gather(*(hook.send(headers=keyed) for _ in range(20)))
    assert len({(each.status, each.value["run_id"]) for each in answers}) == 1
    assert len(await hook.runs()) == 3

    assert (await hook.post("{}", keyed)).status == 401
    clock.jump_to(clock.now() + 30 * DAY_MS)
    assert (await hook.send(b"\xff unread", keyed)).value == answers[0].value
    clock.jump_to(clock.now() + 1)
    assert (await hook.send(headers=keyed)).value != answers[0].value


async def test_new_ids_clear_expired_ones_away(publish, clock, monkeypatch):
    monkeypatch.setattr("threadwork.workflows.triggers.deliveries._DELIVERIES_PER_CLEARING", 2)
    monkeypatch.setattr("threadwork.workflows.triggers.deliveries._EXPIRED_PER_CLEARING", 3)
    hook = await publish()
    for month in range(2):
        for key in range(8):
            await hook.send(headers={"Idempotency-Key": f"{month} {key}"})
        assert hook.server.host.wiring.db.value("SELECT count(*) FROM delivery_ids") == 8
        clock.jump_to(clock.now() + 31 * DAY_MS)


async def test_the_answer_says_why_there_is_no_run(publish):
    hook = await publish("filter: trigger.payload.n > 0", "concurrency: {on_conflict: drop}")
    answers = [await hook.send(json.dumps(body)) for body in ({"n": 0}, {"n": 1}, {"n": 1}, {})]
    assert [(each.status, each.value.get("reason")) for each in answers] == [
        (202, "filtered"),
        (202, None),
        (202, "dropped"),
        (422, None),
    ]
    assert (await (await publish(more="enabled: false", name="off")).send()).status == 403


@pytest.mark.parametrize("held_by", ["its turn", "a pause"])
async def test_a_full_backlog_refuses_all_but_duplicates_until_it_has_room(publish, held_by):
    hook = await publish(more="concurrency: {limit: 1}", max_hook_backlog=3)
    if held_by == "a pause":
        source = "name: hooked\ntrigger: {on: webhook}\nsteps: [{id: say, action: send_message, text: hi}]"
        await hook.ana.workflows.publish(source)
        await hook.ana.workflows.pause(hook.name)
    else:
        await hook.send()
    answers = [await hook.send(headers={"Idempotency-Key": key}) for key in "abcda"]
    assert [each.status for each in answers] == [202, 202, 202, 429, 202]
    assert answers[3].headers["Retry-After"] == "5"
    assert (await (await publish(name="other")).send()).status == 202

    await hook.ana.runs.cancel(answers[0].value["run_id"])
    assert (await hook.send(headers={"Idempotency-Key": "d"})).status == 202


async def test_deliveries_that_wait_for_the_store_are_bounded(publish, monkeypatch):
    monkeypatch.setattr(intake, "MAX_UNCOMMITTED", 2)
    hook = await publish()
    other_process = open_database(hook.server.host.options.folder / "threadwork.db")
    with other_process.transaction():
        sent = [asyncio.create_task(hook.send()) for _ in range(3)]
        # Nothing is acknowledged before its commit, so the refusal is the only answer yet.
        done, _ = await asyncio.wait(sent, return_when=asyncio.FIRST_COMPLETED)
        assert [task.result().status for task in done] == [429]
    other_process.close()
    assert sorted(each.status for each in await asyncio.gather(*sent)) == [202, 202, 429]


async def test_one_workspace_cannot_take_all_the_room_for_deliveries(publish, monkeypatch):
    monkeypatch.setattr(intake, "MAX_UNCOMMITTED", 2)
    monkeypatch.setattr(intake, "_SHARES", 2)
    hook = await publish()
    host = hook.server.host
    await add_workspace(host, "other", "olga")
    source = "name: a\ntrigger: {on: webhook}\nsteps: [{id: a, action: delay, duration: 1h}]"
    address = (await host.operator(workspace="other").workflows.publish(source)).hook
    other = type(hook)(hook.server, "a", address)
    with closing(open_database(host.options.folder / "threadwork.db")) as other_process:
        with other_process.transaction():
            await asyncio.wait(
                flood := [asyncio.create_task(hook.send()) for _ in range(3)], return_when="FIRST_COMPLETED"
            )
            await asyncio.wait(
                sent := [asyncio.create_task(other.send()) for _ in range(2)], return_when="FIRST_COMPLETED"
            )
        await asyncio.wait(flood)
    assert sorted(each.status for each in await asyncio.gather(*sent)) == [202, 429]


async def test_the_secret_is_in_no_log_file_or_trigger(publish, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    hook = await publish()
    url = f"{hook.path}?a=1&secret={hook.secret}"
    headers = {
        "X-Original-URI": url,
        "X-Copy": hook.secret,
        "Authorization": "b",
        "Cookie": "c",
        "X-Kept": "k",
    }
    assert (await hook.post("{}", query=f"?secret={hook.secret}x")).status == 401
    for answer in (
        await hook.post("{}", headers, url.removeprefix(hook.path)),
        await hook.send(headers=headers),
    ):
        kept = (await hook.trigger_of(answer))["headers"]
        assert [name for name in kept if name.startswith(("x-", "auth", "cookie"))] == ["x-kept"]
    rotated = await hook.server.client().hooks.rotate(hook.name)

    files = [path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()]
    told = (caplog.text + hook.server.service.metrics.text()).encode()
    assert any(b"x-kept" in each for each in files)
    for secret in (hook.secret, rotated.secret):
        assert not [each for each in (*files, told) if secret.encode() in each]


async def test_a_flood_of_refusals_is_counted_in_few_commits(publish, monkeypatch):
    monkeypatch.setattr(refusals, "QUIET_SECONDS", 3600)
    hook = await publish()
    database = hook.server.host.wiring.db
    before = database.value("SELECT total_changes()")
    for _ in range(200):
        await hook.post("{}", {"X-Webhook-Secret": "wrong"})
    assert database.value("SELECT total_changes()") - before < 20
    (refusal,) = (await hook.server.client().hooks.get(hook.name)).refusals
    assert (refusal.message, refusal.requests, refusal.sender) == (
        "the secret does not match",
        200,
        "127.0.0.1",
    )


async def test_only_the_latest_causes_are_kept(publish, clock):
    hook = await publish()
    for length in range(30):
        clock.jump_to(clock.now() + 1)
        await hook.send(" " * length + "?", {"Content-Type": "application/json"})
    causes = [*await hook.refusals()]
    assert len(causes) == 20 and "byte 29" in causes[0] and "byte 10" in causes[-1]


async def test_the_work_for_a_delivery_does_not_grow_with_those_before_it(publish):
    hook, instructions = await publish(), []
    connection = hook.server.host.wiring.db._connection

    async def cost(key):
        instructions.clear()
        connection.set_progress_handler(lambda: bool(instructions.append(1)), 100)
        assert (await hook.send(headers={"Idempotency-Key": key})).status == 202
        connection.set_progress_handler(None)
        return len(instructions)

    first = await cost("a")
    connection.execute(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
        " INSERT INTO delivery_ids SELECT binding, i, run, at_ms FROM n, delivery_ids"
    )
    assert await cost("b") < first + 50


async def test_a_sender_is_told_to_wait_while_too_many_of_its_events_are_kept(publish, monkeypatch):
    monkeypatch.setattr("threadwork.workflows.events.untaken.MAX_PER_MEMBER", 1)
    hook = await publish()
    trigger = "{on: webhook, send: {event: paid, key: a}}"
    await hook.ana.workflows.publish(
        f"name: hooked\ntrigger: {trigger}\nsteps: [{{id: say, action: send_message, text: hi}}]"
    )
    assert [(await hook.send()).status for _ in range(2)] == [202, 429]
