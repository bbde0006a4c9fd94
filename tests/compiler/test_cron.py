from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from threadwork.compiler.cron import check_cron, check_timezone, next_firing
from threadwork.compiler.durations import parse_instant
from threadwork.errors import InvalidError


def firings(cron, after, count=3, zone="UTC"):
    found, at_ms = [], parse_instant(after)
    while len(found) < count and (at_ms := next_firing(cron, zone, at_ms)) is not None:
        found.append(datetime.fromtimestamp(at_ms / 1000, ZoneInfo(zone)).isoformat())
    return found


@pytest.mark.parametrize(
    ("cron", "first"),
    [
        ("0 9 * * 1-5", "2030-01-07T09:00:00"),
        ("0 9 ? * Monday", "2030-01-07T09:00:00"),
        ("0 9 * * 0", "2030-01-06T09:00:00"),
        ("0 9 * * 7", "2030-01-06T09:00:00"),
        ("0 0 * * fri-sun", "2030-01-06T00:00:00"),
        ("*/20 * * * * *", "2030-01-05T00:00:20"),
        ("0 0 12 1 MAR ? 2100", "2100-03-01T12:00:00"),
        ("0 0 0 1 1 * 2020/4", "2032-01-01T00:00:00"),
        ("0 0 29 2 *", "2032-02-29T00:00:00"),
        ("@daily", "2030-01-06T00:00:00"),
    ],
)
def test_each_dialect_fires_when_it_says(cron, first):
    assert firings(cron, "2030-01-05T00:00:00Z", 1) == [first + "+00:00"]


def test_a_schedule_with_years_ends():
    assert len(firings("0 0 0 1 1 * 2029-2032", "2030-06-01T00:00:00Z", 5)) == 2


def test_a_firing_is_later_than_the_millisecond_given():
    assert [next_firing("* * * * *", "UTC", at_ms) for at_ms in (59_999, 60_000)] == [60_000, 120_000]


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *", "0 10,30 2 * * * *"])
def test_a_time_that_does_not_exist_fires_once_when_the_gap_ends(cron):
    first, second = firings(cron, "2030-03-31T00:00:00+01:00", 2, "Europe/Berlin")
    assert (first, second[:13]) == ("2030-03-31T03:00:00+02:00", "2030-04-01T02")


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
def test_a_daily_time_fires_once_in_a_repeated_hour(cron):
    expected = ["2030-10-27T02:30:00+02:00", "2030-10-28T02:30:00+01:00"]
    assert firings(cron, "2030-10-27T00:00:00+02:00", 2, "Europe/Berlin") == expected
    assert firings(cron, "2030-10-27T02:10:00+01:00", 1, "Europe/Berlin") == expected[1:]


@pytest.mark.parametrize("after", ["2030-03-30T22:00:00Z", "2030-10-26T22:00:00Z"])
@pytest.mark.parametrize(("cron", "gap_ms"), [("30 * * * *", 3_600_000), ("*/20 * * * *", 1_200_000)])
def test_an_hourly_schedule_keeps_its_pace_when_the_clocks_change(after, cron, gap_ms):
    times = [parse_instant(at) for at in firings(cron, after, 18, "Europe/Berlin")]
    assert times == list(range(times[0], times[0] + 18 * gap_ms, gap_ms))


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("* * * *", "has 4"), ("60 * * * *", "minute"), ("0 0 30 2 *", "day-of-month"),
        ("0 0 * * 8", "day-of-week"),
        ("0 0 * * 5L/2", "day-of-week"), ("0 0 0 * * * 1969", "year"), ("0 0 0 * * * x", "year"),
        ("@reboot", "@daily"), ("1," * 600, "at most"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_a_wrong_schedule_names_its_fault(cron, words):
    with pytest.raises(InvalidError, match=words):
        check_cron(cron)


def test_a_time_zone_is_found_in_any_letter_case_or_suggested():
    assert check_timezone("europe/berlin") == "Europe/Berlin"
    with pytest.raises(InvalidError, match="did you mean 'Europe/Berlin'"):
        check_timezone("Europe/Berln")
