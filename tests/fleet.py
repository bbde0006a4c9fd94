"""One Temporal server and one worker for all the tests of a process, started at first use."""

import asyncio
import atexit
import functools
import runpy
import shutil
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

import pytest

from threadwork.skills.remote.settings import ExecutorSettings
from threadwork.store.blobs import Blobs

_SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "temporal_server.py"))


@functools.cache
def temporal():
    if _SCRIPT["find_command"]() is None:
        pytest.skip(_SCRIPT["MISSING"])
    folder = Path(tempfile.mkdtemp(prefix="temporal-"))
    atexit.register(shutil.rmtree, folder)
    server = _SCRIPT["TemporalServer"](folder)
    server.start()
    atexit.register(server.kill)
    return server


def fleet(**settings):
    settings = {"heartbeat_timeout_seconds": 60} | settings
    return ExecutorSettings(kind="temporal", address=temporal().address, **settings).fleet(Path())


class ThreadWorker:
    """The real worker, on an event loop of its own. A test puts its skills in `skills`."""

    def __init__(self, queue="threadwork", blobs=None, **options):
        from threadwork.skills.remote.worker import Worker

        self.skills, self.blobs = {}, blobs or Blobs(Path("unset"))
        self._worker = Worker(fleet().address(), self.skills, self.blobs, [queue], **options)
        self._ready = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self._thread.start()
        self._ready.result()

    async def _run(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        try:
            await self._worker.run(self._stop, lambda: self._ready.set_result(None), print)
        except Exception as error:
            self._ready.set_exception(error)

    def load(self, skills, data):
        self.skills.update({skill.name: skill for skill in skills})
        self.blobs.folder = data / "blobs"

    async def unload(self):
        while self.skills:
            closing = self.skills.popitem()[1].close()
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(closing, self._loop))

    def stop(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


@functools.cache
def shared_worker():
    worker = ThreadWorker(drain_seconds=0)
    threading._register_atexit(worker.stop)  # While threads and executors can still run.
    return worker


@pytest.fixture(params=["local", "temporal"])
def executor(request):
    if request.param == "temporal":
        temporal()  # So that a test skips before it has begun anything that it must end.
    return request.param
