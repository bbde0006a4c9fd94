"""A revision names a thing, and how it stood in all that an act on it depends on."""

from collections.abc import Callable
from urllib.parse import unquote

from threadwork.access.access import Access
from threadwork.errors import InvalidError, NotFoundError, StaleError
from threadwork.schemas.views import stamp


class Preconditions:
    """Refuses an act if the thing that a revision was read from has changed since."""

    def __init__(self) -> None:
        self.readers: dict[str, Callable[[Access, str], tuple[str, str]]] = {}
        """By kind: a thing's present revision, and what to call it. Each reads with the member's rights."""

    def unchanged(self, revision: str) -> Callable[[Access], None]:
        """A check for `Access.precondition`."""
        parts = revision.split("/")
        if len(parts) != 3 or parts[0] not in self.readers:
            raise InvalidError(f"{revision[:80]!r} is not the `revision` of anything that was read")
        kind, name, digest = parts[0], unquote(parts[1]), parts[2]
        must_be_absent = stamp(kind, name, None).endswith(f"/{digest}")

        def check(access: Access) -> None:
            try:
                present, label = self.readers[kind](access, name)
            except NotFoundError:
                if must_be_absent:
                    return
                raise
            if must_be_absent:
                raise StaleError(f"{label} exists already; choose another name, or edit that one")
            if not present.endswith(f"/{digest}"):
                raise StaleError(
                    f"{label} has changed since you read it; see how it stands before you try again"
                )

        return check

    def absent(self, kind: str, name: str) -> Callable[[Access], None]:
        """A check for an act that must replace nothing."""
        return self.unchanged(stamp(kind, name, None))
