"""The path and the secret of a workflow's webhook trigger."""

from typing import Protocol

from threadwork.schemas.operations import get, post
from threadwork.schemas.workflow_views import HookView


class HooksApi(Protocol):
    # The secret starts runs, so a token that only reads does not get it.
    @get("/workflows/{workflow}/hook", "get_hook", scope="write")
    async def get(self, workflow: str, *, binding: str = "") -> HookView:
        """A hook's path, secret and refusals."""

    @post("/workflows/{workflow}/hook/rotate", "rotate_hook", "Rotation", status=200, secret=True)
    async def rotate(
        self, workflow: str, *, binding: str = "", secret: str | None = None, overlap_ms: int | None = None
    ) -> HookView:
        """Change a hook's secret."""
