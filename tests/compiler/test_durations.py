import pytest

from threadwork.compiler.durations import parse_duration, parse_instant
from threadwork.errors import InvalidError


@pytest.mark.parametrize(
    ("value", "duration_ms"),
    [
        ("90s", 90_000), ("5m", 300_000), ("1h30m", 5_400_000), ("2d", 172_800_000), ("250ms", 250),
        ("10 minutes", 600_000), ("1 hour and 30 Minutes", 5_400_000), (" 1.5H ", 5_400_000),
        ("PT2S", 2000), ("P1DT1M", 86_460_000), ("pt0.5s", 500), ("P1W", 604_800_000),
        (30, 30_000), (0.25, 250), ("30", 30_000), (0, 0), ("365250d", 365_250 * 86_400_000),
    ],
)  # fmt: skip
def test_every_spelling_of_a_duration_is_read(value, duration_ms):
    assert parse_duration(value) == duration_ms


@pytest.mark.parametrize(
    "value",
    [
        "",
        "soon",
        "5 months",
        "P1M",
        "PT",
        "1h30",
        "1,5h",
        "-5s",
        -1,
        True,
        None,
        float("nan"),
        "365251d",
        "1e999",
    ],
)
def test_what_is_no_duration_is_refused(value):
    with pytest.raises(InvalidError, match="duration"):
        parse_duration(value)


@pytest.mark.parametrize(
    "value",
    ["2030-01-07T08:00:00Z", "2030-01-07 09:00+01:00", "2030-01-07t08:00:00z", 1894003200, "1894003200.0"],
)
def test_every_spelling_of_an_instant_is_read(value):
    assert parse_instant(value) == 1_894_003_200_000


@pytest.mark.parametrize(
    ("value", "words"),
    [("2030-01-07T08:00", "time zone"), ("01/02/2030", "not a time"), (1894003200000, "Unix seconds")],
)
def test_an_ambiguous_instant_is_refused(value, words):
    with pytest.raises(InvalidError, match=words):
        parse_instant(value)
