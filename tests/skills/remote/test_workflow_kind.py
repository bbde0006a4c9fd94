import asyncio
from uuid import uuid4

import pytest
from fleet import temporal
from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from threadwork.app.config import load_config


@workflow.defn
class Refund:
    released = False

    @workflow.run
    async def run(self, order, how="well"):
        if how == "hold":
            await workflow.wait_condition(lambda: self.released)
        elif how != "well":
            raise ApplicationError("no such order", non_retryable=how == "for good")
        return {"refunded": order}

    @workflow.signal
    def release(self):
        self.released = True


@pytest.fixture
async def refund(server, client, tmp_path):
    """Opens a server whose skill `refund` is the workflow, and starts a run of it."""
    queue, path = uuid4().hex, tmp_path / "threadwork.toml"

    async def refund(how=None, keys='arguments = ["order", "how"]', **step):
        table = f'kind = "temporal"\naddress = "{temporal().address}"\nworkflow = "Refund"'
        path.write_text(f'[skills.refund]\n{table}\ntask_queue = "{queue}"\n{keys}')
        config = load_config(path)
        await server.open(*config.load_skills(), config=config)
        return how and await server.start({"skill": "refund", "with": {"order": 7, "how": how}} | step)

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue=queue, workflows=[Refund], workflow_runner=runner):
        yield refund


async def under_way(server, run):
    await server.until(run, lambda step: step.progress == f"Temporal runs Refund as {run}-1-1")
    return run


async def test_by_default_the_arguments_are_one_object(server, refund):
    step = await server.end(await refund("well", keys=""))
    assert step.output == {"refunded": {"order": 7, "how": "well"}}


@pytest.mark.parametrize(("how", "attempts"), [("for now", 2), ("for good", 1)])
async def test_a_failure_is_retried_unless_the_workflow_says_not_to(server, refund, how, attempts):
    step = await server.end(await refund(how, retries={"max_attempts": 2, "initial_delay": "1ms"}))
    assert (step.attempts, step.message) == (attempts, "the Temporal workflow Refund failed: no such order")


async def test_a_workflow_that_ended_while_no_server_ran_is_not_started_again(server, refund, client):
    run = await under_way(server, await refund("hold"))
    await server.crash()
    handle = client.get_workflow_handle(f"{run}-1-1")
    await handle.signal(Refund.release)
    await handle.result()
    await refund()
    assert (await server.end(run)).output == {"refunded": 7}


async def test_cancelling_the_run_cancels_the_workflow(server, refund, client):
    run = await under_way(server, await refund("hold"))
    await server.session.runs.cancel(run)
    with pytest.raises(WorkflowFailureError) as failure:
        await asyncio.wait_for(client.get_workflow_handle(f"{run}-1-1").result(), 50)
    assert isinstance(failure.value.cause, CancelledError)
