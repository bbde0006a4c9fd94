"""A token that lets an outside service answer one attempt of one step, through any process."""

from contextlib import suppress
from hashlib import sha256
from secrets import token_urlsafe
from typing import Literal

import msgspec

from threadwork.core.statuses import EFFECT_PHASES
from threadwork.errors import ClosedError, ConflictError, NotFoundError, StoreError
from threadwork.runtime.changes import Changes
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.call_rows import Call
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.secrets import SecretStore
from threadwork.skills.base import Report
from threadwork.store.database import Database, Row


class Callbacks:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        changes: Changes,
        runs: RunCache,
        dispatcher: Dispatcher,
        secrets: SecretStore,
    ) -> None:
        self._db, self._commits, self._changes, self._runs, self._dispatcher = (
            db,
            commits,
            changes,
            runs,
            dispatcher,
        )
        self._secrets = secrets

    async def open_for(self, call: Call) -> str:
        key, fresh = (call.run.number, call.step.number, call.attempt), token_urlsafe(32)

        def write() -> str:
            self._db.execute(
                "INSERT INTO callbacks (token, run, step, attempt) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO NOTHING",
                (fresh, *key),
            )
            return str(
                self._db.value("SELECT token FROM callbacks WHERE run = ? AND step = ? AND attempt = ?", key)
            )

        token = await self._commits.submit(write)
        call.has_record = True
        return token

    def _report(self, token: str) -> str | None:
        """None while the store is out of reach. Its return wakes every waiter."""
        with suppress(StoreError):
            report: str | None = self._db.value("SELECT report FROM callbacks WHERE token = ?", (token,))
            return report
        return None

    async def next_report(self, token: str) -> Report:
        while (stored := self._report(token)) is None:
            with suppress(StoreError):  # A call that waits for days outlasts a restart of the database.
                await self._changes.wait(token)
        report = msgspec.json.decode(stored, type=Report)
        if report.progress is not None:
            await self._commits.submit(
                lambda: self._db.execute(
                    "UPDATE callbacks SET report = NULL WHERE token = ? AND report = ?", (token, stored)
                )
            )
        return report

    def require(self, token: str) -> Row:
        row = self._db.one("SELECT run, step, attempt, digest FROM callbacks WHERE token = ?", (token,))
        if row is None:
            raise NotFoundError("there is no such callback")
        return row

    def receive(self, token: str, report: Report) -> Literal["ok", "replayed"]:
        """A job. The first answer wins, and an identical repeat is harmless."""
        number, step_number, attempt, earlier = self.require(token)
        encoded = msgspec.json.encode(report, order="deterministic")
        digest = None if report.progress is not None else sha256(encoded).hexdigest()
        if earlier is not None:
            if digest != earlier:
                raise ConflictError("this callback was already given another answer")
            return "replayed"
        run = self._runs.get(number)
        self._dispatcher.catch_up(run)
        step = run.state.steps[step_number]
        if step.attempts != attempt or step.phase not in EFFECT_PHASES:
            raise ClosedError("the step no longer waits for this callback")
        mask = self._secrets.mask(run.row.workspace)
        masked = Report(
            mask.scrub(report.output), mask.scrub(report.error), report.permanent, mask.scrub(report.progress)
        )
        self._db.execute(
            "UPDATE callbacks SET report = ?, digest = ? WHERE token = ?",
            (msgspec.json.encode(masked).decode(), digest, token),
        )
        self._commits.after_commit(lambda: self._changes.announce(token))
        return "ok"

    def drop_report(self, call: Call) -> None:
        """Once the journal has the answer, with its secrets masked."""
        self._db.execute(
            "UPDATE callbacks SET report = NULL WHERE run = ? AND step = ?",
            (call.run.number, call.step.number),
        )

    def erase(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM callbacks WHERE run = ?", (run.number,))
