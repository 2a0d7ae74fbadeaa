"""Retries, bulkheads and rate limiters, on runs small enough to work out by hand."""

import pytest

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic

from .cases import ERRORS_503, EVERY, TIMEOUTS, words

OFF = BreakerConfig(initial_state="disabled")


def endings(outage=ERRORS_503, config=OFF, **traffic):
    events = BreakerModel(config, Traffic(**traffic)).simulate(outage).events
    return [(event.at, event.outcome) for event in events if event.kind == "completed"]


def test_retries_multiply_the_load_until_the_breaker_opens():
    blind = BreakerModel(BreakerConfig(records=[]), Traffic(attempts=3)).simulate(ERRORS_503)
    assert (blind.permitted_in_outage, blind.retries_in_outage, blind.load) == (147, 97, 2.94)
    assert "got 147 calls for 50 requests. Retries made 97 of them, up to 4 in one second" in words(
        blind
    )
    assert BreakerModel(traffic=Traffic(attempts=3)).simulate(ERRORS_503).load < 0.5


def test_a_retry_backs_off_and_may_stand_inside_the_breaker():
    retry = {
        "arrivals": [10],
        "attempts": 4,
        "retry_wait": 1,
        "retry_multiplier": 2,
        "max_retry_wait": 3,
    }
    assert [at for at, _ in endings(**retry)] == [10.1, 11.2, 13.3, 16.4]
    assert endings(**retry, retry_inside=True) == [(16.4, "http_5xx")]
    assert endings(Outage(end=12), **retry, retry_inside=True) == [(13.3, "success")]
    assert endings(**retry, retry_on=["timeout"]) == [(10.1, "http_5xx")]


def test_retries_queue_for_the_lock_too():
    locked = BreakerConfig.pybreaker()
    ended = endings(TIMEOUTS, locked, arrivals=[10, 11], attempts=2, timeout=2)
    assert [at for at, _ in ended] == [12, 14, 16, 18]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"bulkhead": 2}, [(0, "bulkhead_full")] * 2 + [(1, "success")] * 2),
        (
            {"bulkhead": 1, "bulkhead_wait": 1.5},
            [(1, "success"), *[(1.5, "bulkhead_full")] * 2, (2, "success")],
        ),
        (
            {"bulkhead": 2, "bulkhead_core": 1, "bulkhead_queue": 1},
            [(0, "bulkhead_full"), *[(1, "success")] * 2, (2, "success")],
        ),
        (
            {"bulkhead": 1, "bulkhead_queue": 9, "timeout": 1.5},
            [(1, "success"), *[(1.5, "timeout")] * 3],
        ),
        ({"rate_limit": 3}, [(0, "rate_limited")] + [(1, "success")] * 3),
        (
            {"rate_limit": 1, "rate_period": 2, "rate_wait": 4.5},
            [(1, "success"), (3, "success"), (4.5, "rate_limited"), (5, "success")],
        ),
    ],
)
def test_four_calls_at_once_meet_a_limiter(limits, expected):
    assert endings(arrivals=[0] * 4, latency=1, **limits) == expected


def test_a_full_bulkhead_trips_a_breaker_before_any_call_has_timed_out():
    def tripped_at(**config):
        traffic = Traffic(timeout=30, bulkhead=4)
        return BreakerModel(BreakerConfig(**config), traffic).simulate(TIMEOUTS).tripped_at

    assert tripped_at(records=EVERY) == tripped_at(bulkhead_full="failure") == 14
    assert tripped_at() is None
    assert tripped_at(records=EVERY, bulkhead_full="ignored") is None


def test_a_limiter_that_opens_the_breaker_on_healthy_traffic_is_named():
    gate = BreakerModel(BreakerConfig(records=EVERY), Traffic(rate_limit=1, rate_period=60)).gate()
    assert "it opened before the outage. The rate limiter turned" in gate.cause
    assert "It opens with no blip at all" in words(gate)


@pytest.mark.parametrize(
    ("state", "status"),
    [
        ("disabled", "failed"),
        ("forced_open", "failed"),
        ("open", "passed"),
        ("half_open", "passed"),
    ],
)
def test_the_state_that_it_starts_in(state, status):
    config = BreakerConfig(records=EVERY, wait_open=2, initial_state=state)
    gate = BreakerModel(config).gate(incident=ERRORS_503)
    assert gate.status == status
