"""A skill as a server sees it when workers do the work."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from threadwork.plan.signatures import Callee
from threadwork.skills.base import Context, Skill
from threadwork.skills.failures import CallLostError
from threadwork.skills.remote.answers import answer, context_without_call
from threadwork.skills.remote.executions import Executions, Listener
from threadwork.skills.remote.files import FILE_TOPICS, answer_worker
from threadwork.skills.remote.messages import Question, Request

_TAG = "threadwork.execution"


class _Kept(msgspec.Struct, tag_field=_TAG, tag=1):
    """What the step remembers: its latest execution, around what the skill itself remembers."""

    run_id: str
    effect_id: str
    attempt: int
    lost: int = 0
    """How many executions of this attempt are known to be lost. A server's own crash loses none."""
    memory: Any = None

    @property
    def execution(self) -> str:
        return f"{self.effect_id}/{self.attempt}/{self.lost}"


def _kept(memory: Any) -> _Kept | None:
    """None for what the skill remembered while it ran in a server."""
    return msgspec.convert(memory, _Kept) if isinstance(memory, dict) and _TAG in memory else None


class RemoteSkill(Skill):
    def __init__(self, skill: Skill, executions: Executions, queue: str, capacity: int) -> None:
        self.name, self.origin, self.calls_out = skill.name, skill.origin, skill.calls_out
        self.capacity, self.needs_approval = capacity, skill.needs_approval
        self.asks_for_signature = skill.asks_for_signature
        self._skill, self._executions, self._queue = skill, executions, queue

    @property
    def signature(self) -> Callee:  # type: ignore[override]
        return self._skill.signature

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        record, memory = context.record, await context.record.patiently(context.record.recall)
        earlier = _kept(memory)
        kept = earlier or _Kept(context.run_id, context.effect_id, context.attempt, memory=memory)
        listener = Listener(context.run_id, partial(_answer, kept, context), context.progress)
        is_new = earlier is None or earlier.attempt != context.attempt
        if earlier is not None and is_new:
            # No server may have been there to stop it, as after a crash.
            await self._executions.stop(earlier.execution, listener)
            kept.attempt, kept.lost = context.attempt, 0
        if is_new:
            await record.remember(kept)
        request = Request.of(self.name, arguments, context)
        try:
            return await self._executions.run(kept.execution, self._queue, request, listener, is_new=is_new)
        except CallLostError:
            kept.lost += 1
            await record.remember(kept)
            raise
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is not None and task.cancelling() < 2 and record.abandoned:
                await self._executions.stop(kept.execution, listener)
            raise

    async def abandon(self, memory: Any, secret: Callable[[str], str]) -> None:
        if (kept := _kept(memory)) is None:
            await self._skill.abandon(memory, secret)
            return

        context = context_without_call(secret)
        listener = Listener(kept.run_id, partial(_answer, kept, context), context.progress)
        await self._executions.stop(kept.execution, listener)
        if kept.memory is not None and self._skill.abandons:
            request = Request(self.name, kept.run_id, kept.effect_id, kept.attempt, abandon=kept.memory)
            await self._executions.run(
                f"{kept.effect_id}/abandon", self._queue, request, listener, is_new=True
            )

    async def close(self) -> None:
        await self._skill.close()


async def _answer(kept: _Kept, context: Context, question: Question) -> Any:
    if question.topic in FILE_TOPICS:
        return await answer_worker(context.record.files, question)
    if question.topic == "recall":
        return kept.memory
    if question.topic == "remember":
        kept.memory = question.argument
        return await context.record.remember(kept)
    return await answer(context, question)
