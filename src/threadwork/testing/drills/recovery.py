"""A world that comes back from each crash, and members who send again what was not acknowledged."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from threadwork.access.access import Access
from threadwork.access.idempotency import Once
from threadwork.errors import StoreError
from threadwork.service.session import Session
from threadwork.testing.scenarios.stage import Stage
from threadwork.testing.world import World

T = TypeVar("T")

MAX_TRIES = 4
"""A trial has two faults at most, so a store that fails more often is failing for real."""


class RecoveringWorld(World):
    async def _come_to_rest(self) -> None:
        for _ in range(MAX_TRIES):
            if self.wiring.commits.closed:
                await self._crash()
                await self._reopen()
            with suppress(StoreError):
                await super()._come_to_rest()
                if not self.wiring.commits.closed:
                    return
        raise StoreError("the store keeps failing")

    async def _reopen(self) -> None:
        for _ in range(MAX_TRIES):
            with suppress(StoreError):
                return await super()._reopen()
        return await super()._reopen()


class KeyedStage(Stage):
    request_key: str | None = None
    """What a client of the HTTP API sends as its Idempotency-Key."""
    named_task: str | None = None
    """An answer that is sent again goes to the same task, whatever its step has asked since."""

    async def task(self, run: str, step: str, by: str | None) -> str:
        self.named_task = self.named_task or await super().task(run, step, by)
        return self.named_task

    def session(self, member: str | None = None) -> Session:
        session = super().session(member)
        return (
            session
            if self.request_key is None
            else session.with_access(_KeyedAccess(session.access, self.request_key))
        )


class _KeyedAccess(Access):
    def __init__(self, access: Access, key: str) -> None:
        super().__init__(access.storage, access.workspace, access.member, operator=access.operator)
        self._once = Once(key, b"", Any)

    async def write(self, work: Callable[[], T], *, seldom_fails: bool = False) -> T:
        return await super().write(lambda: self._once.do(self, work), seldom_fails=seldom_fails)
