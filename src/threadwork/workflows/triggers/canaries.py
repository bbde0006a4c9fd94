"""Which of a canary's two versions takes the input that a member gave."""

from typing import Any

from threadwork.errors import InvalidError
from threadwork.plan.types import conform_fields
from threadwork.workflows.bindings import Binding, Bindings


def taking(bindings: Bindings, drawn: Binding, input: Any, *, triggered: bool) -> Binding:
    """The lot decides only where both would take it. Where neither would, the active version refuses it.

    If `triggered`, the trigger fills its own fields.
    """
    bound = None if drawn.canary is None or drawn.id is None else bindings.get(drawn.id)
    if bound is None or not isinstance(input, dict):
        return drawn
    return next((each for each in (drawn, *bindings.shares(bound)) if _takes(each, input, triggered)), bound)


def _takes(binding: Binding, input: dict[str, Any], triggered: bool) -> bool:
    plan = binding.version.plan
    filled = plan.trigger.input if plan.trigger and (triggered or plan.trigger.on == "schedule") else {}
    fields = {name: each for name, each in plan.input.items() if name in input or name not in filled}
    try:
        conform_fields(fields, input, "input")
    except InvalidError:
        return False
    return True
