"""The breaker model: calls simulated a second, the search, the page, and growth with size.

The peer has no breaker model, so these are absolute figures. Times are CPU, the best of three.
"""

import argparse
import random
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

from ordeal.breaker import BreakerConfig, BreakerModel, BreakerPlan, Outage, Traffic

CALLS = 1_000_000
EVERY = BreakerConfig(records=("http_5xx", "timeout", "refused"))
LIBRARY_DEFAULTS = BreakerConfig(
    window_size=100,
    minimum_calls=100,
    slow_call_rate=100,
    slow_call_threshold=60,
    wait_open=60,
    half_open_probes=10,
    records=EVERY.records,
    probe_at_boundary=False,
)
TIMED = BreakerConfig(
    auto_half_open=True, max_wait_half_open=1, wait_multiplier=2, max_wait_open=20
)
NEVER_JUDGES = BreakerConfig(window_type="time", minimum_calls=1_000_000)
SPREAD = Traffic(interval=0.01, duration=CALLS / 100, latency={"p50": 0.05, "p99": 1})
INCIDENTS = [Outage("http_503"), Outage("timeout"), Outage("refused"), Outage("slow")]

Work = Callable[[], object]


def seconds(work: Work) -> float:
    taken = []
    for _ in range(3):
        began = time.process_time()
        work()
        taken.append(time.process_time() - began)
    return min(taken)


def peak_mib(work: Work) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (1 << 20)


def steady(
    config: BreakerConfig,
    calls: int,
    *,
    down: float,
    latency: float = 0.1,
    share: float = 1,
    **more: Any,
) -> Work:
    """A hundred calls a second, with 503s for the share `down` of the run."""
    duration = calls / 100
    outage = Outage(
        "http_503", duration * (1 - down) / 2, duration * (1 + down) / 2, latency, share
    )
    return partial(
        BreakerModel(config, Traffic(interval=0.01, duration=duration, **more)).simulate, outage
    )


def listed(calls: int, *, fresh: bool) -> Work:
    rng = random.Random(1)
    times = sorted(rng.uniform(0, calls / 100) for _ in range(calls))
    traffic, outage = Traffic(arrivals=times), Outage("timeout", 100, 400)
    return lambda: BreakerModel(EVERY, Traffic(arrivals=times) if fresh else traffic).simulate(
        outage
    )


def grid(settings: int) -> Work:
    """Every edit trips in time and none closes in time, so all are simulated."""
    choices = {
        "wait_open": [1 + n / 100 for n in range(settings // 10)],
        "half_open_probes": range(1, 11),
    }

    def work() -> None:
        search = BreakerModel(EVERY).search(INCIDENTS[1:2], choices=choices, recover_within=0)
        assert search.best is None and search.tried >= settings * 0.98

    return work


def page(duration: float, interval: float = 0.01) -> Work:
    plan = BreakerPlan(BreakerModel(traffic=Traffic(interval=interval, duration=duration)))
    return lambda: plan.run().to_html()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="unused")
    parser.parse_args()

    print("| Simulating a million calls | Million calls a second |\n|---|---|")
    for name, work in {
        "Outage for 1% of the run": steady(EVERY, CALLS, down=0.01),
        "Outage throughout": steady(EVERY, CALLS, down=1),
        "pybreaker, outage throughout": steady(BreakerConfig.pybreaker(), CALLS, down=1),
        "A list of arrivals": listed(CALLS, fresh=False),
        "The same, with checking and indexing the list": listed(CALLS, fresh=True),
        "No call can be skipped: all fail, and it never trips": steady(NEVER_JUDGES, CALLS, down=1),
        "Timers and backoff, outage throughout": steady(TIMED, CALLS, down=1),
        "Three attempts, outage throughout": steady(EVERY, CALLS, down=1, attempts=3),
        "One call in a hundred fails, throughout": steady(EVERY, CALLS, down=1, share=0.01),
        "Latencies by percentile": partial(BreakerModel(EVERY, SPREAD).simulate, Outage()),
        "A bulkhead, outage for 1% of the run": steady(EVERY, CALLS, down=0.01, bulkhead=25),
        "A bulkhead, and no call can be skipped": steady(NEVER_JUDGES, CALLS, down=1, bulkhead=25),
        "Worst case: a change of state at every call": steady(
            BreakerConfig(wait_open=0.001), CALLS, down=1, latency=0.005
        ),
    }.items():
        print(f"| {name} | {CALLS / seconds(work) / 1e6:,.1f} |", flush=True)

    print("\n| Work | Seconds |\n|---|---|")
    for name, work in {
        "The example's gate and blind spots": BreakerPlan().run,
        "The example's page": page(60, 0.5),
        "A fix for the example": BreakerModel().search,
        "A fix for Resilience4j's defaults, four incidents": partial(
            BreakerModel(LIBRARY_DEFAULTS).search, INCIDENTS
        ),
    }.items():
        print(f"| {name} | {seconds(work):.3f} |", flush=True)

    print("\n| Growth | Size | Seconds | Peak MiB |\n|---|---|---|---|")
    growing: list[tuple[str, Callable[[int], Work], int]] = [
        ("Calls, none skipped", lambda size: steady(NEVER_JUDGES, size, down=1), CALLS // 10),
        ("Calls, to a day at 100 a second", lambda size: steady(EVERY, size, down=0.01), 864_000),
        ("Listed arrivals", partial(listed, fresh=True), CALLS // 10),
        ("Settings searched, all simulated", grid, 1_000),
        ("The page, by seconds of traffic", page, 8_640),
    ]
    for name, make, small in growing:
        for size in small, small * 10:
            work = make(size)
            print(f"| {name} | {size:,} | {seconds(work):.3f} | {peak_mib(work):.2f} |", flush=True)


if __name__ == "__main__":
    main()
