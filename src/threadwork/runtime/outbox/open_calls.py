"""The attempts of each `call_webhook` and `publish`, and the dead letter after the last."""

from typing import Any

import msgspec

from threadwork.actions import publish, traits_of
from threadwork.actions.base import CallSkill
from threadwork.core import records as r
from threadwork.core.naming import step_name
from threadwork.core.state import StepRun
from threadwork.net.bodies import outline
from threadwork.net.urls import endpoint_name
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.letters import STEP, Attempt, Delivery, decode_attempts
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.secrets import SecretStore
from threadwork.store.database import Database


class OpenCalls:
    def __init__(self, db: Database, secrets: SecretStore, dead_letters: DeadLetters) -> None:
        self._db, self._secrets, self._dead_letters = db, secrets, dead_letters

    def register(self, hooks: Hooks) -> None:
        hooks.admission[publish.SKILL] = self._admit_publication
        hooks.on(self._failed, r.AttemptFailed)

    def open(self, run: LiveRun, step: StepRun, arguments: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT INTO open_calls (run, step, arguments, attempts) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            (run.number, step.number, msgspec.json.encode(arguments), b"[]"),
        )

    def close(self, claim: tuple[int, int]) -> None:
        self._db.execute("DELETE FROM open_calls WHERE run = ? AND step = ?", claim)

    def published(self, run_id: str, step: int) -> None:
        """A job: the broker has confirmed the step's message."""
        sql = "DELETE FROM open_calls WHERE run = (SELECT number FROM runs WHERE id = ?) AND step = ?"
        self._db.execute(sql, (run_id, step))

    def erase(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM open_calls WHERE run = ?", (run.number,))

    def _admit_publication(self, run: LiveRun, step: StepRun, call: CallSkill) -> CallSkill:
        if isinstance(publication := call.arguments.get("publication"), publish.Publication):
            self.open(run, step, {"queue": publication.queue, "data": publication.data})
        return call

    def _failed(self, run: LiveRun, record: r.AttemptFailed) -> None:
        claim = run.number, record.step
        row = self._db.one("SELECT arguments, attempts FROM open_calls WHERE run = ? AND step = ?", claim)
        if row is None:
            return
        reason = record.cause.reason or record.cause.code
        status = int(reason.removeprefix("http_")) if reason.startswith("http_") else None
        attempts = [*decode_attempts(row[1]), Attempt(record.at, reason, str(record.data), status)]
        if record.retry_at is not None:
            self._db.execute(
                "UPDATE open_calls SET attempts = ? WHERE run = ? AND step = ?",
                (msgspec.json.encode(attempts), *claim),
            )
            return
        self.close(claim)
        arguments = msgspec.json.decode(row[0])
        if calls_webhook(run, run.state.steps[record.step]):
            endpoint, payload = endpoint_name(arguments["url"]), outline(arguments)
        else:
            endpoint, payload = f"{publish.ENDPOINT}{arguments['queue'][:80]}", arguments
        delivery = Delivery(
            id=run.effect_id(record.step),
            workspace=run.row.workspace,
            kind=STEP,
            endpoint=endpoint,
            target=step_name(run.core, run.state.steps[record.step]),
            payload=self._secrets.mask(run.row.workspace).scrub(payload),
            channel=run.row.channel,
            run=run.id,
            owner=run.row.owner,
        )
        self._dead_letters.add(delivery, reason, attempts)


def calls_webhook(run: LiveRun, step: StepRun) -> bool:
    work = run.core.node(step).work
    return traits_of(work).sends_http
