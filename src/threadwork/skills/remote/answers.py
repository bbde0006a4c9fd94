"""What a caller says to another process's questions: whatever the call's own `Context` would."""

from collections.abc import Callable
from typing import Any

from threadwork.skills.base import Context
from threadwork.skills.remote.contexts import Asking
from threadwork.skills.remote.files import PATH_TOPICS, answer_process
from threadwork.skills.remote.messages import Question


def context_without_call(secret: Callable[[str], str]) -> Context:
    """For `abandon`, which may read secrets."""
    ids: dict[str, Any] = {"effect_id": "", "attempt": 0, "idempotency_key": "", "run_id": ""}
    return Context(**ids, input={}, upstream={}, secrets=secret, report=lambda text: None)


async def answer(context: Context, question: Question) -> Any:
    argument = question.argument
    if question.topic in PATH_TOPICS:
        return await answer_process(context.record.files, question)
    if context.has_record and isinstance(context.record, Asking) and question.topic != "mask":
        # On a worker, for its skill's process. Asked through the context, it would block the worker's loop.
        return await context.record.relay(question)
    match question.topic:
        case "secret":
            return context.secret(argument)
        case "mask":
            return [*context.mask.values]
        case "input":
            return context.input
        case "upstream_names":
            return list(context.upstream)
        case "upstream":
            try:
                return [context.upstream[argument]]
            except KeyError:
                return []
        case "recall":
            return await context.record.patiently(context.record.recall)
        case "remember":
            return await context.record.remember(argument)
        case "tokens_left":
            return await context.record.patiently(context.record.tokens_left)
        case "reserve_tokens":
            return await context.record.reserve_tokens(argument)
        case "spend_tokens":
            return await context.record.spend_tokens(*argument)
        case "open_callback":
            return await context.record.open_callback()
        case "next_report":
            return await context.record.next_report(await context.record.open_callback())
