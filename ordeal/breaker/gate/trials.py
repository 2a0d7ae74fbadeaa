"""The runs that a verdict rests on. If anything is random, each is the worst of several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import MAX_SECONDS, changed
from ..simulate.run import Run, simulate
from .limits import BADNESS, Limits, Result, as_tolerated


def seeded(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Sequence[Traffic]:
    """Return the traffic of each run that is needed."""
    random = config.wait_jitter or traffic.is_random or outage.is_random
    return traffic.reseeded if random else (traffic,)


def worst_run(limits: Limits, config: BreakerConfig, traffic: Traffic, outage: Outage) -> Run:
    def badness(run: Run) -> tuple[float, ...]:
        trip, close = checks = limits.checks(run)
        margins = (float("-inf") if check.margin is None else check.margin for check in checks)
        return max(BADNESS[trip.result], BADNESS[close.result]), BADNESS[trip.result], -min(margins)

    runs = (simulate(config, each, outage) for each in seeded(config, traffic, outage))
    return _worst(list(runs), limits.as_incident, badness)


def tolerated_runs(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Iterator[Run]:
    for each in seeded(config, traffic, outage):
        run = simulate(config, each, outage)
        if run.unfinished and not run.trip:  # What is still in flight may yet open it.
            longer = min(MAX_SECONDS, each.duration + each.timeout)
            later = simulate(config, replace(each, duration=longer), outage)
            run = later if later.trip else run
        yield run


def worst_tolerated(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Run:
    runs = list(tolerated_runs(config, traffic, outage))
    # By chance, a rare fault may meet no call in one run. That says nothing against the others.
    order = {"unknown": 0, "met": 1, "missed": 2}
    return _worst(runs, as_tolerated, lambda run: (order[as_tolerated(run)], run.rejected))


def _worst(
    runs: list[Run], judge: Callable[[Run], Result], badness: Callable[[Run], tuple[float, ...]]
) -> Run:
    if len(runs) == 1:
        return runs[0]
    missed = sum(judge(run) == "missed" for run in runs)
    return replace(max(runs, key=badness), missed_runs=missed)


def other_tie_rule(config: BreakerConfig) -> BreakerConfig:
    return changed(config, probe_at_boundary=not config.probe_at_boundary)


def under_both_rules(
    limits: Limits, config: BreakerConfig, traffic: Traffic, outage: Outage
) -> tuple[Run, Run]:
    """Return the run under the breaker's own tie rule, and under the other."""
    own, other = worst_run(limits, config, traffic, outage), other_tie_rule(config)
    if config.auto_half_open or not (own.changes or own.rejected):
        return own, replace(own, config=other)
    return own, worst_run(limits, other, traffic, outage)
