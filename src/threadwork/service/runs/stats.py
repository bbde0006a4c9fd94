"""Where a workflow's time goes and where it fails, from the journals of its latest runs."""

import asyncio
from collections import Counter, defaultdict
from functools import partial
from math import ceil

from threadwork.access.access import Access, page_size
from threadwork.core import records as r
from threadwork.core.naming import listed, step_id
from threadwork.errors import NotFoundError
from threadwork.plan.graph import TIMEOUT, Each, Repeat
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.versions import Version
from threadwork.schemas.evidence import StepStats, UnreadWait, WorkflowStats
from threadwork.schemas.views import StepView
from threadwork.service.runs.timings import StepTiming, critical_path, measure
from threadwork.service.runs.unread_waits import unread_waits
from threadwork.workflows.rights import readable_version, visible

_RECORDS_PER_RUN = 1000
"""For each run that is asked for. Where runs are far longer, fewer are read."""


class StatsService:
    def __init__(self, access: Access) -> None:
        self._access, self._storage = access, access.storage

    async def get(self, workflow: str, *, version: int | None = None, runs: int = 200) -> WorkflowStats:
        """Over the version's latest runs that have ended. By default, the version that ended a run last."""
        access, tally = self._access, _Tally()
        chosen, numbers = access.read(lambda: self._choose(workflow, version, page_size(runs)))
        for number in numbers:
            if tally.records >= runs * _RECORDS_PER_RUN:
                break
            access.read(partial(self._count, number, tally))
            await asyncio.sleep(0)
        return tally.stats(chosen)

    def _choose(self, name: str, number: int | None, limit: int) -> tuple[Version, list[int]]:
        access, db = self._access, self._storage.db
        workflow, ended = visible(access, name), "FROM runs WHERE workflow = ? AND ended_at_ms IS NOT NULL"
        if number is None and (
            last := db.value(f"SELECT version {ended} ORDER BY number DESC LIMIT 1", (workflow.id,))
        ):
            number = self._storage.versions.get(last).number
        version = readable_version(access, workflow, number)
        rows = db.all(
            f"SELECT number, channel {ended} AND version = ? ORDER BY number DESC LIMIT ?",
            (workflow.id, version.id, limit),
        )
        return version, [run for run, channel in rows if access.can_see(channel)]

    def _count(self, number: int, tally: "_Tally") -> None:
        try:
            run = self._storage.runs.load(number)
        except NotFoundError:  # It was pruned meanwhile.
            return
        tally.add(run, [stored.record for stored in self._storage.journal.read(run.chain)])


class _Tally:
    def __init__(self) -> None:
        self.records = self._failed_runs = 0
        self._runs_ms: list[int] = []
        self._total_ms: defaultdict[str, list[int]] = defaultdict(list)
        self._queued_ms: defaultdict[str, list[int]] = defaultdict(list)
        self._failures: Counter[str] = Counter()
        self._timeouts: Counter[str] = Counter()
        self._critical: Counter[str] = Counter()
        self._paths: Counter[tuple[str, ...]] = Counter()

    def add(self, run: LiveRun, records: list[r.Record]) -> None:
        core, steps = run.core, run.state.steps
        ended_at = next(record.at for record in reversed(records) if isinstance(record, r.RunEnded))
        self.records += len(records)
        self._runs_ms.append(max(0, ended_at - run.row.created_at_ms))
        self._failed_runs += run.state.outcome == "failed"
        # A loop has the id of its body, whose rounds are what is counted.
        spans = {
            step.number: StepTiming(StepView(step_id(core, step), "pending"))
            for step in listed(core).values()
            if (step.attempts or step.problem) and not isinstance(core.node(step).work, Each | Repeat)
        }
        measure(records, spans, ended_at)
        for span in spans.values():
            self._total_ms[span.step.id].append(span.total_ms())
            self._queued_ms[span.step.id].append(span.total_ms("queued"))
        troubles = {
            (record.step, record.cause.port == TIMEOUT)
            for record in records
            if isinstance(record, r.AttemptFailed) and record.cause.port != "rejected"
        }
        for number, timed_out in troubles:
            if number in spans:
                (self._timeouts if timed_out else self._failures)[spans[number].step.id] += 1
        path = (*dict.fromkeys(step_id(core, steps[n]) for n in reversed(critical_path(run, records))),)
        self._paths[path] += 1
        self._critical.update(path)

    def stats(self, version: Version) -> WorkflowStats:
        runs, plan = len(self._runs_ms), version.plan
        written = {node.id: at for at, node in enumerate(plan.nodes)}
        steps = [
            StepStats(
                step=step,
                activations=len(times),
                median_ms=_percentile(times, 50),
                p95_ms=_percentile(times, 95),
                queued_ms=_percentile(self._queued_ms[step], 50),
                failure_rate=self._failures[step] / len(times),
                timeout_rate=self._timeouts[step] / len(times),
                critical_rate=self._critical[step] / runs,
            )
            for step, times in sorted(
                self._total_ms.items(), key=lambda pair: written.get(pair[0], len(written))
            )
        ]
        path, count = (self._paths.most_common(1) or [((), 0)])[0]
        medians = {each.step: each.median_ms for each in steps}
        waits = [UnreadWait(step, first, medians.get(first, 0)) for step, first in unread_waits(plan)]
        return WorkflowStats(
            workflow=version.name,
            version=version.number,
            runs=runs,
            failure_rate=self._failed_runs / max(runs, 1),
            median_ms=_percentile(self._runs_ms, 50),
            p95_ms=_percentile(self._runs_ms, 95),
            steps=steps,
            critical_path=[*path],
            critical_path_rate=count / max(runs, 1),
            unread_waits=sorted(waits, key=lambda wait: -wait.median_ms),
        )


def _percentile(values: list[int], percent: int) -> int:
    """By nearest rank, so it is a time that some run took."""
    return sorted(values)[ceil(len(values) * percent / 100) - 1] if values else 0
