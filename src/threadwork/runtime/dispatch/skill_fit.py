"""Whether the skills of this process fit the versions that call them, which other skills were checked for.

A skill fits unless its types give the version's text an error. Only steps that call it wait.
"""

from collections.abc import Mapping

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.errors import ConfigError
from threadwork.plan.graph import Call
from threadwork.plan.signatures import Callee, Catalog
from threadwork.runtime.commits import log
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.runs.versions import Version, Versions, subjects
from threadwork.skills.base import Skill
from threadwork.store.database import Database

_CODES = frozenset({"unknown_key", "missing_key", "type_mismatch", "unknown_reference", "missing_binding"})
"""A later release may refuse an old text for other reasons, which say nothing of a skill."""
_RUNS_NAMED = 20
_RUNS_LOOKED_AT = 200


class SkillFit:
    def __init__(self, db: Database, versions: Versions, runs: RunCache, skills: Mapping[str, Skill]) -> None:
        self._db, self._versions, self._runs, self._skills = db, versions, runs, skills
        self._misfits: dict[int, dict[str, str]] = {}
        """By version: what is wrong with each skill that does not fit."""
        self._unfit: dict[str, set[int]] = {}

    def fits(self, version: Version, skill: str) -> bool:
        if version.id in self._versions.published_here:
            return True
        if (misfits := self._misfits.get(version.id)) is None:
            misfits = self._examine(version)
        return skill not in misfits

    def unfit_versions(self, skill: str) -> list[int]:
        """Those that have been found so far."""
        return [*self._unfit.get(skill, set()) - self._versions.published_here]

    def forget(self) -> None:
        """The skills' types may have changed."""
        for known in (self._misfits, self._unfit, self._versions.published_here):
            known.clear()

    def examine_unfinished(self) -> None:
        """Outside a job, because an MCP tool's types are asked of its server."""
        for version in self._db.column("SELECT DISTINCT version FROM runs WHERE ended_at_ms IS NULL"):
            self._examine(self._versions.get(version))

    def _examine(self, version: Version) -> dict[str, str]:
        misfits = self._misfits[version.id] = self._find_misfits(version)
        for skill, problem in misfits.items():
            self._unfit.setdefault(skill, set()).add(version.id)
            log.warning(
                "the skill '%s' does not fit version %d of '%s' (%s), so the steps that call it wait for a"
                " process whose skill does. %s",
                *(skill, version.number, version.name, problem, self._name_runs(version, skill)),
            )
        return misfits

    def _find_misfits(self, version: Version) -> dict[str, str]:
        untyped = dict.fromkeys(sorted(subjects(version.plan, "skill")), Callee())
        misfits, typed = {}, {}
        for name in filter(self._skills.__contains__, untyped):
            try:
                if (signature := self._skills[name].signature) != Callee():
                    typed[name] = signature
            except ConfigError as error:
                misfits[name] = str(error)
        if not typed:
            return misfits
        source = self._db.value("SELECT source FROM versions WHERE id = ?", (version.id,))

        def errors(skills: dict[str, Callee]) -> list[str]:
            compiled = compile_workflow(source, Catalog(signatures(), skills), default_name=version.name)
            wrong = (
                each for each in compiled.diagnostics if each.severity == "error" and each.code in _CODES
            )
            return [f"line {each.line}: {each.message}" for each in wrong]

        if found := errors(untyped | typed):
            # Where one skill's output does not fit another's argument, both are to blame.
            for name in typed:
                without = set(errors(untyped | typed | {name: Callee()}))
                if own := [each for each in found if each not in without]:
                    misfits[name] = own[0]
        return misfits

    def _name_runs(self, version: Version, skill: str) -> str:
        numbers = self._db.column(
            "SELECT number FROM runs WHERE version = ? AND ended_at_ms IS NULL ORDER BY number", (version.id,)
        )
        ids = [run.id for run in map(self._runs.get, numbers[:_RUNS_LOOKED_AT]) if _may_call(run, skill)]
        more = len(ids[_RUNS_NAMED:]) + len(numbers[_RUNS_LOOKED_AT:])
        rest = f", and up to {more:,} more" if more else ""
        return f"Runs that may need it: {', '.join(ids[:_RUNS_NAMED]) or 'none yet'}{rest}"


def _may_call(run: LiveRun, skill: str) -> bool:
    """A run is past a step that has ended, unless it stands in a loop or a state that may come again."""
    state = run.state
    ended = {step.node for step in state.steps if not step.live and step.parent == 0}
    return bool(state.visits) or any(
        isinstance(node.work, Call) and node.work.subject == skill and at not in ended
        for at, node in enumerate(run.version.plan.nodes)
    )
