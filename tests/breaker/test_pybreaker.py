"""The consecutive-failure rules against the real library, on a clock that the test moves."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pybreaker
import pytest

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic

from .cases import TIMEOUTS


def real_run(monkeypatch, arguments, traffic, outage):
    clock, epoch = SimpleNamespace(now=0), datetime(2020, 1, 1, tzinfo=UTC)
    moved = SimpleNamespace(now=lambda _zone: epoch + timedelta(milliseconds=clock.now))
    monkeypatch.setattr(pybreaker, "datetime", moved)
    transitions, permitted = [], []

    class Listener(pybreaker.CircuitBreakerListener):
        def state_change(self, _breaker, _old, new):
            transitions.append((clock.now / 1000, new.name.replace("-", "_")))

    def dependency():
        permitted.append(clock.now)
        down = outage.start <= clock.now / 1000 < outage.end
        takes = traffic.timeout if outage.kind == "timeout" else outage.latency
        clock.now += round(1000 * (takes if down else traffic.latency))
        if down:
            raise OSError

    breaker = pybreaker.CircuitBreaker(**arguments, listeners=[Listener()])
    for arrival in traffic.ticks:
        clock.now = max(clock.now, arrival)  # Its lock lets in one caller at a time.
        if clock.now / 1000 < traffic.duration:
            with suppress(OSError, pybreaker.CircuitBreakerError):
                breaker.call(dependency)
    return tuple(each for each in transitions if each[0] <= traffic.duration), len(permitted)


@pytest.mark.parametrize("seed", range(3))
def test_the_model_matches_pybreaker(monkeypatch, seed):
    rng, tripped = random.Random(seed), 0
    for _ in range(40):
        arguments = {
            "fail_max": rng.randint(1, 6),
            "reset_timeout": rng.randint(1, 80) / 10,
            "success_threshold": rng.randint(1, 3),
        }
        arrivals = rng.choice([None, [rng.randint(0, 599) / 10 for _ in range(150)]])
        traffic = Traffic(timeout=rng.choice([0.3, 2]), arrivals=arrivals)
        kind = rng.choice(["http_503", "timeout", "refused"])
        outage = Outage(kind, rng.randint(0, 15), rng.randint(16, 60), rng.randint(0, 3) / 10)
        run = BreakerModel(BreakerConfig.pybreaker(**arguments), traffic).simulate(outage)
        assert (run.transitions, run.permitted) == real_run(monkeypatch, arguments, traffic, outage)
        tripped += run.tripped_at is not None
    assert tripped > 30


def test_the_lock_makes_timeouts_trip_far_later():
    locked = BreakerModel(BreakerConfig.pybreaker()).simulate(TIMEOUTS)
    free = BreakerModel(BreakerConfig(consecutive_failures=5, records="all")).simulate(TIMEOUTS)
    assert (free.tripped_at, locked.tripped_at, locked.max_waiting) == (17, 35, 45)
    assert locked.causes[0].code == "calls_queue_for_lock"
