"""The members, agents and channels that a person's values name."""

from collections.abc import Iterator, Mapping
from typing import Any

from threadwork.errors import InvalidError, NotFoundError
from threadwork.plan.types import NAME_KINDS, Field, Type
from threadwork.workspace.members import Member
from threadwork.workspace.workspaces import Workspace


class UnknownNameError(InvalidError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
        """Of the field."""


def require_known(
    workspace: Workspace, reader: Member | None, fields: Mapping[str, Field], values: Any, place: str
) -> None:
    """A channel that `reader` may not read is not there; None reads all. Types are checked elsewhere."""
    for name, field in fields.items() if isinstance(values, dict) else ():
        # What the author wrote is not the giver's to know, and a form sends it back.
        known = set(_names(field.type, field.default))
        for kind, reference in _names(field.type, values.get(name)):
            if (kind, reference) not in known:
                try:
                    _look_up(workspace, reader, kind, reference)
                except (InvalidError, NotFoundError) as error:
                    raise UnknownNameError(name, f"{place}.{name}: {error}") from None
                known.add((kind, reference))


def _names(type_: Type, value: Any) -> Iterator[tuple[str, str]]:
    if type_.kind in NAME_KINDS and isinstance(value, str):
        yield type_.kind, value
    elif type_.items is not None and isinstance(value, list):
        for item in value:
            yield from _names(type_.items, item)
    elif type_.fields is not None and isinstance(value, dict):
        for name, field in type_.fields.items():
            yield from _names(field.type, value.get(name))


def _look_up(workspace: Workspace, reader: Member | None, kind: str, reference: str) -> None:
    if kind == "member":  # An approval's `from` takes a group or a role as one.
        workspace.groups.expand([reference])
    elif kind == "agent":
        if (member := workspace.members.find(reference)).kind != "agent":
            raise InvalidError(f"{member.name} is a person, and not an agent")
    else:
        channel = workspace.channels.find(reference)
        if reader is not None and not (
            workspace.channels.can_read(channel, reader) or workspace.tasks.lends(channel.id, reader)
        ):
            raise NotFoundError(f"there is no channel {reference!r}")
