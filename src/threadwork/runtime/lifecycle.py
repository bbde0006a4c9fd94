"""How a process begins to work, watches the store, and stops."""

import asyncio
from contextlib import suppress

from threadwork.errors import StoreError
from threadwork.runtime.clock_watch import ClockWatch
from threadwork.runtime.commits import log
from threadwork.runtime.dispatch.calls import Calls
from threadwork.runtime.dispatch.remote_work import RemoteWork
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.storage import Storage
from threadwork.runtime.timers import Timers
from threadwork.runtime.workers import Workers

_POLL_SECONDS, _CLUSTER_POLL_SECONDS = 0.1, 0.05
"""How soon another process's commit is noticed. Waking up to look is most of what an idle process does."""
_PATROL_SECONDS = 0.5
_EVALUATION_SECONDS = 20


class Lifecycle:
    def __init__(
        self,
        storage: Storage,
        clock_watch: ClockWatch,
        workers: Workers,
        timers: Timers,
        calls: Calls,
        remote_work: RemoteWork,
        hooks: Hooks,
    ) -> None:
        self._db, self._commits, self._clock_watch, self._hooks = (
            storage.db,
            storage.commits,
            clock_watch,
            hooks,
        )
        self._workers, self._timers, self._calls, self._remote_work = workers, timers, calls, remote_work
        self._poller: asyncio.Task[None] | None = None

    def begin_work(self) -> None:
        """A job: this process becomes a worker. Calls that died are settled before any timer can fire."""
        self._workers.register()
        self._clock_watch.recover()
        self._workers.reap()
        for begin in self._hooks.begin_work:
            begin()

    def begin_polling(self) -> None:
        self._poller = asyncio.create_task(self._poll())

    async def close(self, drain_seconds: float) -> None:
        """Running calls get this long to end. The rest are stopped, and left for the next worker."""
        try:
            for stop in self._hooks.stop_reading:
                await stop()
            if self._workers.accepting:
                await self._retire(drain_seconds)
        except StoreError as error:
            log.warning("%s; the next process will take over this one's work", error)
        finally:
            self.abort()
            await self.wait_closed()

    def abort(self) -> None:
        """Stops as a crash would: nothing more is written."""
        if self._commits.closed:
            return
        if self._poller is not None:
            self._poller.cancel()
        self._commits.close()
        self._timers.stop()
        self._calls.interrupt()
        self._calls.interrupt()
        for abort in self._hooks.abort:
            abort()
        self._workers.unlock()
        self._commits.changes.fail(StoreError("the engine is closed"))
        self._db.close()

    async def wait_closed(self) -> None:
        """After `abort`."""
        for closed in self._hooks.closed:
            await closed()

    async def _retire(self, drain_seconds: float) -> None:
        self._remote_work.sweep()
        self._workers.accepting = False
        self._timers.stop()
        await self._commits.submit(lambda: None)  # Calls that are claimed have now started.
        await asyncio.gather(*(drain(drain_seconds) for drain in self._hooks.drain))
        for _ in range(2):
            self._calls.interrupt()
            await self._calls.wait(self._commits.tuning.stop_seconds)
        await self._remote_work.finish()
        # A call's result may be waiting for a long expression, and would count as lost.
        with suppress(TimeoutError):
            async with asyncio.timeout(_EVALUATION_SECONDS):
                while not await self._commits.submit(lambda: self._commits.evaluator.idle):
                    await asyncio.sleep(_POLL_SECONDS)
        await self._commits.submit(self._workers.retire)

    async def _poll(self) -> None:
        pause = _CLUSTER_POLL_SECONDS if self._db.spans_machines else _POLL_SECONDS
        while True:
            # A store in trouble is reported by the jobs that it fails.
            with suppress(StoreError):
                for _ in range(round(_PATROL_SECONDS / pause)):
                    await asyncio.sleep(pause)
                    if not self._commits.is_committing:  # Each batch looks too.
                        await self._commits.read(self._commits.look_for_foreign_commits)
                if self._workers.accepting and await self._commits.read(self._clock_watch.was_set_back):
                    await self._commits.submit(self._clock_watch.recover)
                if self._workers.renewal_is_due:
                    await self._commits.submit(self._workers.renew, seldom_fails=True)
                gone = await self._commits.read(self._workers.gone) if self._workers.accepting else []
                if gone:
                    await self._commits.submit(self._workers.reap)
                await self._commits.read(self._remote_work.sweep)
