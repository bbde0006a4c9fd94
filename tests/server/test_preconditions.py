"""`If-Match`, on a client and on a session alike."""

import pytest
from surfing import started

from threadwork.errors import InvalidError, StaleError

SOURCE = "name: Größe/1\nsteps: [{id: say, action: send_message, text: '%s'}]"
NAME = "Größe/1"


@pytest.fixture(params=["client", "session"])
async def ana(request, server):
    return server.client() if request.param == "client" else server.operator


async def test_ending_a_canary_that_has_ended_rolls_nothing_back(ana):
    for text in "abc":
        await ana.workflows.publish(SOURCE % text, activate=text != "c")
    seen = await ana.workflows.canary(NAME, percent=10)
    await ana.workflows.activate(NAME, 2)  # It changes nothing.
    await ana.if_match(seen.revision).workflows.rollback(NAME)
    with pytest.raises(StaleError, match=f"the workflow '{NAME}' has changed"):
        await ana.if_match(seen.revision).workflows.rollback(NAME)
    with pytest.raises(StaleError):
        await ana.if_match(seen.revision).workflows.publish(SOURCE % "d")
    assert (await ana.workflows.get(NAME)).active_version == 2
    assert (await ana.workflows.rollback(NAME)).active_version == 1


async def test_a_run_a_member_and_a_secret_have_revisions(server, ana):
    failing = "name: failing\nsteps: [{id: stop, action: fail, code: no_ink}]"
    run = await ana.runs.get(await started(server, failing, until="failed"))
    bo, secret = await ana.members.add("bo"), await ana.secrets.set("key", "a long value")
    for seen, act in (
        (run, lambda on: on.runs.retry(run.id)),
        (bo, lambda on: on.members.set_role("bo", "admin")),
        (secret, lambda on: on.secrets.set("key", "another value")),
    ):
        await act(ana.if_match(seen.revision))
        with pytest.raises(StaleError):
            await act(ana.if_match(seen.revision))
    with pytest.raises(InvalidError, match="not the `revision`"):
        await ana.if_match("7").members.remove("bo")


async def test_a_repeat_gets_the_first_answer_though_it_outdated_its_own_revision(server):
    await server.operator.workflows.publish("name: w\nsteps: [{id: say, action: send_message, text: a}]")
    revision = (await server.operator.workflows.get("w")).revision
    answers = [
        await server.request(
            "POST", "/api/v1/workflows/w/pause", headers={"If-Match": f'"{revision}"', "Idempotency-Key": key}
        )
        for key in "aab"
    ]
    assert [each.status for each in answers] == [200, 200, 412]
    assert answers[-1].value["code"] == "stale"
