"""What a form offers for its fields."""

import msgspec

from threadwork.access.access import Access
from threadwork.plan.types import Field
from threadwork.workflows import rights
from threadwork.workflows.bindings import Bindings


class Choices:
    """The names for fields of the types `member`, `agent` and `scope`. A page reads only those it needs."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self.offered: dict[str, list[str]] = {}

    def of(self, kind: str) -> list[str]:
        if kind not in self.offered:
            self.offered[kind] = sorted(self._access.read(lambda: self._names(kind)), key=str.casefold)
        return self.offered[kind]

    def _names(self, kind: str) -> set[str]:
        workspace = self._access.workspace
        if kind == "scope":
            channels = workspace.channels.visible_to(self._access.member)
            return {each.name for each in channels if not (each.direct or each.archived)}
        return {each.name for each in workspace.members.all() if kind in ("member", each.kind)}


def start_fields(access: Access, bindings: Bindings, name: str) -> dict[str, Field]:
    """The active version's input, and then what only its canary takes."""

    def read() -> dict[str, Field]:
        bound = bindings.find(rights.visible(access, name).id)
        if bound is None or not rights.can_read(access, bound.channel):
            return {}
        fields = dict(bound.version.plan.input)
        for canary in bindings.shares(bound)[1:]:
            note = f"Filling this starts version {canary.version.number}, the canary."
            for key, field in canary.version.plan.input.items():
                told = f"{field.description} {note}".strip()
                optional = msgspec.structs.replace(field, required=False, default=None, description=told)
                fields.setdefault(key, optional)
        return fields

    return access.read(read)
