"""Cron schedules: 5 fields, 6 (seconds first) or 7 (year last), read in a time zone."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from cronsim import CronSim, CronSimError

from threadwork.errors import InvalidError, did_you_mean

_SHORTHANDS = {
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
    "@MONTHLY": "0 0 1 * *",
    "@WEEKLY": "0 0 * * 0",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@HOURLY": "0 * * * *",
}
_LONG_NAME = re.compile(
    r"\b(?:(?:SUN|MON|TUES|WEDNES|THURS|FRI|SATUR)DAY|TUES|THURS"
    r"|JANUARY|FEBRUARY|MARCH|APRIL|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER)\b"
)
_RANGE_TO_SUNDAY = re.compile(r"(?<!SUN)(?<!0)-(?:SUN|0)\b")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_WEEKDAY_NUMBER = re.compile(r"(?<![/#0-9])[0-9]+")
_YEARS_TERM = re.compile(r"(?:\*|([0-9]{4})(?:-([0-9]{4}))?)(?:/([1-9][0-9]{0,2}))?")
_FIRST_YEAR, _LAST_YEAR = 1970, 2999
_MAX_CHARACTERS = 1000


class _Schedule(msgspec.Struct, frozen=True):
    fields: str
    """The six that cronsim reads."""
    years: list[int]
    every_hour: bool
    every_few_minutes: bool


def check_cron(cron: str) -> None:
    """Raises `InvalidError`, naming the field that is wrong."""
    _parse(cron)


def numbered_weekdays(cron: str) -> tuple[str, str, str] | None:
    """A valid schedule's weekday field, in names as cron reads it, and as buzz does, where Sunday is 1.

    None if it has no such numbers, or a 0, which buzz does not take.
    """
    fields = cron.split()
    field = "*" if len(fields) < 5 else fields[4 if len(fields) == 5 else 5]
    numbers = [int(number) for number in _WEEKDAY_NUMBER.findall(field)]
    if not numbers or not all(1 <= number <= 7 for number in numbers):
        return None

    def named(sunday: int) -> str:
        return _WEEKDAY_NUMBER.sub(lambda number: _WEEKDAYS[int(number[0]) - sunday], field)

    return field, named(0), named(1)


def check_timezone(name: str) -> str:
    """The zone's IANA name, given it in any letter case. Raises `InvalidError`."""
    if name == "UTC":
        return name
    zones = _zones()
    if name.casefold() not in zones:
        hint = did_you_mean(name, zones.values()) or "; write an IANA name, such as Europe/Berlin"
        raise InvalidError(f"unknown time zone '{name}'{hint}")
    return zones[name.casefold()]


def next_firing(cron: str, timezone: str, after_ms: int) -> int | None:
    """The first firing later than `after_ms`, in milliseconds since 1970. None if there are no more."""
    schedule, zone = _parse(cron), ZoneInfo(timezone)
    after = after_ms // 1000
    local = datetime.fromtimestamp(after, zone)
    # During an hour that will be repeated, the clock is still to show times earlier than it does now.
    repeated_seconds = local.replace(fold=1).timestamp() - after
    later: list[int] = []
    for wall in _wall_times(schedule, local.replace(tzinfo=None) - timedelta(seconds=repeated_seconds)):
        instants = _instants(schedule, wall, zone)
        later += (instant for instant in instants if instant > after)
        if instants and instants[0] > after:
            break
    return min(later) * 1000 if later else None


def _wall_times(schedule: _Schedule, after: datetime) -> Iterator[datetime]:
    for year in schedule.years[bisect_left(schedule.years, after.year) :]:
        eve = after.replace(year - 1, 12, 31, 23, 59, 59)
        for wall in CronSim(schedule.fields, max(after, eve)):
            if wall.year > year:
                break
            yield wall


def _instants(schedule: _Schedule, wall: datetime, zone: ZoneInfo) -> list[int]:
    """When a time on the clock fires, in Unix seconds."""
    first, second = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if first == second:
        return [first]
    if first < second:
        return [first, second] if schedule.every_hour or schedule.every_few_minutes else [first]
    if schedule.every_hour:
        return []
    # The clocks skip this time. The gap ends between its two readings, where the offset changes.
    new_offset = datetime.fromtimestamp(first, zone).utcoffset()
    seconds = range(second, first + 1)
    end = bisect_left(
        seconds, True, key=lambda at: datetime.fromtimestamp(at, zone).utcoffset() == new_offset
    )
    return [seconds[end]]


@lru_cache(maxsize=1024)
def _parse(cron: str) -> _Schedule:
    if len(cron) > _MAX_CHARACTERS:
        raise InvalidError(f"a cron schedule has {_MAX_CHARACTERS:,} characters at most")
    text = cron.strip().upper()
    fields = _LONG_NAME.sub(lambda name: name[0][:3], _SHORTHANDS.get(text, text)).split()
    if text.startswith("@") and text not in _SHORTHANDS:
        raise InvalidError(f"unknown schedule '{cron}'; there are {', '.join(_SHORTHANDS).lower()}")
    if len(fields) not in (5, 6, 7):
        raise InvalidError(
            "a cron schedule has 5 fields, 6 (seconds first) or 7 (year last), "
            f"and '{cron}' has {len(fields)}"
        )
    second, minute, hour, day, month, weekday, year = [*["0"] * (len(fields) == 5), *fields, "*"][:7]
    day, weekday = ("*" if field == "?" else field for field in (day, weekday))
    six = " ".join((second, minute, hour, day, month, _RANGE_TO_SUNDAY.sub("-7", weekday)))
    try:
        hours = CronSim(six, datetime.fromtimestamp(0, UTC)).hours
    except (CronSimError, AssertionError) as error:  # cronsim asserts on a step after `#` or `L`.
        field = str(error).removeprefix("Bad ") or "day-of-week"
        raise InvalidError(f"the {field} field of '{cron}' is not valid") from None
    return _Schedule(six, _years(year, cron), len(hours) == 24, minute.startswith("*"))


def _years(field: str, cron: str) -> list[int]:
    years: set[int] = set()
    for term in field.split(","):
        if match := _YEARS_TERM.fullmatch(term):
            first = int(match[1] or _FIRST_YEAR)
            last = int(match[2] or (first if match[1] and not match[3] else _LAST_YEAR))
        if not match or not _FIRST_YEAR <= first <= last <= _LAST_YEAR:
            raise InvalidError(f"the year field of '{cron}' is not valid ({_FIRST_YEAR} to {_LAST_YEAR})")
        years.update(range(first, last + 1, int(match[3] or 1)))
    return sorted(years)


@lru_cache(maxsize=1)
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime"}}
