import json
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest
from fleet import fleet, shared_worker, temporal
from temporalio.client import Client

from threadwork.app.config import Config
from threadwork.app.host import Host, Options
from threadwork.skills.python.function import as_skill


class Server:
    """An engine in this process."""

    def __init__(self, data, stack):
        self.data, self._stack = data, stack

    async def open(self, *skills, role="service", config=None, **settings):
        """By default the shared worker runs the skills."""
        skills = tuple(map(as_skill, skills))
        if config is None:
            shared_worker().load(skills, self.data)
            config = Config(executor=fleet(**settings))
        self.host = await Host.open(Options(folder=self.data, role=role, skills=skills, config=config))
        self._stack.push_async_callback(self.host.close)
        self.session = self.host.operator()

    async def crash(self):
        self.host.wiring.lifecycle.abort()
        await self.host.wiring.calls.wait(30)

    async def start(self, *steps, given=None, **keys):
        """A step is its skill's name, which is also its id, or its keys."""
        steps = [{"skill": step} if isinstance(step, str) else step for step in steps]
        steps = [{"id": step["skill"], "action": "run_skill", "retries": 1} | step for step in steps]
        name = f"flow-{uuid4().hex[:8]}"
        await self.session.workflows.publish(json.dumps({"name": name, "steps": steps, **keys}))
        return (await self.session.runs.start(name, given or {})).id

    async def until(self, run, holds):
        """The run's last step."""
        while not holds(step := (await self.session.runs.get(run)).steps[-1]):
            assert step.ended_at is None, step
            await self.host.wiring.changes.wait()
        return step

    async def end(self, run):
        view = await self.session.runs.get(run, wait=55)
        assert view.ended_at is not None, view
        return view.steps[-1]

    async def results(self, run):
        """How many results the journal has of the run's one step."""
        with self.host.wiring.reading():
            records = self.host.wiring.journal.records(self.host.wiring.runs.find(run).chain)
        kinds = [type(each).__name__ for each in records if getattr(each, "step", None) == 1]
        return kinds.count("StepFinished") + kinds.count("StepNoted")


@pytest.fixture
async def server(tmp_path):
    async with AsyncExitStack() as stack:
        yield Server(tmp_path / "data", stack)


@pytest.fixture
async def client():
    return await Client.connect(temporal().address)
