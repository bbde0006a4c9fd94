import asyncio
import itertools
import json
from contextlib import AsyncExitStack

import psutil
import pytest
from postgres import postgres_database, postgres_url
from processes import PATIENCE_SECONDS, Project, wait_for
from serving import serve

from threadwork.client import Client

__all__ = ["postgres_database", "postgres_url"]

PRELUDE = """
import asyncio, os, pathlib, time
from threadwork import Context, PermanentError, skill

def note(name, *words):
    with open(name, "a") as file:
        print(os.getpid(), *words, file=file)

async def until_exists(name):
    while not os.path.exists(name):
        await asyncio.sleep(0.02)
"""


class Site:
    """Real servers on one store. Requests go to each in turn."""

    def __init__(self, project, stack, count=1, arguments=()):
        self.project, self._stack, self._count, self._arguments = project, stack, count, arguments
        self._names = (f"w{number}" for number in itertools.count())

    def write_skills(self, text):
        """In one step, as an editor saves."""
        draft = self.project.write("draft", text)
        draft.write_text(PRELUDE + draft.read_text())
        draft.rename(self.project.folder / "skills.py")

    async def open(self, skills, config="", env=None):
        self.write_skills(skills)
        rates = 'server = {member_rate = "10000/s", drain_seconds = 0}'
        self.project.write("threadwork.toml", f'skill_modules = ["skills.py"]\n{rates}\n{config}')
        with (self.project.folder / "log").open("a") as log:
            self.servers = [
                serve(self.project, *self._arguments, stderr=log, env=env) for _ in range(self._count)
            ]
        clients = [Client(each.url, self.servers[0].token) for each in self.servers]
        self._clients = itertools.cycle([await self._stack.enter_async_context(each) for each in clients])

    @property
    def client(self):
        return next(self._clients)

    async def start(self, skill, arguments=None, **keys):
        """A run of one step."""
        step = {"id": "a", "action": "run_skill", "skill": skill, "with": arguments or {}} | keys
        return (await self.start_many([step], 1))[0]

    async def start_many(self, steps, count, input=None):
        name = next(self._names)
        fields = dict.fromkeys(input or (), "any")
        await self.client.workflows.publish(json.dumps({"name": name, "input": fields, "steps": steps}))
        return [(await self.client.runs.start(name, input=input or {})).id for _ in range(count)]

    async def step(self, run, *statuses):
        """The run's last step, once it has one of these statuses or can do no more."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                step = (await self.client.runs.get(run)).steps[-1]
                if step.status in (*statuses, "succeeded", "failed", "timed_out", "cancelled", "uncertain"):
                    return step
                await asyncio.sleep(0.02)

    async def output(self, skill, arguments=None):
        step = await self.step(await self.start(skill, arguments))
        assert step.status == "succeeded", step
        return step.output

    def notes(self, name, count=1):
        """What skills have noted there, once that is so many lines: each a process id and some words."""
        path = self.project.folder / name
        wait_for(lambda: path.exists() and path.read_text().count("\n") >= count)
        return [(int(line.split()[0]), *line.split()[1:]) for line in path.read_text().splitlines()]

    def logged(self, text, count=1):
        """The log, once it holds the text."""
        path = self.project.folder / "log"
        wait_for(lambda: path.read_text().count(text) >= count)
        return path.read_text()

    def processes(self):
        return [child for each in self.servers for child in psutil.Process(each.pid).children(recursive=True)]

    @staticmethod
    def wait_gone(*pids):
        def is_gone(pid):
            try:
                return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_for(lambda: all(map(is_gone, pids)))


@pytest.fixture
async def site(tmp_path):
    async with AsyncExitStack() as stack:
        yield Site(stack.enter_context(Project(tmp_path)), stack)


@pytest.fixture(params=["one server", "two on PostgreSQL"])
async def any_site(request, tmp_path):
    setup = (
        () if request.param == "one server" else (2, ("--database", request.getfixturevalue("postgres_url")))
    )
    async with AsyncExitStack() as stack:
        yield Site(stack.enter_context(Project(tmp_path)), stack, *setup)
