"""A run's live progress: a line for each change of a step, and the messages that it posts."""

import time
from functools import partial

from threadwork.actions import traits_of
from threadwork.cli import format, output
from threadwork.cli.paging import every
from threadwork.errors import NotFoundError
from threadwork.schemas import events
from threadwork.schemas.views import RunView, StepView
from threadwork.service.session import Session

_STATUS_WIDTH = len("undo_failed")
_MAX_STEP_WIDTH = 32
_MAX_MESSAGES_PER_LOOK = 200


class RunProgress:
    def __init__(
        self, session: Session, run: RunView, *, fresh: bool = False, labelled: bool = False
    ) -> None:
        """Unless the run is `fresh`, its past is not told. `labelled` puts its id before each line."""
        self._session, self.run = session, run
        self._label = f"{run.id}  " if labelled else ""
        self._width = min(_MAX_STEP_WIDTH, max((len(step.id) for step in run.steps), default=0))
        past = [] if fresh else [step for step in run.steps if step.ended_at is not None]
        self._told = {step.id: _standing(step) for step in past}
        self._seen: set[str] = set()
        self._since = 0 if fresh else int(time.time())
        self.posted: set[str] = set()
        """The texts of the messages that were shown."""

    async def look(self) -> bool:
        """Whether anything has changed."""
        self.run = await self._session.runs.get(self.run.id, outputs=False)
        changed = [step for step in self.run.steps if self._told.get(step.id) != _standing(step)]
        for step in changed:
            self._told[step.id] = _standing(step)
            if step.status != "pending" or step.waiting_for not in (None, "its turn"):
                self._tell(step)
        if any(traits_of(step.action).posts_to_channel for step in changed):
            for event in await self._messages():
                if event.id not in self._seen and event.created_at >= self._since:
                    self._seen.add(event.id)
                    self.posted.add(event.content)
                    output.note((f"Posted in #{self.run.channel}:\n", "dim"), output.quoted(event.content))
        return bool(changed)

    def _tell(self, step: StepView) -> None:
        took = format.elapsed(step.started_at, step.ended_at) if step.ended_at else ""
        detail = output.one_line("  ".join(filter(None, (took, format.step_detail(step)))), 300)
        output.note(
            (self._label, "dim"),
            format.status_part(step.status, _STATUS_WIDTH),
            f" {step.id.ljust(self._width)}  " if detail else f" {step.id}",
            (detail, "dim"),
        )

    async def _messages(self) -> list[events.Event]:
        read = partial(self._session.channels.timeline, self.run.channel, kinds=[events.MESSAGE], newest=True)
        try:
            latest = await every(read, _MAX_MESSAGES_PER_LOOK, backwards=True)
        except NotFoundError:  # One may follow a run, and not read its channel.
            return []
        return [event for event in latest if self.run.id in event.values(events.RUN_TAG)]


def tell_report(run_id: str, step: str, text: str) -> None:
    """What a skill says with `ctx.progress`."""
    output.note((f"{'':{_STATUS_WIDTH}} {step}: {output.one_line(text, 300)}", "dim"))


def _standing(step: StepView) -> tuple[str, int, str | None]:
    return step.status, step.attempts, step.waiting_for
