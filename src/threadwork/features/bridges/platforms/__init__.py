"""Adapters to outside chat platforms. Each folder here is one, and exports `PLATFORM`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from threadwork.errors import NotFoundError, did_you_mean
from threadwork.features.bridges.platforms.platform import Platform


@cache
def platforms() -> dict[str, Platform]:
    """By the folder's name. No SDK is imported."""
    names = (module.name for module in iter_modules(__path__) if module.ispkg)
    return {name: import_module(f"{__name__}.{name}").PLATFORM for name in names}


def find_platform(name: str) -> Platform:
    if found := platforms().get(name):
        return found
    hint = did_you_mean(name[:80], platforms()) or f" (known: {', '.join(platforms())})"
    raise NotFoundError(f"there is no platform {name[:80]!r}{hint}")
