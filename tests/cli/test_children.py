"""`check` and the workflows that a file runs."""

import asyncio

import pytest
from serving import server, start_server

__all__ = ["server", "start_server"]

CHILD = "name: Billing\ninput: {order: string}\nsteps: [{id: a, action: delay, duration: 0}]"


def check(project, child, argument, *options, status=0):
    step = f"{{id: n, action: run_workflow, workflow: {child}, with: {{{argument}: x}}}}"
    project.write("flows/parent.yaml", f"steps: [{step}]")
    found = project.json("check", "flows/parent.yaml", *options, status=status)["files"][0]["diagnostics"]
    return [(each["severity"], each["code"]) for each in found], " ".join(each["message"] for each in found)


@pytest.mark.parametrize("place", ["beside", "published"])
def test_a_child_is_checked_and_one_that_cannot_be_found_is_named(project, place):
    project.write("flows/junk.json", "[")
    project.write("flows/other.YML" if place == "beside" else "other.yaml", CHILD)
    if place == "published":
        project.run("publish", "other.yaml", "--activate")
    assert check(project, "billing", "order")[0] == []
    assert ("error", "unknown_key") in check(project, "billing", "ordr", status=1)[0]
    found, said = check(project, "nope", "order")
    assert found == [("warning", "unknown_reference")] and "no workflow 'nope'" in said


async def test_a_server_says_which_children_there_are(project, server):
    await server.operator.workflows.publish(CHILD)
    options = "--url", server.url, "--token", server.token
    wrong, _ = await asyncio.to_thread(check, project, "billing", "ordr", *options, status=1)
    absent, _ = await asyncio.to_thread(check, project, "nope", "order", *options, status=1)
    assert ("error", "unknown_key") in wrong and absent == [("error", "unknown_reference")]
