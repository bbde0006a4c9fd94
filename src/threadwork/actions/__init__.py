"""The actions, one module each. A module that defines `ACTION` is found by being here.

`check` imports all of them, so a module imports a heavy library only where it is used.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from threadwork.actions.base import Action, Traits
from threadwork.plan.graph import Call, Work
from threadwork.plan.signatures import Signature

_NO_ACTION = Traits()


@cache
def actions() -> dict[str, Action]:
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    return {module.ACTION.signature.name: module.ACTION for module in modules if hasattr(module, "ACTION")}


def traits_of(work: Work | str | None) -> Traits:
    """Of a node's work, or of the action that a view names. What is no known action has no trait."""
    name = work.action if isinstance(work, Call) else work
    return actions().get(name, _NO_ACTION) if isinstance(name, str) else _NO_ACTION


def signatures() -> dict[str, Signature]:
    return {name: action.signature for name, action in actions().items()}
