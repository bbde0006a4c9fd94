"""The workflow functions that a process has loaded: their versions, and the runs that their code meets."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial

import msgspec

from threadwork.core import inputs
from threadwork.core.work.function import changes_anything
from threadwork.errors import NotFoundError, StoreError, ThreadworkError
from threadwork.plan.turns import HOLD_STEP, SKILL_PREFIX, Turn
from threadwork.runtime.commits import log
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.functions.turns import FunctionTurns
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.schemas.workflow_views import Published
from threadwork.skills.base import Skill, SkillError
from threadwork.skills.failures import CallLostError
from threadwork.skills.remote.answers import context_without_call
from threadwork.workflows.bindings import Bindings
from threadwork.workspace.names import name_key

_PAGE = 100
_REPLAY_SECONDS = 30
_IS_HELD = (
    " AND EXISTS (SELECT 1 FROM tasks WHERE tasks.run = runs.id AND tasks.state = 'open' AND terms LIKE ?)"
)

Publish = Callable[[str, str], Awaitable[Published]]
"""Is given the text, and where it is from."""


class LoadedFunctions:
    def __init__(
        self, storage: Storage, bindings: Bindings, dispatcher: Dispatcher, turns: FunctionTurns
    ) -> None:
        self._db, self._commits, self._runs = storage.db, storage.commits, storage.runs
        self._versions, self._bindings, self._dispatcher, self._turns = (
            storage.versions,
            bindings,
            dispatcher,
            turns,
        )
        self._tasks: set[asyncio.Task[None]] = set()

    async def publish(self, workspace: str, skills: Iterable[Skill], publish: Publish) -> set[str]:
        """Gives the names of the skills whose code is not that of their workflow's active version."""
        changed = set()
        for skill in skills:
            if (source := skill.workflow_source) is None:
                continue
            name = skill.name.removeprefix(SKILL_PREFIX)
            with self._runs.reading():
                known = self._versions.named(workspace, name)
                before = known and self._bindings.find(known.id)
            try:
                published = await publish(source, skill.origin)
            except StoreError:
                raise
            except ThreadworkError as error:  # Such as a channel that only a running engine can add.
                log.warning("%s: the workflow '%s' was not published: %s", skill.origin, name, error)
                continue
            with self._runs.reading():
                version = self._versions.numbered(
                    self._versions.workflow_id(workspace, name), published.version
                )
            self._versions.loaded[workspace, name_key(name)] = version.id
            if not before or before.version.id != version.id:
                changed.add(skill.name)
        return changed

    async def review(self, workspace: str, skills: Iterable[Skill], changed: set[str]) -> None:
        """Gives a turn to each waiting run that this code would move, hold or free. Most wait as they did.

        The first few are looked at now, and the rest in the background. One that is missed, because the
        process stops, meets the new code at its next turn.
        """
        for skill in skills:
            if skill.workflow_source is not None:
                replays = self.replays(workspace, skill, only_held=skill.name not in changed)
                if not await self._follow(replays, _PAGE):
                    self.in_background(partial(self._follow, replays, None))

    async def replays(
        self, workspace: str, skill: Skill, *, only_held: bool = False
    ) -> AsyncIterator[tuple[LiveRun, Turn]]:
        """Each unfinished run, with the turn that this code would take now. It changes nothing."""
        with self._runs.reading():
            workflow = self._versions.named(workspace, skill.name.removeprefix(SKILL_PREFIX))
        condition, held = (_IS_HELD, [f'{{"step":"{HOLD_STEP}%']) if only_held else ("", [])
        numbers = [0]
        while workflow is not None and numbers:
            with self._runs.reading():
                numbers = self._db.column(
                    "SELECT number FROM runs WHERE workflow = ? AND ended_at_ms IS NULL AND number > ?"
                    f"{condition} ORDER BY number LIMIT ?",
                    (workflow.id, numbers[-1], *held, _PAGE),
                )
            for number in numbers:
                try:
                    with self._runs.reading():
                        state = (run := self._runs.load(number)).state
                        if state.function is None or state.outcome or state.steps[0].closing:
                            continue
                        request = self._turns.request(run, replay=True)
                except NotFoundError:
                    continue
                async with asyncio.timeout(_REPLAY_SECONDS):
                    answer = await skill.call({"request": request, "dry": True}, context_without_call(str))
                yield run, msgspec.convert(answer, Turn)

    def in_background(self, work: Callable[[], Awaitable[object]]) -> None:
        async def do() -> None:
            with suppress(StoreError):  # The jobs that it fails report it.
                await work()

        self._tasks.add(task := asyncio.create_task(self._commits.yielding(do())))
        task.add_done_callback(self._tasks.discard)

    async def settled(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _follow(self, replays: AsyncIterator[tuple[LiveRun, Turn]], most: int | None) -> bool:
        """Whether it came to their end."""
        count = 0
        try:
            async for run, turn in replays:
                if changes_anything(run.core, turn):
                    await self._commits.submit(partial(self._replay, run.number))
                if (count := count + 1) == most:
                    return False
        except (TimeoutError, SkillError, CallLostError) as error:
            log.warning(
                "the waiting runs meet the new code at their next turn, since a replay failed: %r", error
            )
        return True

    def _replay(self, number: int) -> None:
        with suppress(NotFoundError):
            self._dispatcher.apply(self._runs.get(number), inputs.Drive(0, "replay"))
