import subprocess

import msgspec
import pytest
from driving import Driver, Script
from serving import server, start_server

from threadwork import PermanentError, skill
from threadwork.net.transport import Answer, Transport
from threadwork.runtime.seams import Seams
from threadwork.testing.world import World
from threadwork.workspace.export_verifier import verify

__all__ = ["server", "start_server"]


@skill("echo")
async def echo(text: str, times: int = 1):
    return {"text": text * times, "ratio": 0.1, "none": None}


@skill("refuse")
async def refuse(text: str):
    raise PermanentError(f"no such person: {text}")


class Refusing(Transport):
    def __init__(self):
        self.status = 400

    async def send(self, request):
        return Answer(status=self.status, headers={}, text=request.body.decode())

    async def close(self):
        pass


class Auditor(Driver):
    async def export(self, run):
        return msgspec.json.decode(msgspec.json.encode(await self.session.audit.export(run)))

    async def verify(self, run):
        return verify(msgspec.json.encode(await self.export(run)), self.session.access.workspace.pubkey)

    def files_with(self, text):
        return _files_with(self.world.wiring.folder, text)


def _files_with(folder, text):
    """Another process reads them: closing a database's file in this one would drop SQLite's locks on it."""
    wanted = text.encode() if isinstance(text, str) else text
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in files if wanted in subprocess.check_output(["cat", path])]


@pytest.fixture
def files_with():
    return _files_with


@pytest.fixture
async def driver(tuning):
    script = Script()
    async with World.open(
        [*script.skills(), echo, refuse], transport=Refusing(), seams=Seams(tuning=tuning)
    ) as world:
        script.clock = world.clock
        yield Auditor(world, script)
