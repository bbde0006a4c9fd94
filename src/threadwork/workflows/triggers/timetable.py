"""The instants of a schedule."""

from bisect import bisect_left

import msgspec

from threadwork.plan.workflow import Trigger


class Timetable(msgspec.Struct, frozen=True):
    trigger: Trigger
    anchor_ms: int
    since_ms: int

    def after(self, at_ms: int) -> int | None:
        """The first instant that is later. None if there are no more."""
        at_ms = max(at_ms, self.since_ms)
        if interval_ms := self.trigger.interval_ms:
            return at_ms + interval_ms - (at_ms - self.anchor_ms) % interval_ms
        # The cron library and the time zones load only where there is such a schedule.
        from threadwork.compiler.cron import next_firing

        return next_firing(self.trigger.cron, self.trigger.timezone, at_ms)

    def without_start(self) -> "Timetable":
        """With the instants from before it took over, too."""
        return Timetable(self.trigger, self.anchor_ms, 0)

    def latest(self, due_ms: int, now_ms: int) -> int:
        """The last instant up to now, given one that is due. Bisects, as there may be millions between."""

        def is_last(at_ms: int) -> bool:
            return (following := self.after(at_ms)) is None or following > now_ms

        if is_last(due_ms):
            return due_ms
        return due_ms + bisect_left(range(due_ms, now_ms + 1), True, key=is_last)


def timing(trigger: Trigger | None) -> tuple[str, str, int | None] | None:
    """What tells one timetable from another. None if the trigger is no schedule."""
    if trigger is None or trigger.on != "schedule":
        return None
    return trigger.cron, trigger.timezone, trigger.interval_ms
