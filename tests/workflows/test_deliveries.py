import asyncio

import pytest
from workflows.teams import DAY, ON_MESSAGE, ON_WEBHOOK, say

from threadwork.errors import ForbiddenError, InvalidError


async def test_one_id_starts_one_run_across_versions_crashes_and_the_runs_removal(team):
    await team.publish(say("one"), trigger=ON_WEBHOOK)
    first, second = await asyncio.gather(team.deliver({}, "d1"), team.deliver({}, "d1"))
    assert (first.outcome, second.outcome, second.run_id) == ("started", "replayed", first.run_id)
    await team.publish(say("two"), trigger=ON_WEBHOOK)
    await team.world.restart()
    assert (await team.workflows.prune(0)).runs == 1
    assert await team.deliver({}, "d1") == second
    assert await team.said() == ["one"]


async def test_ids_belong_to_a_binding_and_a_delivery_without_one_always_starts(team):
    await team.publish(say("x"), trigger=ON_WEBHOOK)
    await team.workflows.activate("flow", binding="staging")
    for delivery_id, binding in (("d1", ""), ("d1", "staging"), (None, ""), (None, ""), ("", ""), ("", "")):
        assert (await team.deliver({}, delivery_id, binding=binding)).outcome == "started"


async def test_an_id_is_remembered_for_thirty_days(team):
    await team.publish(say("x"), trigger=ON_WEBHOOK)
    await team.deliver({}, "d1")
    await team.advance(30 * DAY)
    assert (await team.deliver({}, "d1")).outcome == "replayed"
    await team.advance(1)
    assert (await team.deliver({}, "d1")).outcome == "started"


async def test_an_id_that_no_run_took_may_be_sent_again(team):
    await team.publish(say("x"), trigger={**ON_WEBHOOK, "filter": "trigger.payload.size > 1"})
    outcomes = [(await team.deliver(body, "d1")).outcome for body in ({"a": 1}, {"size": 1}, {"size": 2})]
    assert outcomes == ["filter_error", "filtered", "started"]
    assert await team.misses() == ["filtered", "filter_error"]


async def test_a_delivery_that_became_a_signal_is_not_sent_twice(team):
    concurrency = {"on_conflict": "signal", "event": "more"}
    await team.publish(
        {"id": "wait", "action": "wait_for_event", "event": "more"},
        trigger=ON_WEBHOOK,
        concurrency=concurrency,
    )
    outcomes = [(await team.deliver({}, each)).outcome for each in ("d1", "d2", "d2")]
    assert outcomes == ["started", "signalled", "replayed"]
    assert [run.status for run in await team.runs()] == ["succeeded"]


async def test_a_payload_passes_for_no_standard_field_and_credentials_are_left_out(team):
    names = ("text", "author_name", "message_id", "branch", "headers")
    await team.publish(say("x"), trigger=ON_WEBHOOK, output={n: f"{{{{ trigger.{n} }}}}" for n in names})
    payload = {"text": "hi", "author_name": "ana", "message_id": "1", "branch": "main", "headers": 1}
    headers = {"X-Event": "push", "Authorization": "s", "Cookie": "s", "X-Hub-Signature-256": "s"}
    run = await team.show((await team.deliver(payload, headers=headers)).run_id)
    assert [run.output[name] for name in names] == ["hi", "", "", "main", {"x-event": "push"}]


async def test_a_delivery_is_refused_from_a_stranger_to_another_trigger_and_if_it_is_no_json(team):
    await team.publish(say("x"), trigger=ON_WEBHOOK)
    with pytest.raises(ForbiddenError):
        await team.member("bo").workflows.deliver("flow", {})
    with pytest.raises(InvalidError, match="payload"):
        await team.deliver({"size": float("nan")})
    await team.publish(say("x"), trigger=ON_MESSAGE)
    with pytest.raises(InvalidError, match="no webhook or queue trigger"):
        await team.deliver()
    assert await team.runs() == []
