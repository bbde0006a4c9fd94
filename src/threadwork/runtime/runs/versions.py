"""Workflows and their immutable versions."""

from functools import lru_cache

import msgspec

from threadwork.actions import actions
from threadwork.core.program import Program
from threadwork.errors import NotFoundError, did_you_mean
from threadwork.plan.graph import Call, Function
from threadwork.plan.signatures import Form
from threadwork.plan.workflow import Plan, digest
from threadwork.runtime.commits import CommitLoop
from threadwork.store.database import Database
from threadwork.workspace.names import name_key

CACHED_VERSIONS = 4096


class Workflow(msgspec.Struct, frozen=True):
    id: int
    name: str
    owner: str
    dropped: int
    paused: bool


class Version(msgspec.Struct, frozen=True):
    id: int
    workflow: int
    workspace: str
    name: str
    number: int
    digest: str
    program: Program
    pins: dict[str, int]
    """The id of each child workflow's version."""

    @property
    def plan(self) -> Plan:
        return self.program.plan


class Versions:
    def __init__(self, db: Database, commits: CommitLoop) -> None:
        self._db, self._commits = db, commits
        self.get = lru_cache(CACHED_VERSIONS)(self._load)
        self.published_here: set[int] = set()
        """Those that this process has checked against its own skills."""
        self.loaded: dict[tuple[str, str], int] = {}
        """By workspace and name's key: the version of each workflow function that this process has."""
        self._paused: tuple[int, frozenset[int]] = (-1, frozenset())

    def add(
        self, workspace: str, plan: Plan, source: str, pins: dict[str, int], member: str, channel: str
    ) -> Version:
        """The version with this meaning, which is made if the workflow has none."""
        workflow = self._db.cached.insert(
            "INSERT INTO workflows (workspace, name, name_key, owner) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (workspace, name_key) DO UPDATE SET name = workflows.name RETURNING id",
            (workspace, plan.name, name_key(plan.name), member),
        )
        if found := self.with_meaning(workflow, plan, pins):
            self._db.cached.change(
                "UPDATE versions SET channel = ?, reworded_source = nullif(?, source) WHERE id = ?",
                (channel, source, found.id),
            )
            self.published_here.add(found.id)
            return found
        version_id = self._db.cached.insert(
            "INSERT INTO versions"
            " (workflow, digest, pins, channel, published_by, published_at_ms, plan, source, number)"
            " SELECT ?, ?, ?, ?, ?, ?, ?, ?, COALESCE(MAX(number), 0) + 1 FROM versions WHERE workflow = ?"
            " RETURNING id",
            (
                *(workflow, *_meaning(plan, pins), channel, member, self._commits.now),
                *(msgspec.json.encode(plan).decode(), source, workflow),
            ),
        )
        self._commits.on_rollback(self.get.cache_clear)
        self._commits.on_rollback(lambda: self.published_here.discard(version_id))
        self.published_here.add(version_id)
        return self.get(version_id)

    def with_meaning(self, workflow: int, plan: Plan, pins: dict[str, int]) -> Version | None:
        found = self._db.cached.value(
            "SELECT id FROM versions WHERE workflow = ? AND digest = ? AND pins = ?",
            (workflow, *_meaning(plan, pins)),
        )
        return None if found is None else self.get(found)

    def named(self, workspace: str, name: str) -> Workflow | None:
        return next(iter(self._workflows("workspace = ? AND name_key = ?", workspace, name_key(name))), None)

    def workflow(self, workflow: int) -> Workflow:
        if found := self._workflows("id = ?", workflow):
            return found[0]
        raise NotFoundError("the workflow was deleted")

    def workflows(self, workspace: str, after_key: str = "") -> list[Workflow]:
        return self._workflows("workspace = ? AND name_key > ? ORDER BY name_key", workspace, after_key)

    def workflow_id(self, workspace: str, name: str) -> int:
        if found := self.named(workspace, name):
            return found.id
        raise self.no_workflow(workspace, name)

    def no_workflow(self, workspace: str, name: str) -> NotFoundError:
        return NotFoundError(
            f"there is no workflow {name[:80]!r}{did_you_mean(name[:80], self.public_names(workspace))}"
        )

    def public_names(self, workspace: str) -> list[str]:
        """Those that may be suggested to any member."""
        return self._db.cached.column(
            "SELECT name FROM workflows WHERE workspace = ? AND EXISTS (SELECT 1 FROM versions"
            " JOIN channels ON channels.id = channel WHERE workflow = workflows.id AND open = 1)",
            (workspace,),
        )

    def numbered(self, workflow: int, number: int | None) -> Version:
        """None is the latest."""
        rows = self._db.cached.all("SELECT number, id FROM versions WHERE workflow = ?", (workflow,))
        numbers: dict[int, int] = dict(rows)
        if number is not None and number not in numbers:
            raise NotFoundError(f"the workflow has no version {number}; its latest is {max(numbers)}")
        return self.get(numbers[max(numbers) if number is None else number])

    def channel_of(self, version: Version) -> str:
        return str(self._db.cached.value("SELECT channel FROM versions WHERE id = ?", (version.id,)))

    def child_of(self, version: Version, name: str) -> Version:
        """A function names its children as it runs, so it pins none. Raises `NotFoundError`."""
        if name in version.pins or not isinstance(version.plan.nodes[version.plan.main].work, Function):
            # A workflow that calls itself has no pin, because it had no version to pin.
            return self.get(version.pins.get(name, version.id))
        found = self.loaded.get((version.workspace, name_key(name))) or self._db.cached.value(
            "SELECT version FROM bindings WHERE workflow = ? AND name = ''",
            (self.workflow_id(version.workspace, name),),
        )
        if found is None:
            raise NotFoundError(f"the workflow '{name}' has no active version")
        return self.get(found)

    def with_children(self, version: Version) -> list[Version]:
        """It and all that it may run, at any depth. Raises if one of those was deleted."""
        family, seen = [version], {version.id}
        for parent in family:
            for name, pin in parent.pins.items():
                if pin in seen:
                    continue
                if not self._db.cached.one("SELECT 1 FROM versions WHERE id = ?", (pin,)):
                    raise NotFoundError(
                        f"version {parent.number} of '{parent.name}' runs '{name}', which was deleted"
                    )
                seen.add(pin)
                family.append(self.get(pin))
        return family

    def count_dropped(self, workflow: int) -> None:
        self._db.cached.change("UPDATE workflows SET dropped = dropped + 1 WHERE id = ?", (workflow,))

    def set_owner(self, workflow: int, member: str) -> None:
        self._db.cached.change("UPDATE workflows SET owner = ? WHERE id = ?", (member, workflow))

    def delete(self, workflow: int) -> None:
        """With its versions."""
        self._db.cached.change("DELETE FROM workflows WHERE id = ?", (workflow,))
        self._commits.invalidate()

    def set_paused(self, workflow: int, paused: bool) -> None:
        self._db.cached.change("UPDATE workflows SET paused = ? WHERE id = ?", (int(paused), workflow))
        self._commits.invalidate()

    def is_paused(self, workflow: int) -> bool:
        """Asked for every effect. Whoever changes the answer calls `CommitLoop.invalidate`."""
        if self._paused[0] != (epoch := self._commits.epoch):
            paused = self._db.cached.column("SELECT id FROM workflows WHERE paused <> 0")
            self._paused = (epoch, frozenset(paused))
        return workflow in self._paused[1]

    def _workflows(self, condition: str, *parameters: str | int) -> list[Workflow]:
        rows = self._db.cached.all(
            f"SELECT id, name, owner, dropped, paused FROM workflows WHERE {condition}", parameters
        )
        return [Workflow(row[0], row[1], row[2], row[3], bool(row[4])) for row in rows]

    def _load(self, version_id: int) -> Version:
        row = self._db.one(
            "SELECT workflow, workspace, name, number, digest, plan, pins"
            " FROM versions JOIN workflows ON workflows.id = workflow WHERE versions.id = ?",
            (version_id,),
        )
        if row is None:
            raise NotFoundError("that version of the workflow was deleted")
        workflow, workspace, name, number, plan_digest, plan, pins = row
        program = Program(msgspec.json.decode(plan, type=Plan))
        return Version(
            version_id, workflow, workspace, name, number, plan_digest, program, msgspec.json.decode(pins)
        )


def _meaning(plan: Plan, pins: dict[str, int]) -> tuple[str, str]:
    return digest(plan), msgspec.json.encode(pins, order="sorted").decode()


def subjects(plan: Plan, form: Form) -> set[str]:
    """The skills, or the workflows, that the plan calls."""
    naming = {
        name
        for name, action in actions().items()
        if any(key.form == form for key in action.signature.keys.values())
    }
    calls = (node.work for node in plan.nodes if isinstance(node.work, Call))
    return {call.subject for call in calls if call.action in naming}
