"""Skills that are a team's own Temporal workflow."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadwork.plan.signatures import Callee
from threadwork.plan.types import ANY, Field
from threadwork.skills.base import Context, PermanentError, Skill
from threadwork.skills.extras import preload
from threadwork.skills.temporal.address import Locate, Service, TemporalAddress, check_name

if TYPE_CHECKING:
    from threadwork.skills.temporal.workflows import Workflows


class TemporalSettings(Service, frozen=True, kw_only=True):
    workflow: str
    task_queue: str
    arguments: tuple[str, ...] | None = None
    """Those of the step that the workflow takes, in order. By default, all of them as one object."""

    def build(self, name: str, folder: Path) -> Skill:
        check_name("workflow", self.workflow)
        check_name("task_queue", self.task_queue)
        return TemporalSkill(name, self, self.locator(folder))


class TemporalSkill(Skill):
    capacity = 500

    def __init__(self, name: str, settings: TemporalSettings, locate: Locate) -> None:
        self.name, self._settings, self._locate = name, settings, locate
        self._services: dict[TemporalAddress, Workflows] = {}
        if settings.arguments is not None:
            self.signature = Callee({each: Field(ANY, required=True) for each in settings.arguments})

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        settings, names = self._settings, self._settings.arguments
        if missing := [name for name in names or () if name not in arguments]:
            raise PermanentError(f"the argument '{missing[0]}' is missing")
        values = [arguments] if names is None else [arguments[name] for name in names]
        workflows = await self._workflows(context.secret)
        return await workflows.run(settings.workflow, settings.task_queue, values, context)

    async def abandon(self, memory: Any, secret: Callable[[str], str]) -> None:
        await (await self._workflows(secret)).cancel(memory)

    async def close(self) -> None:
        self._services.clear()

    async def _workflows(self, secret: Callable[[str], str]) -> "Workflows":
        await preload("threadwork.skills.temporal.workflows")
        from threadwork.skills.temporal.workflows import Workflows

        address = self._locate(secret)
        if address not in self._services:
            self._services[address] = Workflows(address)
        return self._services[address]
