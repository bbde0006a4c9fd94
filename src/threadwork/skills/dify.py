"""Skills that are a published Dify workflow."""

from pathlib import Path
from typing import Any

import msgspec

from threadwork.skills.base import PermanentError, Settings, Skill, SkillError
from threadwork.skills.endpoints import Endpoint, key_header
from threadwork.skills.http import HttpSkill


class DifySettings(Settings, frozen=True, kw_only=True):
    url: str
    api_key: str
    user: str = "threadwork"

    def build(self, name: str, folder: Path) -> Skill:
        # Dify shows its address with the version.
        url = f"{self.url.rstrip('/').removesuffix('/v1')}/v1/workflows/run"
        return DifySkill(name, Endpoint(url, key_header("Authorization", "Bearer ", self.api_key)), self.user)


class _Run(msgspec.Struct):
    status: str
    outputs: dict[str, Any] | None = None
    error: str | None = None


class _Answer(msgspec.Struct):
    data: _Run


class DifySkill(HttpSkill):
    def __init__(self, name: str, endpoint: Endpoint, user: str) -> None:
        super().__init__(name, endpoint)
        self._user = user

    def request(self, arguments: dict[str, Any]) -> Any:
        return {"inputs": arguments, "user": self._user, "response_mode": "blocking"}

    def result(self, answer: Any) -> Any:
        run = msgspec.convert(answer, _Answer).data
        if run.status == "succeeded":
            return run.outputs or {}
        if run.status == "partial-succeeded":  # A node failed, and the flow's own error strategy handled it.
            return (run.outputs or {}) | {"dify_status": run.status}
        # Another attempt would pause again, or overrule whoever stopped it.
        failure = PermanentError if run.status in ("paused", "stopped") else SkillError
        raise failure(f"the Dify workflow's status is {run.status}{f': {run.error}' if run.error else ''}")
