"""The `[executor]` table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from threadwork.errors import ConfigError, did_you_mean
from threadwork.skills.base import PermanentError, Skill
from threadwork.skills.secrets import from_environment
from threadwork.skills.temporal.address import Locate, Service, TemporalAddress, check_name
from threadwork.store.blobs import Blobs


class ProcessLimits(NamedTuple):
    """For the processes of Python skills, beside a server or a worker."""

    memory_limit_mb: int | None = None
    """None is half of the machine's memory."""
    idle_seconds: float = 30


class ExecutorSettings(Service, frozen=True, kw_only=True):
    kind: Literal["local", "temporal"] = "local"
    task_queue: str = "threadwork"
    task_queues: dict[str, str] = {}
    """By the skill's name, for those that do not use `task_queue`."""
    heartbeat_timeout_seconds: Annotated[float, msgspec.Meta(ge=1, le=300)] = 10
    max_calls: Annotated[int, msgspec.Meta(ge=1)] = 500
    """How many calls of one skill a server runs at once."""
    memory_limit_mb: Annotated[int, msgspec.Meta(ge=16)] | None = None
    idle_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=10**7)] = ProcessLimits().idle_seconds

    def fleet(self, folder: Path) -> "Fleet | None":
        """None if skills run on the server's machine. Raises `SettingError`."""
        if self.kind == "local":
            return None
        check_name("task_queue", self.task_queue)
        for queue in self.task_queues.values():
            check_name("task_queues", queue)
        return Fleet(self, self.locator(folder))


class Fleet(NamedTuple):
    settings: ExecutorSettings
    locate: Locate

    def address(self) -> TemporalAddress:
        try:
            return self.locate(from_environment)
        except PermanentError as error:
            variable = str(error).rpartition(" ")[2]
            raise ConfigError(f"executor.api_key: set the environment variable {variable}") from None

    def queue_of(self, skill: str) -> str:
        return self.settings.task_queues.get(skill, self.settings.task_queue)

    def stand_ins(self, skills: Sequence[Skill], blobs: Blobs) -> Iterable[Skill]:
        """For each skill, one that has a worker call it."""
        from threadwork.skills.remote.executions import Executions
        from threadwork.skills.remote.remote import RemoteSkill

        names = [skill.name for skill in skills]
        for name in self.settings.task_queues.keys() - names:
            hint = did_you_mean(name, names)
            import logging

            logging.getLogger("threadwork").warning("executor.task_queues: no skill is '%s'%s", name, hint)
        executions = Executions(self.address(), blobs, self.settings.heartbeat_timeout_seconds)
        capacity = self.settings.max_calls
        return [RemoteSkill(skill, executions, self.queue_of(skill.name), capacity) for skill in skills]
