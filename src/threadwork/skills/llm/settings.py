"""The keys of a model skill in the configuration."""

from typing import Annotated, Any, Literal

import msgspec

from threadwork.skills.base import Settings


class LlmOptions(Settings, frozen=True, kw_only=True):
    api: Literal["openai", "anthropic"] = "openai"
    provider: Literal["openai", "azure", "deepseek", "mistral", "ollama", "openrouter"] | None = None
    url: str
    api_key: str | None = None
    model: Annotated[str, msgspec.Meta(min_length=1)]
    system: str = ""
    prompt: Annotated[str, msgspec.Meta(min_length=1)]
    output: dict[str, Any] = {}
    constrain: bool = True
    corrections: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2
    max_output_tokens: Annotated[int, msgspec.Meta(ge=1)] = 4096
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] | None = None
