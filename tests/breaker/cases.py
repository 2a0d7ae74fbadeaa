"""Recorded runs, and seeded random ones."""

import json
from dataclasses import replace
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


def figures(run):
    return [list(each) for each in run.transitions], run.permitted, run.rejected, run.max_in_flight


def random_case(rng):
    """Times lie on a coarse grid, so that ties are common."""

    def time(most, least=0):
        return rng.randint(least, most * 10) / 10

    def errors():
        return rng.sample(EVERY, rng.randint(0, 3))

    def sometimes(value, otherwise):
        return value if rng.random() < 0.25 else otherwise

    streak = rng.choice([None, None, None, rng.randint(1, 6)])
    counted = None if streak else sometimes(rng.randint(1, 6), None)
    config = BreakerConfig(
        window_type=rng.choice(["count", "time"]),
        window_size=rng.choice([1, 2, 3, 5, 10, 25]),
        minimum_calls=rng.choice([1, 2, 5, 10, 40]),
        failure_rate=rng.choice([1, 20, 50, 62.5, 100]),
        slow_call_rate=rng.choice([20, 50, 100]),
        slow_call_threshold=None if streak or counted else rng.choice([None, time(4)]),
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
        failure_count=counted,
        clear_interval=sometimes(time(8, 1), None),
        auto_half_open=rng.random() < 0.4,
        max_wait_half_open=sometimes(time(4, 1), None),
        after_max_wait=sometimes("closed", "open"),
        wait_multiplier=sometimes(rng.choice([1.4, 2, 10]), 1),
        max_wait_open=sometimes(time(9, 1), None),
    )
    duration = rng.choice([10, 40, 120])
    arrivals = [0, *(time(duration) for _ in range(rng.choice([20, 700])))]
    traffic = Traffic(
        interval=rng.choice([0.1, 0.1, 0.2, 0.5, 1.3]),
        duration=duration,
        latency=time(rng.choice([1, 1, 4])),
        timeout=time(6, 1),
        arrivals=rng.choice([None, arrivals]),
        attempts=1 if config.one_at_a_time else rng.choice([1, 1, 2, 4]),
        retry_wait=rng.choice([0, 0.5, time(3)]),
        retry_on=sometimes(errors(), "all"),
    )
    start = rng.choice([0, time(duration)])
    kind = rng.choice(["http_503", "timeout", "refused", "slow"])
    share = rng.choice([1, 1, 1, 0.58, 0.5, 0.1])
    outage = Outage(kind, start, start + time(duration, 1), time(5), share)
    return BreakerModel(config, traffic), outage


def wild_case(rng):
    """As `random_case`, and with what the reference leaves out: chance and limiters."""
    breaker, outage = random_case(rng)

    def some(**options):
        return {name: value for name, value in options.items() if rng.random() < 0.25}

    spread = {"p50": 0.1, "p90": 0.5, "p99": 4}
    state = rng.choice(["open", "half_open", "disabled", "forced_open"])
    config = replace(breaker.config, **some(wait_jitter=0.5, initial_state=state))
    around = some(latency=spread, retry_jitter=0.3, retry_multiplier=2, retry_inside=True)
    around |= some(attempts=3, rate_limit=3, rate_wait=1.5, seed=7)
    if rng.random() < 0.3:
        around |= {"bulkhead": 3} | some(bulkhead_wait=0.3, bulkhead_queue=2, bulkhead_core=1)
    traffic = replace(breaker.traffic, runs=2, duration=min(40, breaker.traffic.duration), **around)
    return BreakerModel(config, traffic), replace(outage, **some(latency=spread, spacing="random"))


PAY = "resilience4j.circuitbreaker.instances.pay"
WEB = "org.springframework.web.client"


def sound(*more, **changes):
    """Return YAML for a breaker that protects against the default incident."""
    keys = {"slidingWindowSize": 10, "waitDurationInOpenState": "4s"}
    keys |= {"permittedNumberOfCallsInHalfOpenState": 2} | changes
    return "\n".join([f"{PAY}:", *(f"  {key}: {value}" for key, value in keys.items()), *more])


def words(result):
    return " ".join(result.summary().split())
