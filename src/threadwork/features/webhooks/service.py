"""The path and the secret of a workflow's webhook trigger, for those who manage the workflow."""

from threadwork.access.access import Access
from threadwork.errors import NotFoundError
from threadwork.features.webhooks.hooks import Hook, HookAddresses
from threadwork.schemas.views import instant, stamp
from threadwork.schemas.workflow_views import HookView, RefusalView
from threadwork.workflows import rights
from threadwork.workflows.bindings import Bindings
from threadwork.workspace.names import name_key


class HookService:
    def __init__(self, access: Access, addresses: HookAddresses, bindings: Bindings) -> None:
        self._access, self._addresses, self._bindings = access, addresses, bindings

    async def get(self, workflow: str, *, binding: str = "") -> HookView:
        self._access.read(lambda: self._find(workflow, binding, "see its hook"))
        await self._addresses.refusals.flush()
        return self._access.read(lambda: self._describe(self._find(workflow, binding, "see its hook")))

    async def rotate(
        self, workflow: str, *, binding: str = "", secret: str | None = None, overlap_ms: int | None = None
    ) -> HookView:
        """To `secret`, or else to a new one. The present one holds for the overlap: by default a day."""

        def work() -> HookView:
            act = "rotate its hook's secret"
            self._addresses.rotate(self._find(workflow, binding, act), secret, overlap_ms)
            rotated = self._describe(self._find(workflow, binding, act))
            self._access.record("hook.rotated", rotated.workflow, binding=rotated.binding)
            return rotated

        return await self._access.write(work)

    def _find(self, name: str, binding: str, act: str) -> Hook:
        access = self._access
        workflow = rights.manageable(access, name, act)
        if bound := self._bindings.find(workflow.id, binding):
            rights.require_binding(access, bound)
        else:
            rights.readable_version(access, workflow, None)
        if hook := self._addresses.find(workflow.id, name_key(binding)):
            return hook
        if bound is None:
            self._bindings.active(access.workspace.id, workflow.name, binding)
        raise NotFoundError(f"'{workflow.name}' has no hook; give it `trigger: {{on: webhook}}`")

    def _describe(self, hook: Hook) -> HookView:
        secret, *previous = self._addresses.secrets(hook)
        return HookView(
            path=hook.path,
            secret=secret,
            workflow=self._access.storage.versions.workflow(hook.workflow).name,
            binding=hook.binding,
            active=hook.active is not None,
            verify=hook.trigger.verify or None,
            max_body_bytes=hook.max_body_bytes,
            previous_secret_until=instant(hook.previous_until_ms) if previous else None,
            refusals=[
                RefusalView(instant(each.at_ms), each.code, each.message, each.requests, each.sender)
                for each in self._addresses.refusals.latest(hook.id)
            ],
            revision=_revision(self._access, hook),
        )


def present_revision(addresses: HookAddresses, access: Access, name: str) -> tuple[str, str]:
    """Of the hook that a revision names, and what to call it."""
    binding, _, workflow_name = name.partition("\n")
    workflow = rights.manageable(access, workflow_name, "see its hook")
    if (hook := addresses.find(workflow.id, binding)) is None:
        raise NotFoundError(f"'{workflow.name}' has no such hook")
    return _revision(access, hook), f"the hook of '{workflow.name}'"


def _revision(access: Access, hook: Hook) -> str:
    name = access.storage.versions.workflow(hook.workflow).name
    return stamp("hook", f"{hook.binding}\n{name}", (hook.id, hook.sealed))
