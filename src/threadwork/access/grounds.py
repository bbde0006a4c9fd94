"""The rights that a stored answer rests on. It is given again only while its member has them."""

from collections.abc import Iterator

import msgspec

from threadwork.access.access import Access
from threadwork.errors import ConflictError

_ADMIN = "admin"
_UNKNOWN = "unknown"
"""Stands for the channels that the answer itself names."""


def grounds_of(access: Access) -> str:
    """Inside `write`, after the work. A right that the work itself gave up is not among them."""
    held = [each for each in (_ADMIN, *sorted(access.closed_channels_read)) if _holds(access, each)]
    return " ".join(held)


def require_grounds(access: Access, grounds: str, answer: bytes) -> None:
    needed = set(grounds.split())
    if _UNKNOWN in needed:
        named = set(_references(msgspec.json.decode(answer)))
        needed.remove(_UNKNOWN)
        needed.update(each.id for each in access.workspace.channels.all() if {each.id, each.name} & named)
    if not all(_holds(access, each) for each in needed):
        raise ConflictError("this request was done, and you have since lost a right that its answer takes")


def _holds(access: Access, ground: str) -> bool:
    workspace = access.workspace
    if ground == _ADMIN:
        return workspace.members.get(access.member.id).is_admin
    return access.can_read(workspace.channels.get(ground))


def _references(value: object) -> Iterator[str]:
    """A view gives its channel as `channel` or, if it is one, as `id`; an event has it in the tag `h`."""
    found: list[object] = []
    inner: list[object] = []
    if isinstance(value, dict):
        found, inner = [value.get("channel"), value.get("id")], [*value.values()]
    elif isinstance(value, list):
        found, inner = value[1:2] if value[:1] == ["h"] else [], value
    yield from (each for each in found if isinstance(each, str))
    for each in inner:
        yield from _references(each)
