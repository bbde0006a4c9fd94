"""Skills that are a Langflow flow with a chat input and a chat output."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec

from threadwork.errors import InvalidError
from threadwork.plan.signatures import Callee
from threadwork.plan.types import OBJECT, STRING, Field, conform_fields, object_of
from threadwork.skills.base import Context, PermanentError, Settings, Skill, SkillError
from threadwork.skills.endpoints import Endpoint, key_header
from threadwork.skills.http import HttpSkill

_ARGUMENTS = {"input": Field(STRING, required=True), "session_id": Field(STRING), "tweaks": Field(OBJECT)}


class LangflowSettings(Settings, frozen=True, kw_only=True):
    url: str
    flow: Annotated[str, msgspec.Meta(min_length=1)]
    api_key: str | None = None

    def build(self, name: str, folder: Path) -> Skill:
        url = f"{self.url.rstrip('/')}/api/v1/run/{quote(self.flow, safe='')}"
        return LangflowSkill(name, Endpoint(url, key_header("x-api-key", "", self.api_key)))


class LangflowSkill(HttpSkill):
    signature = Callee(_ARGUMENTS, object_of(text=STRING))

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        # Given no session, Langflow takes the flow's id, and every run would read the others' chat history.
        session = arguments.get("session_id") or context.run_id
        return await super().call(arguments | {"session_id": session}, context)

    def request(self, arguments: dict[str, Any]) -> Any:
        try:
            given = conform_fields(_ARGUMENTS, arguments, "with")
        except InvalidError as error:
            raise PermanentError(str(error)) from None
        request = {"input_value": given.pop("input"), "input_type": "chat", "output_type": "chat"}
        return request | {name: value for name, value in given.items() if value is not None}

    def result(self, answer: Any) -> Any:
        match answer:
            case {"outputs": [{"outputs": [{"results": {"message": {"text": str(text)}}}, *_]}, *_]}:
                return {"text": text}
        raise SkillError("the Langflow flow gave no message, since it reached no Chat Output component")
