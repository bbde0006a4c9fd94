"""Permits for `resources`: all of a step's together or none, first come first served, across runs.

Steps stand in one line for each resource. One that is first in all its lines, with room in each, goes on.
Tickets order every line alike, so the oldest waiting step is always first in all of its own.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.state import StepRun
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks, shares
from threadwork.runtime.limits.buckets import full_after
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.timers import Timers
from threadwork.store.database import Database

_EVERYONE = ""
"""The pool of the configuration's own limit."""
_WANT = "ticket, run, step, resource, pool, amount"
_FIRST = "SELECT MIN(ticket) FROM permits WHERE resource = ? AND pool = ? AND granted = 0"


class Limit(NamedTuple):
    concurrency: int | None = None
    tokens: int | None = None
    period_ms: int | None = None


class _Want(NamedTuple):
    """A step's row in one line."""

    ticket: int
    run: int
    step: int
    name: str
    pool: str
    amount: int
    limit: Limit


class Permits:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        runs: RunCache,
        dispatcher: Dispatcher,
        timers: Timers,
        hooks: Hooks,
    ) -> None:
        self._db, self._commits, self._runs, self._dispatcher, self._timers = (
            db,
            commits,
            runs,
            dispatcher,
            timers,
        )
        self._hooks = hooks

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._attempt_ended, r.AttemptFailed, r.StepUncertain, r.StepFinished, only_if=shares)

    def configure(self, limits: dict[str, Limit]) -> None:
        for name, limit in limits.items():
            self._db.execute(
                "INSERT INTO resources (name, concurrency, tokens, period_ms) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (name) DO UPDATE SET concurrency = excluded.concurrency,"
                " tokens = excluded.tokens, period_ms = excluded.period_ms",
                (name, *limit),
            )
        self._serve((name, _EVERYONE) for name in limits)

    def request(self, run: LiveRun, step: StepRun) -> None:
        if not (resources := run.core.node(step).resources):
            self._dispatcher.apply(run, inputs.Admitted(step.number))
            return
        ticket, wants = self._db.value("SELECT COALESCE(MAX(ticket), 0) + 1 FROM permits"), []
        for name, amount in resources.items():
            row = ticket, run.number, step.number, name, (pool := self._pool(run, step, name)), amount
            self._db.write(f"INSERT INTO permits ({_WANT}) VALUES (?, ?, ?, ?, ?, ?)", row)
            wants.append(_Want(*row, self.limit(name, pool)))
        # It is last in its lines, so its coming changes nothing for the others.
        if not (self._refuse_if_too_much(wants) or (self._is_first(wants) and self._grant(wants))):
            self.note_waits_changed()

    def release(self, run: LiveRun, step: int) -> None:
        lines = self._db.all(
            "DELETE FROM permits WHERE run = ? AND step = ? RETURNING resource, pool", (run.number, step)
        )
        # A thread inside the step may outlive it, and then holds its share by itself.
        self._db.execute_many(
            "UPDATE permits SET pool = ? WHERE resource = ? AND pool = ?",
            ((pool, name, f"{run.number} {step}") for name, pool in lines),
        )
        self._serve(lines)

    def grant_out_of_turn(self, ticket: int) -> bool:
        """False if there is no room for it yet."""
        wants = self._wants("?", ticket)
        if granted := self._grant(wants):
            self._serve((want.name, want.pool) for want in wants)
        return granted

    def note_waits_changed(self) -> None:
        for react in self._hooks.waits_changed:
            react()

    def next_at(self) -> int | None:
        at_ms: int | None = self._db.value("SELECT MIN(wake_at_ms) FROM resources")
        return at_ms

    def fire(self) -> None:
        names = self._db.column(
            "UPDATE resources SET wake_at_ms = NULL WHERE wake_at_ms <= ? RETURNING name",
            (self._commits.now,),
        )
        self._serve((name, _EVERYONE) for name in names)

    def rewind(self, reached_ms: int, now_ms: int) -> None:
        """After the clock was set back, each bucket is as full as it was."""
        self._db.execute(
            "UPDATE resources SET full_at_ms = full_at_ms - ?, wake_at_ms = ? WHERE full_at_ms > ?",
            (reached_ms - now_ms, now_ms, now_ms),
        )

    def _attempt_ended(
        self, run: LiveRun, record: r.AttemptFailed | r.StepUncertain | r.StepFinished
    ) -> None:
        if run.core.node(run.state.steps[record.step]).resources and record.step not in run.state.stopping:
            self.release(run, record.step)

    def _pool(self, run: LiveRun, step: StepRun, name: str) -> str:
        for outer_run, outer in self._runs.around(run, step):
            if outer is not step and name in outer_run.core.node(outer).resources:
                return f"{outer_run.number} {outer.number}"
        return _EVERYONE

    def limit(self, name: str, pool: str) -> Limit:
        """A resource that nobody has configured has none."""
        if pool == _EVERYONE:
            row = self._db.one("SELECT concurrency, tokens, period_ms FROM resources WHERE name = ?", (name,))
        else:
            row = self._db.one(
                "SELECT amount FROM permits WHERE run = ? AND step = ? AND resource = ?",
                (*map(int, pool.split()), name),
            )
        return Limit(*row or ())

    def _serve(self, lines: Iterable[tuple[str, ...]]) -> None:
        agenda = deque(lines)
        while agenda:
            line = agenda.popleft()
            if not (wants := self._wants(f"({_FIRST})", *line)):
                continue
            elsewhere = (want for want in wants if (want.name, want.pool) != line)
            if self._refuse_if_too_much(wants) or (self._is_first(elsewhere) and self._grant(wants)):
                agenda.extend((want.name, want.pool) for want in wants)
            else:
                self.note_waits_changed()

    def _is_first(self, wants: Iterable[_Want]) -> bool:
        return all(self._db.value(_FIRST, (want.name, want.pool)) == want.ticket for want in wants)

    def _wants(self, ticket_sql: str, *parameters: object) -> list[_Want]:
        rows = self._db.all(
            f"SELECT {_WANT}, concurrency, tokens, period_ms FROM permits"
            f" LEFT JOIN resources ON name = resource WHERE ticket = {ticket_sql}",
            parameters,
        )
        return [
            _Want(
                ticket,
                run,
                step,
                name,
                pool,
                amount,
                Limit(*configured) if pool == _EVERYONE else self.limit(name, pool),
            )
            for ticket, run, step, name, pool, amount, *configured in rows
        ]

    def _refuse_if_too_much(self, wants: list[_Want]) -> bool:
        for ticket, number, step, name, pool, amount, limit in wants:
            most = min(filter(None, limit[:2]), default=amount)
            if amount > most:
                self._db.write("DELETE FROM permits WHERE ticket = ?", (ticket,))
                run = self._runs.get(number)
                whose = "its limit is" if pool == _EVERYONE else "the step around it holds"
                message = f"it asks for {amount} of '{name}', and {whose} {most}"
                cause = r.Cause("step_failed", "over_limit", permanent=True)
                self._dispatcher.apply(
                    run, inputs.Failed(step, run.state.steps[step].attempts, cause, message)
                )
                return True
        return False

    def _grant(self, wants: list[_Want]) -> bool:
        now, buckets = self._commits.now, []
        for *_, name, pool, amount, limit in wants:
            if not self._has_room(name, pool, amount, limit):
                return False
            if limit.tokens and limit.period_ms:
                full_at = self._db.value("SELECT full_at_ms FROM resources WHERE name = ?", (name,))
                full_at = full_after(full_at, now, amount * limit.period_ms / limit.tokens)
                # Rounding must not take the last token of a full bucket away.
                if (ready_at := math.ceil(round(full_at - limit.period_ms, 1))) > now:
                    self._db.write("UPDATE resources SET wake_at_ms = ? WHERE name = ?", (ready_at, name))
                    self._timers.expect(ready_at)
                    return False
                buckets.append((full_at, name))
        self._db.execute_many("UPDATE resources SET full_at_ms = ? WHERE name = ?", buckets)
        self._db.write("UPDATE permits SET granted = 1 WHERE ticket = ?", (wants[0].ticket,))
        self._dispatcher.apply(self._runs.get(wants[0].run), inputs.Admitted(wants[0].step))
        return True

    def _has_room(self, name: str, pool: str, amount: int, limit: Limit) -> bool:
        if limit.concurrency is None:
            return True
        taken = self._db.value(
            "SELECT COALESCE(SUM(amount), 0) FROM permits WHERE resource = ? AND pool = ? AND granted = 1",
            (name, pool),
        )
        return bool(taken + amount <= limit.concurrency)
