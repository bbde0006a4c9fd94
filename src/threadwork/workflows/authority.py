"""A workflow acts as its owner, who must have the right to do all that it may do."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from threadwork.actions import actions
from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.plan.graph import Call
from threadwork.runtime.runs.versions import CACHED_VERSIONS, Version, subjects
from threadwork.workflows.bindings import Binding

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class Authority:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._db = runtime, runtime.db
        self._calls = lru_cache(CACHED_VERSIONS)(self._read_calls)

    def record_skills(self) -> None:
        """A job of each new worker. Its word on a skill replaces that of workers that have gone."""
        worker, skills = self._runtime.workers.id, self._runtime.calls.skills.values()
        self._db.execute_many(
            "DELETE FROM skill_kinds WHERE skill = ? AND worker NOT IN (SELECT id FROM workers)",
            ((skill.name,) for skill in skills),
        )
        self._db.execute_many(
            "INSERT INTO skill_kinds (skill, worker, calls_out) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            ((skill.name, worker, int(skill.calls_out)) for skill in skills),
        )

    def require(self, binding: Binding) -> None:
        if lack := self.lack(binding):
            raise ForbiddenError(f"{binding.label} may not run: {lack}")

    def require_to_start(self, binding: Binding) -> None:
        """For a member's own request. Its refusal takes its job back, so another job does the telling."""
        if not (lack := self.lack(binding)):
            self._restore(binding)
            return
        if binding.id is not None and not binding.barred:
            self._runtime.commits.post(lambda: self._bar(binding, lack))
        raise ForbiddenError(f"{binding.label} may not run: {lack}")

    def review(self, binding: Binding) -> str | None:
        """For a trigger: what the owner lacks, if anything. The first lack in a row is told."""
        if lack := self.lack(binding):
            self._bar(binding, lack)
        else:
            self._restore(binding)
        return lack

    def lack_of_any(self, binding: Binding) -> str | None:
        """Of its active version or its canary."""
        return next(filter(None, map(self.lack, self._runtime.bindings.shares(binding))), None)

    def lack(self, binding: Binding) -> str | None:
        workspace = self._runtime.workspaces.known(binding.version.workspace)
        owner = workspace.members.get(binding.owner)
        if owner.removed:
            return f"its owner, {owner.name}, was removed from the workspace"
        if not workspace.channels.can_read(workspace.channels.get(binding.channel), owner):
            return f"its owner, {owner.name}, may not read its channel"
        try:
            if owner.is_admin:
                self._runtime.versions.with_children(binding.version)
            elif cause := self.reach(binding.version):
                needed = "its owner must be a workspace owner or an admin"
                return f"{cause}, so {needed}, and {owner.name} is neither"
        except NotFoundError as error:
            return str(error)
        return None

    def needs_an_admin(self, workflow: int) -> bool:
        """Whether any of its bindings would stop if its owner were an ordinary member."""
        bindings = self._runtime.bindings
        for binding in bindings.of_workflow(workflow):
            for share in bindings.shares(binding):
                with suppress(NotFoundError):  # One whose child is gone has stopped already.
                    if self.reach(share.version):
                        return True
        return False

    def reach(self, version: Version) -> str | None:
        """How it leaves the engine, which takes an admin. Raises `NotFoundError` if a child is gone."""
        family, trigger = self._runtime.versions.with_children(version), version.plan.trigger
        if trigger is not None and trigger.on == "queue":
            return f"it reads the queue '{trigger.queue}'"
        for each in family:
            if call := self._call_out(each):
                return f"it {call}" if each is version else f"its child '{each.name}' {call}"
        return None

    def _call_out(self, version: Version) -> str | None:
        """What is not known to stay inside counts as calling out."""
        used_actions, used_skills = self._calls(version.id)
        for name in used_actions:
            if (action := actions().get(name)) is None or action.calls_out:
                return f"uses {name}"
        for name in used_skills:
            reports = self._db.column("SELECT calls_out FROM skill_kinds WHERE skill = ?", (name,))
            if loaded := self._runtime.calls.skills.get(name):
                reports.append(loaded.calls_out)
            if not reports:
                return f"uses the skill '{name}', which no process has loaded as a Python function"
            if any(reports):
                return f"uses the skill '{name}', which is not a Python function"
        return None

    def _read_calls(self, version_id: int) -> tuple[list[str], list[str]]:
        # A version that is taken back frees its id.
        self._runtime.commits.on_rollback(self._calls.cache_clear)
        plan = self._runtime.versions.get(version_id).plan
        used = {node.work.action for node in plan.nodes if isinstance(node.work, Call)}
        return sorted(used), sorted(subjects(plan, "skill"))

    def _bar(self, binding: Binding, lack: str) -> None:
        if not self._db.execute("UPDATE bindings SET barred = 1 WHERE id = ? AND barred = 0", (binding.id,)):
            return
        workspace = self._runtime.workspaces.known(binding.version.workspace)
        concerned = dict.fromkeys(
            [workspace.members.get(binding.owner), *workspace.members.with_role("admin")]
        )
        text = (
            f"The workflow {binding.label} starts no runs: {lack}."
            " An admin can give its owner that right back, or transfer it to another member."
        )
        told = (member for member in concerned if not member.removed)
        self._runtime.announcer.notify(workspace, told, "authority", text)

    def _restore(self, binding: Binding) -> None:
        """Not while its other version is barred, or each of that one's triggers would be told anew."""
        stored = self._runtime.bindings.get(binding.id) if binding.barred and binding.id else None
        if stored is not None and not self.lack_of_any(stored):
            self._db.execute("UPDATE bindings SET barred = 0 WHERE id = ?", (binding.id,))
