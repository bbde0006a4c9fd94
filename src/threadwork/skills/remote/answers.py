"""What a server says to a worker's questions: whatever the call's own `Context` would."""

from typing import Any

from threadwork.skills.base import Context
from threadwork.skills.remote.messages import Question


async def answer(context: Context, question: Question) -> Any:
    argument = question.argument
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
            return context.record.recall()
        case "remember":
            return await context.record.remember(argument)
        case "tokens_left":
            return context.record.tokens_left()
        case "reserve_tokens":
            return await context.record.reserve_tokens(argument)
        case "spend_tokens":
            return await context.record.spend_tokens(*argument)
        case "open_callback":
            return await context.record.open_callback()
        case "next_report":
            return await context.record.next_report(await context.record.open_callback())
