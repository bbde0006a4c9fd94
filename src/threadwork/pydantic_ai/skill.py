"""An agent as the engine calls it: a skill, each of whose calls is one request or one call of a tool."""

from typing import Any

from pydantic_ai import Agent, ModelResponse
from pydantic_ai.durable_exec import durable_unit_scope, is_non_retryable, model_error_retry_after
from pydantic_ai.exceptions import ModelAPIError, ModelQuotaExceededError, ModelRequestRejectedError

from threadwork.plan.turns import AGENT_PREFIX
from threadwork.pydantic_ai.durability import Operations
from threadwork.skills.base import Context, PermanentError, Skill, SkillError

_LONGEST_WAIT_SECONDS = 3600


class AgentSkill(Skill):
    calls_out = False
    capacity = 10_000

    def __init__(self, name: str, agent: Agent[Any, Any], operations: Operations) -> None:
        self.name, self.origin = AGENT_PREFIX + name, f"the agent '{name}'"
        self._agent, self._operations = agent, operations

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        if (operation := self._operations.get(arguments["operation"])) is None:
            raise PermanentError(f"the agent no longer has {arguments['operation']}")
        is_metered = operation.config_role == "model" and context.has_record
        left = await context.record.patiently(context.record.tokens_left) if is_metered else None
        if left is not None and left <= 0:
            raise PermanentError("the run has used its max_tokens")
        try:
            params = operation.parameter_transport.load(arguments, runtime=self._agent)
            with durable_unit_scope():
                result = await operation.handler(params)
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            if is_non_retryable(error) or isinstance(
                error, ModelRequestRejectedError | ModelQuotaExceededError
            ):
                raise PermanentError(message) from None
            if not isinstance(error, ModelAPIError):
                raise
            wait_seconds = model_error_retry_after(error, maximum=_LONGEST_WAIT_SECONDS) or 0
            raise SkillError(message, retry_after_ms=int(wait_seconds * 1000)) from None
        if is_metered and isinstance(response := getattr(result, "response", result), ModelResponse):
            await context.record.spend_tokens(response.usage.input_tokens, response.usage.output_tokens)
        return {"result": operation.result_codec.dump(result)}
