"""Recorded runs, and seeded random ones."""

import json
from pathlib import Path

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic

FIXTURES = Path(__file__).parent.parent / "fixtures" / "breaker"
EVERY = ("http_5xx", "timeout", "refused")
ERRORS_503, TIMEOUTS, REFUSED, SLOW = map(Outage, ("http_503", "timeout", "refused", "slow"))


def model(**settings):
    return BreakerModel(BreakerConfig(**settings), Traffic())


def recorded(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text().splitlines()]


def replay(line):
    config = BreakerConfig(**line["config"], probe_at_boundary=False)
    return BreakerModel(config, Traffic(**line["traffic"])), Outage(**line["outage"])


def random_case(rng):
    """Times lie on a coarse grid, so that ties are common."""

    def time(most, least=0):
        return rng.randint(least, most * 10) / 10

    def errors():
        return rng.sample(EVERY, rng.randint(0, 3))

    streak = rng.choice([None, None, None, rng.randint(1, 6)])
    config = BreakerConfig(
        window_type=rng.choice(["count", "time"]),
        window_size=rng.choice([1, 2, 3, 5, 10, 25]),
        minimum_calls=rng.choice([1, 2, 5, 10, 40]),
        failure_rate=rng.choice([1, 20, 50, 62.5, 100]),
        slow_call_rate=rng.choice([20, 50, 100]),
        slow_call_threshold=None if streak else rng.choice([None, time(4)]),
        wait_open=time(rng.choice([1, 8]), 1),
        half_open_probes=rng.randint(1, 5),
        records=rng.choice([EVERY, errors()]),
        ignores=rng.choice([(), (), errors()]),
        probe_at_boundary=rng.random() < 0.5,
        consecutive_failures=streak,
        trip_on=rng.choice(["any_result", "any_result", "failure"]),
        half_open_rule=rng.choice([None, None, "rate", "first_failure"]),
        late_results=rng.choice(["count", "count", "drop"]),
        one_at_a_time=rng.random() < 0.15,
    )
    duration = rng.choice([10, 40, 120])
    arrivals = [0, *(time(duration) for _ in range(rng.choice([20, 700])))]
    traffic = Traffic(
        interval=rng.choice([0.1, 0.1, 0.2, 0.5, 1.3]),
        duration=duration,
        latency=time(rng.choice([1, 1, 4])),
        timeout=time(6, 1),
        arrivals=rng.choice([None, arrivals]),
    )
    start = rng.choice([0, time(duration)])
    kind = rng.choice(["http_503", "timeout", "refused", "slow"])
    return BreakerModel(config, traffic), Outage(kind, start, start + time(duration, 1), time(5))
