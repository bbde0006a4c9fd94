"""Publishing workflows, reading them, and steering their versions and bindings."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from threadwork.access.access import Access, page_size
from threadwork.compiler.diagnostics import CheckError
from threadwork.errors import InvalidError
from threadwork.plan.signatures import Callee
from threadwork.plan.types import OBJECT, conform
from threadwork.plan.workflow import digest
from threadwork.runtime.runs.versions import Workflow
from threadwork.schemas.json_values import to_json
from threadwork.schemas.views import Page
from threadwork.schemas.workflow_views import (
    Checked,
    Deleted,
    Delivered,
    Pruned,
    Published,
    SourceView,
    WorkflowSummary,
    WorkflowView,
)
from threadwork.service.members import stranding
from threadwork.service.members.admin_log import record_binding
from threadwork.service.workflows.descriptions import describe_workflow, summarise
from threadwork.workflows import publisher, retention, rights
from threadwork.workflows.removal import Removal
from threadwork.workspace.names import name_key


class Workflows:
    """`binding` names one of a workflow's bindings; the empty name is the default one."""

    def __init__(self, access: Access) -> None:
        self._access, self._runtime = access, access.runtime

    async def publish(
        self,
        source: str | bytes,
        *,
        path: str = "workflow",
        channel: str | None = None,
        activate: bool = True,
        skills: Mapping[str, Callee] | None = None,
        resources: Collection[str] = (),
        binding: str = "",
        vars: dict[str, Any] | None = None,
    ) -> Published:
        """Raises `CheckError`. `path` names the file in messages, and a workflow that has no name.

        With `skills`, the workflow may call no others. `resources` are known beside the stored ones.
        """
        access, overrides = self._access, _overrides(vars)
        if overrides and not activate:
            raise InvalidError("vars belong to a binding, so they go only with an activation")
        compiled, pins = publisher.compile_here(access, source, path, skills, resources)
        if compiled.plan is None:
            raise CheckError(compiled.diagnostics, path, compiled.source)
        return await access.write(
            lambda: publisher.store(
                access, compiled, pins, channel=channel, activate=activate, binding=binding, vars=overrides
            )
        )

    async def check(
        self,
        source: str | bytes,
        *,
        path: str = "workflow",
        skills: Mapping[str, Callee] | None = None,
        resources: Collection[str] = (),
    ) -> Checked:
        """The diagnostics that `publish` would give. Nothing is stored."""
        compiled, _ = publisher.compile_here(self._access, source, path, skills, resources)
        plan = compiled.plan
        return Checked(path, compiled.format, digest(plan) if plan else None, compiled.diagnostics)

    async def get(self, name: str) -> WorkflowView:
        access = self._access
        return access.read(lambda: describe_workflow(access, rights.visible(access, name).id))

    async def source(self, name: str, version: int | None = None) -> SourceView:
        """By default that of the active version, or else of the latest."""
        access, runtime = self._access, self._runtime

        def read() -> SourceView:
            workflow = rights.visible(access, name)
            bound = runtime.bindings.find(workflow.id)
            number = bound.version.number if bound and version is None else version
            found = rights.readable_version(access, workflow, number)
            text = runtime.db.value(
                "SELECT coalesce(reworded_source, source) FROM versions WHERE id = ?", (found.id,)
            )
            return SourceView(found.name, found.number, found.digest, text)

        return access.read(read)

    async def activate(
        self,
        name: str,
        version: int | None = None,
        *,
        binding: str = "",
        channel: str | None = None,
        vars: dict[str, Any] | None = None,
    ) -> WorkflowView:
        """By default the latest version. The channel and the vars stay as they are, unless given."""
        access, overrides = self._access, _overrides(vars)

        def act(workflow: Workflow) -> None:
            found = rights.readable_version(access, workflow, version)
            publisher.bind(access, found, binding, channel, overrides)

        return await self._steer(name, "activate it", act)

    async def canary(
        self, name: str, version: int | None = None, *, percent: int, binding: str = ""
    ) -> WorkflowView:
        """Sends a share of the triggers to a version, by default the latest. 0 ends the canary."""
        access, revisions = self._access, self._runtime.revisions

        def act(workflow: Workflow) -> None:
            bound = rights.readable_binding(access, workflow, binding)
            if percent == 0:
                revisions.end_canary(bound)
                record_binding(access, "binding.canary", bound, percent=0)
            else:
                found = rights.readable_version(access, workflow, version)
                revisions.set_canary(bound, found, percent)
                rights.require_reach(access, found)
                record_binding(access, "binding.canary", bound, canary=found.number, percent=percent)

        return await self._steer(name, "give it a canary", act)

    async def rollback(self, name: str, *, binding: str = "") -> WorkflowView:
        """Ends the canary if there is one, and otherwise restores what was active before."""
        access = self._access

        def act(workflow: Workflow) -> None:
            bound = rights.readable_binding(access, workflow, binding)
            self._runtime.revisions.roll_back(bound, access.member.id)
            restored = self._runtime.bindings.active(access.workspace.id, workflow.name, binding)
            record_binding(access, "binding.rolled_back", restored)

        return await self._steer(name, "roll it back", act)

    async def deactivate(self, name: str, *, binding: str = "") -> WorkflowView:
        """Removes a binding, with its revisions. Its runs go on."""

        def act(workflow: Workflow) -> None:
            bound = self._runtime.bindings.active(self._access.workspace.id, workflow.name, binding)
            self._runtime.triggers.deliveries.shelve(bound, self._runtime.commits.now)
            self._runtime.db.execute("DELETE FROM bindings WHERE id = ?", (bound.id,))
            self._runtime.commits.invalidate()
            record_binding(self._access, "binding.deactivated", bound)

        return await self._steer(name, "deactivate it", act)

    async def pause(self, name: str) -> WorkflowView:
        """Triggers and answers are kept, and no new effect starts."""

        def act(workflow: Workflow) -> None:
            self._runtime.versions.set_paused(workflow.id, True)
            self._access.record("workflow.paused", workflow.name)

        return await self._steer(name, "pause it", act)

    async def unpause(self, name: str) -> WorkflowView:
        def act(workflow: Workflow) -> None:
            self._runtime.versions.set_paused(workflow.id, False)
            self._runtime.task_queue.unpause(workflow.id)
            self._access.record("workflow.unpaused", workflow.name)

        return await self._steer(name, "unpause it", act)

    async def transfer(self, name: str, to: str) -> WorkflowView:
        """Runs that exist keep their owner. Unless an admin hands it on, it arrives paused."""
        access = self._access

        def act(workflow: Workflow) -> None:
            stranding.transfer(access, workflow, access.workspace.members.find(to))

        return await self._steer(name, "transfer it", act)

    async def delete(self, name: str) -> Deleted:
        """For good, with its versions, its runs and their blobs. Refused while anything still needs it."""
        access, removal = self._access, Removal(self._runtime)

        def step() -> tuple[Workflow, int, bool]:
            workflow = rights.steerable(access, name, "delete it")
            runs, done = removal.delete_workflow(workflow)
            if done:
                access.record("workflow.deleted", workflow.name)
            return workflow, runs, done

        total, done = 0, False
        while not done:
            workflow, runs, done = await access.write(step)
            total += runs
        return Deleted(workflow.name, total)

    async def prune(
        self, older_than_ms: int, *, workflow: str | None = None, dry_run: bool = False
    ) -> Pruned:
        """Removes the runs that ended at least this long ago, with their children and their blobs."""
        access, runtime = self._access, self._runtime
        if older_than_ms < 0:
            raise InvalidError("the age of the runs to remove cannot be negative")
        ended_by_ms = runtime.clock.now() - older_than_ms

        def step(after: int) -> retention.Progress:
            access.require_admin("prune runs")
            only = None if workflow is None else rights.visible(access, workflow).id
            scope = retention.Scope(ended_by_ms, access.workspace.id, only)
            return retention.prune_some(runtime, scope, after, dry_run=dry_run)

        removed = held = 0
        after: int | None = 0
        while after is not None:
            progress = await access.write(partial(step, after))
            removed, held, after = removed + progress.removed, held + progress.held, progress.after
        return Pruned(removed, held, dry_run)

    async def deliver(
        self,
        name: str,
        payload: Any,
        *,
        headers: Mapping[str, str] | None = None,
        delivery_id: str | None = None,
        binding: str = "",
    ) -> Delivered:
        """As a verified webhook or queue message would arrive. One delivery id starts at most one run."""
        access, runtime = self._access, self._runtime
        plain, named = to_json(payload, "payload"), to_json(dict(headers or {}), "headers")
        source = to_json(delivery_id, "the delivery id")

        def work() -> Delivered:
            bound = rights.readable_binding(access, rights.steerable(access, name, "deliver to it"), binding)
            fired = runtime.triggers.deliver(bound, plain, named, source)
            return Delivered(fired.outcome, fired.run, fired.message)

        return await access.write(work)

    async def list(self, *, limit: int = 100, cursor: str | None = None) -> Page[WorkflowSummary]:
        """By name."""
        access, size = self._access, page_size(limit)

        def read() -> Page[WorkflowSummary]:
            page: list[WorkflowSummary] = []
            for workflow in self._runtime.versions.workflows(access.workspace.id, name_key(cursor or "")):
                if rights.can_see(access, workflow):
                    if len(page) == size:
                        return Page(page, page[-1].name)
                    page.append(summarise(access, workflow))
            return Page(page)

        return access.read(read)

    async def _steer(self, name: str, act: str, change: Callable[[Workflow], None]) -> WorkflowView:
        def work() -> WorkflowView:
            workflow = rights.steerable(self._access, name, act)
            change(workflow)
            return describe_workflow(self._access, workflow.id)

        return await self._access.write(work)


def _overrides(vars: dict[str, Any] | None) -> dict[str, Any] | None:
    return None if vars is None else dict(conform(OBJECT, to_json(vars, "vars"), "vars"))
