"""Skills that are an agent which speaks A2A."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadwork.plan.signatures import Callee
from threadwork.plan.types import ANY, STRING, Field, Type, list_of
from threadwork.skills.base import Context, Settings, Skill
from threadwork.skills.endpoints import Endpoint, HttpAddress
from threadwork.skills.extras import preload, require_extra
from threadwork.skills.templates import SettingTemplate

if TYPE_CHECKING:
    from threadwork.skills.a2a.agents import Agent

_OUTPUT = {
    "text": Field(STRING, required=True),
    "data": Field(ANY),
    "earlier_data": Field(list_of(ANY)),
    "files": Field(list_of(ANY), required=True),
    "task_id": Field(STRING),
}


class A2aSettings(Settings, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}
    text: str | None = None

    def build(self, name: str, folder: Path) -> Skill:
        require_extra("a2a", "a2a", "httpx2")
        text = None if self.text is None else SettingTemplate(self.text, "text", "text")
        return A2aSkill(name, Endpoint(self.url, self.headers, arguments=False), text)


class A2aSkill(Skill):
    signature = Callee(None, Type("object", fields=_OUTPUT))

    def __init__(self, name: str, endpoint: Endpoint, text: SettingTemplate | None) -> None:
        self.name, self._endpoint, self._text = name, endpoint, text
        self._agents: dict[HttpAddress, Agent] = {}

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        agent = await self._agent(context.secret)
        content = arguments if self._text is None else self._text.fill(arguments, context.secret)
        return await agent.work(content, context)

    async def abandon(self, memory: Any, secret: Callable[[str], str]) -> None:
        await (await self._agent(secret)).cancel(memory)

    async def close(self) -> None:
        while self._agents:
            await self._agents.popitem()[1].close()

    async def _agent(self, secret: Callable[[str], str]) -> "Agent":
        await preload("threadwork.skills.a2a.agents")
        from threadwork.skills.a2a.agents import Agent

        address = self._endpoint.fill({}, secret)
        if address not in self._agents:
            self._agents[address] = Agent(address)
        return self._agents[address]
