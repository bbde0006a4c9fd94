"""A token that lets an outside service answer one attempt of one step, through any process."""

from contextlib import suppress
from hashlib import sha256
from secrets import token_urlsafe
from typing import TYPE_CHECKING, Literal

import msgspec

from threadwork.core.statuses import EFFECT_PHASES
from threadwork.errors import ClosedError, ConflictError, NotFoundError, StoreError
from threadwork.skills.base import Report
from threadwork.store.database import Row

if TYPE_CHECKING:
    from threadwork.runtime.calls import Call
    from threadwork.runtime.runtime import Runtime


async def open_for(runtime: "Runtime", call: "Call") -> str:
    key, fresh = (call.run.number, call.step.number, call.attempt), token_urlsafe(32)

    def write() -> str:
        runtime.db.execute(
            "INSERT INTO callbacks (token, run, step, attempt) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (fresh, *key),
        )
        return str(
            runtime.db.value("SELECT token FROM callbacks WHERE run = ? AND step = ? AND attempt = ?", key)
        )

    token = await runtime.commits.submit(write)
    call.has_record = True
    return token


def _report(runtime: "Runtime", token: str) -> str | None:
    """None while the store is out of reach. Its return wakes every waiter."""
    with suppress(StoreError):
        report: str | None = runtime.db.value("SELECT report FROM callbacks WHERE token = ?", (token,))
        return report
    return None


async def next_report(runtime: "Runtime", token: str) -> Report:
    while (stored := _report(runtime, token)) is None:
        with suppress(StoreError):  # A call that waits for days outlasts a restart of the database.
            await runtime.changes.wait(token)
    report = msgspec.json.decode(stored, type=Report)
    if report.progress is not None:
        await runtime.commits.submit(
            lambda: runtime.db.execute(
                "UPDATE callbacks SET report = NULL WHERE token = ? AND report = ?", (token, stored)
            )
        )
    return report


def require(runtime: "Runtime", token: str) -> Row:
    row = runtime.db.one("SELECT run, step, attempt, digest FROM callbacks WHERE token = ?", (token,))
    if row is None:
        raise NotFoundError("there is no such callback")
    return row


def receive(runtime: "Runtime", token: str, report: Report) -> Literal["ok", "replayed"]:
    """A job. The first answer wins, and an identical repeat is harmless."""
    number, step_number, attempt, earlier = require(runtime, token)
    encoded = msgspec.json.encode(report, order="deterministic")
    digest = None if report.progress is not None else sha256(encoded).hexdigest()
    if earlier is not None:
        if digest != earlier:
            raise ConflictError("this callback was already given another answer")
        return "replayed"
    run = runtime.runs.get(number)
    runtime.flow.catch_up(run)
    step = run.state.steps[step_number]
    if step.attempts != attempt or step.phase not in EFFECT_PHASES:
        raise ClosedError("the step no longer waits for this callback")
    mask = runtime.secrets.mask(run.origin.workspace)
    masked = Report(
        mask.scrub(report.output), mask.scrub(report.error), report.permanent, mask.scrub(report.progress)
    )
    runtime.db.execute(
        "UPDATE callbacks SET report = ?, digest = ? WHERE token = ?",
        (msgspec.json.encode(masked).decode(), digest, token),
    )
    runtime.commits.after_commit(lambda: runtime.changes.announce(token))
    return "ok"


def drop_report(runtime: "Runtime", call: "Call") -> None:
    """Once the journal has the answer, with its secrets masked."""
    runtime.db.execute(
        "UPDATE callbacks SET report = NULL WHERE run = ? AND step = ?", (call.run.number, call.step.number)
    )
