"""A run and its steps in words, and the commands that would move them on."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

from threadwork.cli import output
from threadwork.cli.common import Common
from threadwork.plan.durations import split_duration

if TYPE_CHECKING:
    from threadwork.schemas.views import RunView, StepView

_PASSWORD = re.compile(r"(://[^:@/]*:)[^@/]+(?=@)|([?&]\w*password=)[^&]+")
_STYLES = {
    "succeeded": "green",
    "running": "blue",
    "waiting": "yellow",
    "queued": "yellow",
    "uncertain": "magenta",
    "undone": "cyan",
    **dict.fromkeys(("failed", "rejected", "undo_failed"), "red"),
}
_FAILURES = {
    "delivery_failed": "could not be delivered",
    "agent_failed": "the agent reported a failure",
    "approval_timed_out": "nobody decided in time",
}
_SOURCES = {
    "key": "the stored result of its key",
    "cache": "from the cache",
    "kept": "kept from the earlier run",
}
_MAX_VALUE_CHARACTERS = 200
_MAX_HINTS = 10


def status_part(status: str, width: int = 0) -> output.Part:
    return status.ljust(width), _STYLES.get(status, "dim")


def moment(at: datetime | None) -> str:
    """In the local time zone."""
    return "" if at is None else f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def elapsed(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return ""
    return duration(max(0, ((end or datetime.now(UTC)) - start).total_seconds()))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    (larger, unit), (smaller, next_unit), *_ = split_duration(int(seconds) * 1000)
    return f"{larger}{unit}{smaller:02}{next_unit}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def step_detail(step: "StepView") -> str:
    facts = [f"attempt {step.attempts}"] if step.attempts > 1 else []
    if step.code is not None:
        cause = _FAILURES.get(step.code, "")
        cause += f" ({step.reason})" if cause and step.reason else ""
        facts.append(": ".join(filter(None, (cause, step.message))) or step.code)
    if step.tokens:
        facts.append(f"{step.tokens.input:,} tokens in, {step.tokens.output:,} out")
    if step.progress:
        facts.append(step.progress)
    if step.waiting_for:
        facts.append(f"waits for {step.waiting_for}")
    if step.source:
        facts.append(_SOURCES[step.source])
    return "; ".join(facts)


def outcome(run: "RunView") -> list[output.Part]:
    """One sentence."""
    verb = {"cancelled": "was ", "succeeded": "", "failed": ""}.get(run.status, "is ")
    parts: list[output.Part] = [f"Run {run.id} of {run.workflow} {verb}", status_part(run.status)]
    if run.status == "succeeded":
        return [*parts, f" in {elapsed(run.created_at, run.ended_at)}."]
    if run.ended_at is None:
        place = f" in the state {run.state}." if run.state else "."
        return [*parts, place, f" {run.held}" if run.held else ""]
    code = f" with {run.code}" if run.code and run.code != run.status else ""
    return [*parts, code, f": {run.message}" if run.message else "."]


def say_output(value: Any, *, whole: bool, posted: Collection[str] = ()) -> None:
    """Text as text, and the rest as JSON. `posted` are messages that the reader has just seen."""
    for name, each in value.items() if isinstance(value, dict) else [("output", value)]:
        text = each if isinstance(each, str) else output.json_text(each)
        if not isinstance(each, str) and len(text) > _MAX_VALUE_CHARACTERS:
            text = output.json_text(each, indent=2) if whole else f"{text[:80]}… (`show` prints all of it)"
        if "\n" not in text:
            output.say((f"  {name}: ", "bold"), text)
        elif text in posted:
            output.say((f"  {name}: ", "bold"), ("as posted above", "dim"))
        else:
            output.say((f"  {name}:", "bold"), "\n", indent(text.rstrip(), "    "))


def say_runs(runs: Sequence["RunView"], *, to_stderr: bool = False) -> None:
    rows: list[list[output.Part]] = [
        [
            run.id,
            run.workflow,
            str(run.version),
            status_part(run.status),
            moment(run.created_at),
            elapsed(run.created_at, run.ended_at),
            output.one_line("; ".join(filter(None, (run.title, run.code or _first_wait(run))))),
        ]
        for run in runs
    ]
    output.table(
        ["run", "workflow", "version", "status", "started", "took", "note"], rows, to_stderr=to_stderr
    )


def answer_runs(common: Common, runs: Sequence["RunView"], if_none: str) -> None:
    if common.json:
        output.say_json(runs)
    elif runs:
        say_runs(runs)
    else:
        output.note(if_none)


def command_line(common: Common, *words: str, member: str | None = None) -> str:
    """A command that reaches the same store, ready to paste. Never with a token or a password."""
    options = {
        "--as": None if common.url else member,
        "--url": common.url,
        "--data": None if common.url or common.data == Common().data else str(common.data),
        "--workspace": common.workspace,
    }
    flags = [each for flag, value in options.items() if value is not None for each in (flag, value)]
    line = shlex.join(["threadwork", *words, *flags])
    if common.url or common.database is None:
        return line
    shown = _PASSWORD.sub(r"\1\2PASSWORD", common.database)
    if shown != common.database and common.database == os.environ.get("THREADWORK_DATABASE"):
        return f'{line} --database "$THREADWORK_DATABASE"'
    return f"{line} --database {shlex.quote(shown)}"


def resume_line(common: Common, run_id: str, skill_files: Sequence[Path] | None = None) -> str:
    options = [each for file in skill_files or () for each in ("--skills", str(file))]
    options += ["--config", str(common.config)] if common.config else []
    return command_line(common, "resume", run_id, *options)


def tell_waits(common: Common, run: "RunView", me: str, tell: Callable[..., None]) -> None:
    """What the run waits for, each with the command that gives it."""
    waiting = [step for step in run.steps if step.waiting_for and step.waiting_for != "its turn"]
    for step in waiting[:_MAX_HINTS]:
        tell(f"  {step.id} waits for {step.waiting_for}")
        member = (
            None if not step.responders else common.member if me in step.responders else step.responders[0]
        )
        for words in _ways_on(run, step):
            tell((f"    {command_line(common, *words, member=member)}", "bold"))
    if waiting[_MAX_HINTS:]:
        tell(f"  and {count(len(waiting) - _MAX_HINTS, 'more step')}")
    if run.missing_skills:
        names = ", ".join(run.missing_skills)
        tell(f"  No running process has these skills: {names} (with types that fit the workflow).")
        tell("  Give `resume` them with --skills or --config.")
    if run.events:
        tell(f"  The state {run.state} takes these events: {', '.join(run.events)}")
        tell((f"    {command_line(common, 'send', run.id, run.events[0], member=common.member)}", "bold"))
    if run.status == "queued":
        tell("  It begins when an earlier run of its workflow has ended.")
    elif run.wakes_at is not None and not waiting:
        tell(f"  Its next timer is due at {moment(run.wakes_at)}.")


def ways_to_answer(kind: str, run: str, step: str) -> list[Sequence[str]]:
    """For each kind of item in an inbox."""
    if kind == "approval":
        return [("approve", run, step), ("reject", run, step)]
    if kind == "task":
        return [("reply", run, step, "--output", "{...}")]
    return [("resolve", run, step, "--outcome", "done|retry|fail")]


def _ways_on(run: "RunView", step: "StepView") -> list[Sequence[str]]:
    from threadwork.actions import traits_of

    if step.status == "uncertain":
        return ways_to_answer("uncertain", run.id, step.id)
    if step.responders:
        return ways_to_answer("approval" if traits_of(step.action).is_approval else "task", run.id, step.id)
    if step.child is not None:
        return [("show", step.child)]
    return [("send", run.id, step.event)] if step.event else []


def _first_wait(run: "RunView") -> str:
    return next((f"for {step.waiting_for}" for step in run.steps if step.waiting_for), "")
