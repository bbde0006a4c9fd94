"""A command's child holds a connection to the test. Its end is the signal that the child has died."""

import asyncio
import sys

import pytest

FAMILY = """
import socket, subprocess, sys
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
child = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.alarm(120); signal.pause()"
subprocess.Popen([sys.executable, "-c", child], pass_fds=[line.fileno()])
line.sendall(b"started")
line.recv(1)
"""
ENGINE = """
import asyncio, sys
from threadwork import Context
from threadwork.app.config import load_config
context = Context(
    effect_id="e", attempt=1, idempotency_key="k", run_id="r", input={}, upstream={}, secrets=str, report=str
)
asyncio.run(load_config().skills["it"].call({}, context))
"""


class Family:
    """A command that starts a child, and exits when it is told to."""

    def __init__(self):
        self.connections, self.writer = asyncio.Queue(), None

    async def started(self):
        self.reader, self.writer = await self.connections.get()
        assert await self.reader.readexactly(7) == b"started"

    async def is_gone(self):
        return await asyncio.wait_for(self.reader.read(), 60) == b""


@pytest.fixture
async def family(python):
    family = Family()
    async with await asyncio.start_server(
        lambda *ends: family.connections.put_nowait(ends), "127.0.0.1", 0
    ) as server:
        family.skill = python(FAMILY, str(server.sockets[0].getsockname()[1]))
        yield family
        if family.writer is not None:
            family.writer.close()


async def test_a_cancellation_kills_the_whole_group(call, family):
    task = asyncio.create_task(call(family.skill))
    await family.started()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await family.is_gone()


async def test_a_timeout_kills_the_whole_group(call, family):
    async def expire_once_started(timeout):
        await family.started()
        timeout.reschedule(0)

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            await asyncio.gather(call(family.skill), expire_once_started(timeout))
    assert await family.is_gone()


async def test_a_child_does_not_outlive_the_program_or_hold_up_its_result(call, family):
    task = asyncio.create_task(call(family.skill))
    await family.started()
    family.writer.write(b"x")
    assert await task == {"value": None}
    assert await family.is_gone()


async def test_the_group_dies_with_the_engine(family, tmp_path):
    engine = await asyncio.create_subprocess_exec(sys.executable, "-c", ENGINE, cwd=tmp_path)
    await family.started()
    engine.kill()
    await engine.wait()
    assert await family.is_gone()
