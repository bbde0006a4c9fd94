"""Idempotency keys: across a workspace, one key runs a skill once.

| a key is | and a step that wants it |
|---|---|
| `open` | takes the stored output if there is one, and otherwise the key |
| `calling` | waits |
| `undoable`: the run that made the call may yet undo it | waits until that run ends, unless it is in it |
| `undo_failed` | waits until a person resolves the step |

A stored output goes only to a step with the same arguments, in a run that may read it. Any other fails.
"""

from hashlib import sha256
from typing import NamedTuple

import msgspec

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.arguments import arguments_of
from threadwork.core.outputs import output_of
from threadwork.core.state import StepRun
from threadwork.errors import NotFoundError
from threadwork.expr.evaluation import EvaluationError
from threadwork.plan.graph import Call
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks, shares
from threadwork.runtime.limits.permits import Permits
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.runs.journal import Journal
from threadwork.runtime.runs.reuse import digest_across_runs, may_flow
from threadwork.store.database import Database
from threadwork.workspace.workspaces import Workspaces


class _Key(NamedTuple):
    id: int
    generation: int
    state: str
    run: int
    step: int
    has_undo: int
    output: str | None
    channel: str | None
    arguments_digest: str | None


_COLUMNS = ", ".join(_Key._fields)


class IdempotencyKeys:
    def __init__(
        self,
        db: Database,
        runs: RunCache,
        dispatcher: Dispatcher,
        journal: Journal,
        workspaces: Workspaces,
        permits: Permits,
    ) -> None:
        self._db, self._runs, self._dispatcher, self._journal = db, runs, dispatcher, journal
        self._workspaces, self._permits = workspaces, permits

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._queued, r.StepQueued)
        hooks.on(self._finished, r.StepFinished, only_if=shares)
        hooks.on(self._run_ended, r.RunEnded, only_if=shares)

    def for_context(self, run: LiveRun, step: StepRun) -> str:
        """What the skill passes on to the service that it calls."""
        generation = self._of(run, step).generation
        return f"{step.key}#{generation + 1}" if generation else str(step.key)

    def resolve_failed_undo(self, run: LiveRun, step: StepRun, *, undone: bool) -> bool:
        """A person says whether the call stands. False if the step holds no key."""
        if step.key is None or (key := self._of(run, step)).state != "undo_failed" or key.run != run.number:
            return False
        if undone:
            self._undone(key)
        self._set(key, "open" if run.state.ended else "undoable")
        return True

    def erase(self, run: LiveRun) -> None:
        """The key itself stays, or the call that it stands for could be made a second time."""
        self._db.write(
            "UPDATE idempotency_keys SET channel = NULL, arguments_digest = NULL,"
            " output = CASE WHEN output IS NOT NULL THEN '{}' END WHERE run = ?",
            (run.number,),
        )

    def _queued(self, run: LiveRun, record: r.StepQueued) -> None:
        step = run.state.steps[record.step]
        if step.phase != "queued":
            return
        if record.data is None:
            self._permits.request(run, step)
        elif not self._try_to_take(key := self._of(run, step), run, step):
            self._db.write(
                "INSERT INTO key_waits (key, run, step) VALUES (?, ?, ?)", (key.id, run.number, step.number)
            )
            self._fail_if_deadlocked(key, run, step)
            self._permits.note_waits_changed()

    def _of(self, run: LiveRun, step: StepRun) -> _Key:
        node = run.core.node(step)
        scope = (
            [node.work.action, node.work.subject]
            if isinstance(node.work, Call)
            else [run.version.name, node.id]
        )
        row = self._db.one(
            "INSERT INTO idempotency_keys (workspace, digest, state, run, step, has_undo)"
            " VALUES (?, ?, 'open', 0, 0, 0)"
            f" ON CONFLICT (workspace, digest) DO UPDATE SET digest = excluded.digest RETURNING {_COLUMNS}",
            (run.row.workspace, sha256(msgspec.json.encode([*scope, str(step.key)])).hexdigest()),
        )
        assert row is not None
        return _Key(*row)

    def _get(self, key_id: int) -> _Key:
        return _Key(*self._db.all(f"SELECT {_COLUMNS} FROM idempotency_keys WHERE id = ?", (key_id,))[0])

    def _try_to_take(self, key: _Key, run: LiveRun, step: StepRun) -> bool:
        if key.state != "open" and (key.state, key.run) != ("undoable", run.number):
            return False
        try:
            digest = _arguments_digest(run, step, arguments_of(run.core, step))
        except EvaluationError as error:
            self._fail(run, step, r.Cause("expression_error", permanent=True), str(error))
            return True
        if key.output is not None:
            if conflict := self._conflict(key, run, digest):
                cause = r.Cause("step_failed", "key_conflict", permanent=True)
                self._fail(run, step, cause, f"conflict: the key '{step.key}' was used {conflict}")
            else:
                output = msgspec.json.decode(key.output)
                self._workspaces.known(run.row.workspace).files.pass_on(output, key.run, run.id)
                self._dispatcher.apply(run, inputs.Succeeded(step.number, 0, output, "key"))
            return True
        has_undo = run.core.node(step).undo is not None or key.state == "undoable"
        self._db.write(
            "UPDATE idempotency_keys SET state = 'calling', run = ?, step = ?, has_undo = ?, channel = ?,"
            " arguments_digest = ? WHERE id = ?",
            (run.number, step.number, int(has_undo), run.row.channel, digest, key.id),
        )
        if has_undo:
            self._serve(key.id, check_cycles=True)
        self._permits.request(run, step)
        return True

    def _conflict(self, key: _Key, run: LiveRun, digest: str) -> str | None:
        """The channel comes first, or an outsider could test guesses at the arguments."""
        channel, first_digest = key.channel, key.arguments_digest
        if channel is None:
            channel, first_digest = self._first_use(key)
        if channel is None:
            return "by a run that was erased or removed"
        if not may_flow(self._workspaces.known(run.row.workspace).channels, channel, run.row.channel):
            return "in a closed channel, whose results this run may not read"
        return None if digest == first_digest else "with other arguments"

    def _first_use(self, key: _Key) -> tuple[str, str] | tuple[None, None]:
        """The channel and the arguments' digest, from the run that made the call."""
        try:
            run = self._runs.get(key.run)
        except NotFoundError:
            return None, None
        if not run.row.salt:
            return None, None
        step = run.state.steps[key.step]
        records = [*(stored.record for stored in self._journal.read(run.chain)), *run.unsaved]
        requested = (
            each for each in records if isinstance(each, r.EffectRequested) and each.step == key.step
        )
        first = next(requested, None)
        use = (
            run.row.channel,
            _arguments_digest(run, step, first.data if first else arguments_of(run.core, step)),
        )
        self._db.write(
            "UPDATE idempotency_keys SET channel = ?, arguments_digest = ? WHERE id = ?", (*use, key.id)
        )
        return use

    def _fail(self, run: LiveRun, step: StepRun, cause: r.Cause, message: str) -> None:
        self._dispatcher.apply(run, inputs.Failed(step.number, step.attempts, cause, message))

    def _finished(self, run: LiveRun, record: r.StepFinished) -> None:
        step = run.state.steps[record.step]
        if step.undoes is not None:
            self._undo_finished(run, run.state.steps[step.undoes], record)
        if step.key is None or record.source == "key":
            return
        self._stop_waiting(run, step)
        key = self._of(run, step)
        if (key.state, key.run, key.step) != ("calling", run.number, step.number):
            return
        succeeded = record.status == "succeeded" and record.source != "cache"
        if succeeded:
            output = msgspec.json.encode(output_of(run.core, step)).decode()
            self._db.write("UPDATE idempotency_keys SET output = ? WHERE id = ?", (output, key.id))
        undo = run.core.node(step).undo
        may_be_undone = key.has_undo and (
            succeeded or undo is None or (undo.when == "started" and step.began)
        )
        self._set(key, "undoable" if may_be_undone else "open")

    def _undo_finished(self, run: LiveRun, subject: StepRun, record: r.StepFinished) -> None:
        if subject.key is None or record.status == "skipped":
            return
        key = self._of(run, subject)
        if key.run != run.number:
            return
        if record.status == "succeeded":
            self._undone(key)
        else:
            # Another step of the run may have taken the key since.
            self._db.write("UPDATE idempotency_keys SET step = ? WHERE id = ?", (subject.number, key.id))
            self._set(key, "undo_failed")

    def _undone(self, key: _Key) -> None:
        self._db.write(
            "UPDATE idempotency_keys SET output = NULL, generation = generation + 1 WHERE id = ?", (key.id,)
        )

    def _run_ended(self, run: LiveRun, _: r.RunEnded) -> None:
        held = self._db.column(
            "SELECT id FROM idempotency_keys WHERE run = ? AND state <> 'open' AND state <> 'undo_failed'",
            (run.number,),
        )
        for key_id in held:
            self._set(self._get(key_id), "open")

    def _set(self, key: _Key, state: str) -> None:
        self._db.write("UPDATE idempotency_keys SET state = ? WHERE id = ?", (state, key.id))
        self._serve(key.id)

    def _serve(self, key_id: int, *, check_cycles: bool = False) -> None:
        """Lets on those in line who can go. A key's new holder may also close a cycle for them."""
        if not self._db.one("SELECT 1 FROM key_waits WHERE key = ? LIMIT 1", (key_id,)):
            return
        self._permits.note_waits_changed()
        key, after = self._get(key_id), 0
        # While a run holds the key, only its own family can go on, or wait for itself.
        while row := self._db.one(
            "SELECT waits.number, run, step FROM key_waits AS waits JOIN runs ON runs.number = run"
            " WHERE key = ? AND waits.number > ? AND (? OR root = (SELECT root FROM runs WHERE number = ?))"
            " ORDER BY waits.number LIMIT 1",
            (key.id, after, key.state == "open", key.run),
        ):
            after, run = row[0], self._runs.get(row[1])
            step = run.state.steps[row[2]]
            if step.phase != "queued":
                continue
            if check_cycles:
                self._fail_if_deadlocked(key, run, step)
            elif key.state == "open" or (key.state, key.run) == ("undoable", run.number):
                self._stop_waiting(run, step)
                self._try_to_take(key, run, step)
                key = self._get(key_id)

    def _stop_waiting(self, run: LiveRun, step: StepRun) -> None:
        self._db.write("DELETE FROM key_waits WHERE run = ? AND step = ?", (run.number, step.number))

    def _fail_if_deadlocked(self, key: _Key, run: LiveRun, step: StepRun) -> None:
        if self._waits_for_itself(key, run, step):
            self._stop_waiting(run, step)
            message = (
                f"waiting for the key '{step.key}' would never end, because its holder waits for this run"
            )
            self._fail(run, step, r.Cause("step_failed", "key_cycle", permanent=True), message)

    def _waits_for_itself(self, key: _Key, run: LiveRun, step: StepRun) -> bool:
        """Follows who waits for whom, from the key's holder. A run waits for all that its children do."""
        around = {(each.number, outer.number) for each, outer in self._runs.around(run, step)}
        own_runs = {number for number, _ in around}
        agenda, seen = [(key, run.number)], set()
        while agenda:
            key, waiter = agenda.pop()
            if (key.id, waiter) in seen or key.state not in ("calling", "undoable"):
                continue
            seen.add((key.id, waiter))
            until_run_ends = bool(key.has_undo) and key.run != waiter
            if key.run in own_runs if until_run_ends else (key.run, key.step) in around:
                return True
            holder = self._runs.get(key.run)
            for key_id, number, waiting_step in self._db.all(
                "SELECT key, run, step FROM key_waits WHERE run IN"
                " (SELECT number FROM runs WHERE root = ? AND ended_at_ms IS NULL)",
                (holder.row.root,),
            ):
                other = self._runs.get(number)
                if any(
                    each is holder and (until_run_ends or outer.number == key.step)
                    for each, outer in self._runs.around(other, other.state.steps[waiting_step])
                ):
                    agenda.append((self._get(key_id), number))
        return False


def _arguments_digest(run: LiveRun, step: StepRun, arguments: object) -> str:
    """With the picks, since the stored output is what they made of the result."""
    return digest_across_runs(run, (arguments or {}, run.core.node(step).picks))


def is_held_by_failed_undo(db: Database, run: LiveRun, step: StepRun) -> bool:
    sql = "SELECT 1 FROM idempotency_keys WHERE run = ? AND step = ? AND state = 'undo_failed'"
    return step.key is not None and bool(db.value(sql, (run.number, step.number)))
