"""Finds waits for permits, keys and a workflow's `concurrency` that wait for each other, and ends one.

A group or a child holds what it has while the steps inside it wait for more, so waits can form a ring.
If a step in the ring has only its place in line against it, it goes out of turn. Otherwise one step fails.
The search reads every wait, so it comes a little after the waits have changed, and not with each.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.runtime.clock import Clock
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.limits.permits import Permits
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.timers import Timers
from threadwork.store.database import Database

DELAY_MS = 2000

_Place = tuple[int, int]
"""A run's number and a step's, or `TOP` for the whole run."""

_ANY_WAIT = """
    SELECT 1 WHERE EXISTS (SELECT 1 FROM permits WHERE granted = 0) OR EXISTS (SELECT 1 FROM key_waits)
    OR EXISTS (SELECT 1 FROM runs WHERE slot IS NOT NULL AND ended_at_ms IS NULL AND status = 'queued')
"""
_FAMILIES_THAT_HOLD = """
    SELECT number FROM runs WHERE ended_at_ms IS NULL AND root IN (
        SELECT root FROM runs WHERE number IN (
            SELECT run FROM permits WHERE granted = 1
            UNION SELECT run FROM idempotency_keys WHERE state <> 'open'
        )
        UNION SELECT root FROM runs WHERE slot IS NOT NULL AND ended_at_ms IS NULL AND status <> 'queued'
    )
"""
_A_HOLDER_WAITS = f"""
    SELECT 1 FROM runs WHERE number IN ({_FAMILIES_THAT_HOLD}) AND (
        status = 'queued' OR (SELECT 1 FROM key_waits WHERE run = runs.number LIMIT 1) IS NOT NULL
        OR (SELECT MIN(granted) FROM permits WHERE run = runs.number) = 0
    ) LIMIT 1
"""
"""Otherwise there is no ring, however long the lines are."""


class _Need(NamedTuple):
    """It cannot be met while holders that are stuck have more than `spare` between them."""

    holders: tuple[tuple[_Place, int], ...]
    spare: int = 0


class Deadlocks:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        clock: Clock,
        runs: RunCache,
        dispatcher: Dispatcher,
        timers: Timers,
        permits: Permits,
    ) -> None:
        self._db, self._commits, self._clock, self._runs, self._dispatcher = (
            db,
            commits,
            clock,
            runs,
            dispatcher,
        )
        self._timers, self._permits = timers, permits
        self._due_at: int | None = None

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._created, r.RunCreated)

    def suspect(self, delay_ms: int = DELAY_MS) -> None:
        """A wait has begun, or what one waits for has changed hands."""
        if self._due_at is None:
            self._due_at = self._clock.now() + delay_ms
            self._timers.expect(self._due_at)

    def follow_other_processes(self, delay_ms: int = DELAY_MS) -> None:
        """One may fire no timers, or die before it looks."""
        if self._due_at is None and self._db.one(_ANY_WAIT):
            self.suspect(delay_ms)

    def next_at(self) -> int | None:
        if self._due_at is not None:  # The clock may have been set back.
            self._due_at = min(self._due_at, self._clock.now() + DELAY_MS)
        return self._due_at

    def fire(self) -> None:
        if self._due_at is None or self._due_at > self._commits.now:
            return
        self._due_at = None
        self._commits.on_rollback(self.suspect)
        if not self._db.one(_A_HOLDER_WAITS):
            return
        waits = _Waits(self._db, self._runs, self._permits)
        while ring := waits.ring():
            early = next((place for place in ring if waits.only_in_line(place)), None)
            if early is None:
                self._fail_one(ring, waits)
            elif not self._permits.grant_out_of_turn(waits.tickets[early]):
                waits.stuck.pop(early)  # It is tried again when a permit comes back.
                continue
            self.suspect()
            return

    def _created(self, run: LiveRun, _: r.RunCreated) -> None:
        if run.row.slot is not None and run.row.parent is not None:
            self.suspect()

    def _fail_one(self, ring: list[_Place], waits: "_Waits") -> None:
        """A step of the youngest run, which has the least to lose."""
        number, at = max(ring, key=lambda place: (place[1] != r.TOP, place))
        run, apply = self._runs.get(number), self._dispatcher.apply
        reason = "would never end, because what holds it back waits for this run"
        if at == r.TOP:
            apply(run, inputs.Cancel(message=f"waiting for its turn {reason}"))
            return
        step = run.state.steps[at]
        if (number, at) in waits.tickets:
            code, wanted = "permit_cycle", f"permits for {', '.join(run.core.node(step).resources)}"
        else:
            code, wanted = "key_cycle", f"the key '{step.key}'"
        cause = r.Cause("step_failed", code, permanent=True)
        apply(run, inputs.Failed(at, step.attempts, cause, f"waiting for {wanted} {reason}"))


class _Waits:
    """All are taken to be stuck, and those that wait for nothing stuck are then struck off."""

    def __init__(self, db: Database, runs: RunCache, permits: Permits) -> None:
        self._db, self._runs, self._permits = db, runs, permits
        self.tickets: dict[_Place, int] = {}
        self.stuck: defaultdict[_Place, list[_Need]] = defaultdict(list)
        self._ahead: defaultdict[_Place, list[_Place]] = defaultdict(list)
        self._inside: defaultdict[_Place, list[_Place]] = defaultdict(list)
        self._blockers: dict[int, _Place | None] = {}
        """By the id of a need, which all who need the same share."""
        for place, need in (*self._permit_needs(), *self._keys(), *self._turns()):
            self.stuck[place].append(need)
        holding = set(self._db.column(_FAMILIES_THAT_HOLD)) if self.stuck else set()
        for place in self.stuck:
            if place[0] in holding:
                for outer in self._around(*place):
                    self._inside[outer].append(place)

    def ring(self) -> list[_Place]:
        """Each waits for the next. Empty if nothing is stuck."""
        count = -1
        while count != len(self.stuck):
            count = len(self.stuck)
            self._blockers.clear()
            for place in [*self.stuck]:
                if self._waits_for(place) is None:
                    del self.stuck[place]
        path: dict[_Place, int] = {}
        following = next(iter(self.stuck), None)
        while following is not None and following not in path:
            path[following] = len(path)
            following = self._waits_for(following)
        return [] if following is None else [*path][path[following] :]

    def only_in_line(self, place: _Place) -> bool:
        return not any(map(self._blocker, self.stuck[place]))

    def _waits_for(self, place: _Place) -> _Place | None:
        in_line = (ahead for ahead in self._ahead[place] if ahead in self.stuck)
        return next(filter(None, map(self._blocker, self.stuck[place])), None) or next(in_line, None)

    def _blocker(self, need: _Need) -> _Place | None:
        if id(need) not in self._blockers:
            found = [
                (wait, amount)
                for holder, amount in need.holders
                if (wait := next((each for each in self._inside[holder] if each in self.stuck), None))
            ]
            self._blockers[id(need)] = (
                found[0][0] if sum(amount for _, amount in found) > need.spare else None
            )
        return self._blockers[id(need)]

    def _around(self, number: int, step: int) -> Iterable[_Place]:
        """What cannot end before this wait does."""
        runs = self._runs
        run = runs.get(number)
        if step == r.TOP:
            assert run.row.parent is not None
            assert run.row.parent_step is not None
            step, run = run.row.parent_step, runs.find(run.row.parent)
        around = runs.around(run, run.state.steps[step])
        return {(each.number, at) for each, outer in around for at in (outer.number, r.TOP)}

    def _permit_needs(self) -> Iterator[tuple[_Place, _Need]]:
        holders: defaultdict[tuple[str, str], list[tuple[_Place, int]]] = defaultdict(list)
        last: dict[tuple[str, str], _Place] = {}
        needs: dict[tuple[str, str, int], _Need] = {}
        for run, step, name, pool, ticket, amount, granted in self._db.all(
            "SELECT run, step, resource, pool, ticket, amount, granted FROM permits"
            " ORDER BY granted DESC, ticket"
        ):
            place, line = (run, step), (name, pool)
            if granted:
                holders[line].append((place, amount))
                continue
            if line in last:
                self._ahead[place].append(last[line])
            last[line], self.tickets[place] = place, ticket
            if (name, pool, amount) not in needs:
                most = self._permits.limit(name, pool).concurrency
                needs[name, pool, amount] = (
                    _Need((*holders[line],), max(most - amount, 0)) if most else _Need(())
                )
            yield place, needs[name, pool, amount]

    def _keys(self) -> Iterator[tuple[_Place, _Need]]:
        needs: dict[_Place, _Need] = {}
        for run, step, holder, held_by_step, has_undo in self._db.all(
            "SELECT waits.run, waits.step, held.run, held.step, has_undo FROM key_waits AS waits"
            " JOIN idempotency_keys AS held ON held.id = waits.key WHERE state IN ('calling', 'undoable')"
        ):
            place = holder, r.TOP if has_undo and holder != run else held_by_step
            yield (run, step), needs.setdefault(place, _Need(((place, 1),)))

    def _turns(self) -> Iterator[tuple[_Place, _Need]]:
        """Of children. Nothing waits for a queued run that has no parent."""
        needs: dict[tuple[int, str], _Need] = {}
        live = "FROM runs WHERE slot IS NOT NULL AND ended_at_ms IS NULL"
        for number, workflow, slot in self._db.all(
            f"SELECT number, workflow, slot {live} AND status = 'queued' AND parent IS NOT NULL"
            " ORDER BY number"
        ):
            if (workflow, slot) not in needs:
                begun = self._db.column(
                    f"SELECT number {live} AND status <> 'queued' AND workflow = ? AND slot = ?",
                    (workflow, slot),
                )
                needs[workflow, slot] = _Need(
                    (*(((each, r.TOP), 1) for each in begun),), max(len(begun) - 1, 0)
                )
            yield (number, r.TOP), needs[workflow, slot]
