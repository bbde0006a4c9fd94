"""A skill or a workflow as a function calls it: Python's values in, and Python's values out."""

from collections.abc import Callable
from typing import Any

from threadwork.actions import actions
from threadwork.errors import InvalidError, did_you_mean
from threadwork.functions.nodes import Shape
from threadwork.plan.signatures import Callee
from threadwork.plan.turns import bare_digest
from threadwork.plan.types import ANY
from threadwork.schemas.json_values import to_json
from threadwork.skills.python.annotations import Annotation
from threadwork.skills.python.parameters import result_annotation, signature_of

_ANYTHING = Annotation(Any)


class Target:
    def __init__(self, action: str, name: str, callee: Callee, function: Callable[..., Any] | None) -> None:
        self.action, self.name, self.callee = action, name, callee
        self.waits = actions()[action].starts_child
        self.required = [each for each, field in (callee.arguments or {}).items() if field.required]
        self._positional: list[str] = []
        self._result: Annotation | None = _ANYTHING
        self.wrapping = "never"
        self._place = f"the result of '{name}'"
        if function is not None:
            declared = signature_of(function)
            self._positional = [
                each.name
                for each in declared.parameters.values()
                if each.kind is each.POSITIONAL_OR_KEYWORD
                and (callee.arguments is None or each.name in callee.arguments)
            ]
            self._result = result_annotation(function)
            self.wrapping = "always" if self._result is None else self._result.wrapping
        takes_none = any(not each.required and each.type == ANY for each in (callee.arguments or {}).values())
        is_exact = actions()[action].calls_skill and (self.wrapping == "sometimes" or takes_none)
        self.shape = Shape(name, action, name, is_exact=is_exact)
        """Of a call of it with no keys."""
        self.bare_shape, self.bare_digest = self.shape._replace(is_bare=True), bare_digest(action, name)

    def arguments(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """As JSON. Raises `InvalidError`."""
        if positional:
            if len(positional) > len(self._positional):
                raise InvalidError(f"'{self.name}' takes {len(self._positional)} arguments without a name")
            given = dict(zip(self._positional, positional, strict=False))
            if twice := given.keys() & named.keys():
                raise InvalidError(f"'{self.name}' is given '{min(twice)}' twice")
            named = given | named
        if (known := self.callee.arguments) is not None:
            for name in named:
                if name not in known:
                    hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'nothing'}"
                    raise InvalidError(f"'{self.name}' takes no '{name}'{hint}")
            for name in self.required:
                if name not in named:
                    raise InvalidError(f"'{self.name}' needs '{name}'")
        return {name: to_json(value, f"the argument {name}") for name, value in named.items()}

    def result(self, output: dict[str, Any]) -> Any:
        """A copy. Raises `InvalidError`."""
        if (annotation := self._result) is None:
            return None
        is_wrapped = self.wrapping != "never" and len(output) == 1 and "value" in output
        return annotation.convert(output["value"] if is_wrapped else output, self._place)


def plain_copy(output: Any) -> Any:
    return _ANYTHING.convert(output, "the result")
