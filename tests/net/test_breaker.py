import pytest

from threadwork.net.breaker import LONGEST_PAUSE_MS, PROBE_MS, Breaker


def after(calls, every_ms=1):
    breaker = Breaker()
    for number, call in enumerate(calls):
        breaker.record(call == "+", number * every_ms, number * every_ms)
    return breaker


@pytest.mark.parametrize(
    ("calls", "is_open"),
    [("----", False), ("-----", True), ("----+----", False), ("+-+-+-+-+-", True), ("++-+-+-+-+-", False)],
)
def test_when_it_opens(calls, is_open):
    assert (after(calls).probe_at_ms is not None) == is_open


def test_the_rate_is_that_of_one_minute():
    assert after("+-" * 20, every_ms=7000).probe_at_ms is None


def test_only_a_probe_closes_it():
    breaker = after("-----")
    breaker.record(True, began_at_ms=2, now_ms=10)
    assert (breaker.room(9, 1003), breaker.room(9, 1004)) == (0, 1)
    breaker.probe(1004)
    assert (breaker.room(9, 1005), breaker.room(9, 1004 + PROBE_MS)) == (0, 1)
    breaker.record(True, began_at_ms=1004, now_ms=1010)
    breaker.record(False, began_at_ms=1010, now_ms=1011)
    assert breaker.room(9, 1011) == 9


def test_the_pause_doubles_up_to_its_limit():
    breaker, pauses = after("-----"), []
    for _ in range(10):
        breaker.record(False, now := breaker.probe_at_ms, now)
        pauses.append(breaker.probe_at_ms - now)
    assert (pauses[:2], pauses[-1]) == ([2000, 4000], LONGEST_PAUSE_MS)
