"""The log as JSON lines, with a line for each turn in a run's life."""

import asyncio
import json
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from threadwork.core import records as r
from threadwork.core.naming import step_name
from threadwork.runtime.commits import log
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import CALL_TASK, trace_id
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage

_FIELDS = ("run", "effect", "workspace", "workflow", "step", "status", "code", "trace_id")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        task = getattr(record, "taskName", None)  # A record from a skill's process names its call's.
        with suppress(RuntimeError):  # This thread has no event loop.
            task = task or ((current := asyncio.current_task()) and current.get_name())
        if task and task.startswith(CALL_TASK):
            effect = task.removeprefix(CALL_TASK)
            line |= {"run": effect.partition("-")[0], "effect": effect}
        line |= {name: value for name in _FIELDS if (value := getattr(record, name, None))}
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_as_json() -> None:
    """For a whole process, on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def log_runs(storage: Storage, hooks: Hooks, *, traced: bool) -> None:
    """Each line is written once its record is on disk."""

    def react(run: LiveRun, record: r.RunCreated | r.RunEnded | r.AttemptFailed | r.StepUncertain) -> None:
        workspace = storage.workspaces.known(run.row.workspace).name
        fields = {"run": run.id, "workspace": workspace, "workflow": run.version.name}
        if traced:
            fields["trace_id"] = trace_id(run)
        if isinstance(record, r.AttemptFailed | r.StepUncertain):
            step = run.state.steps[record.step]
            if step.frame is not None and run.core.node(step).hidden:
                return  # It only passes on the failure of a step inside it.
            fields["step"] = step_name(run.core, step)
            fields["effect"] = run.effect_id(record.step)
        match record:
            case r.RunCreated():
                level, message = logging.INFO, "run started"
            case r.RunEnded():
                level, message = logging.INFO, "run ended"
                fields |= {"status": record.status, "code": record.code}
            case r.AttemptFailed():
                level, message, fields["code"] = logging.WARNING, "attempt failed", record.cause.code
            case r.StepUncertain():
                level, message = logging.WARNING, "step uncertain"
        storage.commits.after_commit(partial(log.log, level, message, extra=fields))

    hooks.on(react, r.RunCreated, r.RunEnded, r.AttemptFailed, r.StepUncertain)
