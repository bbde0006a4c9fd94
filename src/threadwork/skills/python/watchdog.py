"""Logs a skill that blocks an event loop. It costs a call nothing: a thread looks at the loop's stack."""

import asyncio
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_stack

from threadwork.skills.base import Skill
from threadwork.skills.threads import call_soon

_LOOK_SECONDS = 0.25
_LOOKS_BEFORE_WARNING = 4


@contextmanager
def watching_loop(on_stall: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The running loop. `on_stall` is called in the thread, each time that it finds the loop stalled."""
    loop, loop_thread = asyncio.get_running_loop(), threading.get_ident()
    turned, ended = threading.Event(), threading.Event()

    def watch() -> None:
        stalls = 0
        while not ended.is_set():
            if not stalls:
                turned.clear()
                call_soon(loop, turned.set)
            ended.wait(_LOOK_SECONDS)
            stalls = 0 if turned.is_set() else stalls + 1
            if stalls:
                on_stall()
            if stalls == _LOOKS_BEFORE_WARNING:
                _name_blocker(loop_thread)

    threading.Thread(target=watch, name="loop watchdog", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _name_blocker(thread: int) -> None:
    if (innermost := sys._current_frames().get(thread)) is None:
        return
    for frame, _ in walk_stack(innermost):
        if frame.f_code.co_name == "call" and isinstance(skill := frame.f_locals.get("self"), Skill):
            logging.getLogger("threadwork").warning(
                "the skill '%s' has blocked its event loop for a second, at %s:%s; make it a plain `def`,"
                " or await what it waits for",
                *(skill.name, innermost.f_code.co_filename, innermost.f_lineno),
            )
            return
