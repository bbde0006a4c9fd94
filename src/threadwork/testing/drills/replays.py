"""A loaded skill is called for real in a case's first playing only. The trials get its results again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

import msgspec

from threadwork.skills.base import Context, PermanentError, Skill, SkillError
from threadwork.testing.scenarios.scenario import Scripted
from threadwork.testing.scenarios.scripts import Wrapped

Recording: TypeAlias = dict[str, list[tuple[bytes, Scripted]]]
"""By skill: the arguments and the result of each call."""


def recorded(skills: Iterable[Skill], recording: Recording) -> list[Skill]:
    return [_Recorded(skill, recording) for skill in skills]


def replayed(recording: Recording) -> list[Skill]:
    """For one trial."""
    return [_Replayed(name, calls) for name, calls in recording.items()]


class _Recorded(Wrapped):
    def __init__(self, inner: Skill, recording: Recording) -> None:
        super().__init__(inner)
        self._recording = recording

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        calls, key = self._recording.setdefault(self.name, []), _key(arguments, context)
        # In the order in which they began. One that is stopped has no result.
        at = len(calls)
        calls.append((key, Scripted(error="it was stopped in the case's first playing", permanent=True)))
        try:
            output = await super().call(arguments, context)
        except Exception as error:
            calls[at] = key, Scripted(error=str(error), permanent=isinstance(error, PermanentError))
            raise
        calls[at] = key, Scripted(output)
        return output


class _Replayed(Skill):
    calls_out = False

    def __init__(self, name: str, calls: list[tuple[bytes, Scripted]]) -> None:
        self.name, self.capacity = name, len(calls) + 1
        self._results: defaultdict[bytes | None, list[Scripted]] = defaultdict(list)
        for key, result in calls:
            self._results[key].append(result)
            self._results[None].append(result)
        self._places: defaultdict[bytes | None, dict[tuple[str, int], int]] = defaultdict(dict)

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        """By its arguments, or else by its place among the skill's calls."""
        key = _key(arguments, context)
        for each in (None, key if key in self._results else None):
            results, places = self._results[each], self._places[each]
            place = places.setdefault((context.effect_id, context.attempt), len(places))
        result = results[min(place, len(results) - 1)]
        if result.error is not None:
            raise (PermanentError if result.permanent else SkillError)(result.error)
        return result.output


def _key(arguments: dict[str, Any], context: Context) -> bytes:
    return msgspec.json.encode(arguments, order="sorted").replace(context.run_id.encode(), b"")
