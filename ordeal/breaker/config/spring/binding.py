"""From one instance's properties to the settings of `BreakerConfig` and `Traffic`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..values import ERRORS, SETBACKS
from . import binder as read
from .around import Around
from .binder import Binder, Keys
from .catching import effects
from .guesses import Guesses
from .keys import BREAKER

_DEFAULTS = {
    "window_size": 100,
    "minimum_calls": 100,
    "slow_call_rate": 100,
    "slow_call_threshold": 60,
    "wait_open": 60,
    "half_open_probes": 10,
    "probe_at_boundary": False,
}
_STATES = read.one_of(
    CLOSED="closed",
    OPEN="open",
    HALF_OPEN="half_open",
    DISABLED="disabled",
    METRICS_ONLY="disabled",
    FORCED_OPEN="forced_open",
)


def bind(binder: Binder) -> tuple[dict[str, Any], dict[str, Any]]:
    levels = binder.levels(BREAKER, binder.name)
    config = (
        _DEFAULTS
        | _wait(binder, levels)
        | binder.values(
            levels,
            window_type=("slidingWindowType", read.one_of(COUNT_BASED="count", TIME_BASED="time")),
            window_size=("slidingWindowSize", read.whole),
            minimum_calls=("minimumNumberOfCalls", read.whole),
            failure_rate=("failureRateThreshold", read.percent),
            slow_call_rate=("slowCallRateThreshold", read.percent),
            slow_call_threshold=("slowCallDurationThreshold", read.period),
            half_open_probes=("permittedNumberOfCallsInHalfOpenState", read.whole),
            auto_half_open=("automaticTransitionFromOpenToHalfOpenEnabled", read.flag),
            after_max_wait=(
                "transitionToStateAfterWaitDuration",
                read.one_of(OPEN="open", CLOSED="closed"),
            ),
            initial_state=("initialState", _STATES),
        )
    )
    config["max_wait_half_open"] = (
        binder.value(levels, "maxWaitDurationInHalfOpenState", read.duration) or None
    )
    around = Around(binder)
    possible = [each for each in SETBACKS if each in (*ERRORS, "rejected", *around.limiters)]
    effect = effects(binder, levels, around.retry, possible, time_limiter=around.time_limiter)
    if around.time_limiter:
        aside = replace(binder, guesses=Guesses(()), problems=[])
        without = effects(aside, levels, around.retry, ["timeout"], time_limiter=False)
        binder.needs_time_limiter = without["timeout"] != effect["timeout"] or bool(
            aside.guesses.taken
        )
    config["records"] = tuple(error for error in ERRORS if effect[error].recorded)
    config["ignores"] = tuple(error for error in ERRORS if effect[error].ignored)
    for outcome in possible:
        if outcome in around.limiters:  # What is turned away outside the breaker, it never sees.
            config[outcome] = effect[outcome].counts if around.limiters[outcome] else "ignored"
    retried = tuple(outcome for outcome in possible if effect[outcome].retried)
    if around.retry is not None and len(retried) < len(possible):
        around.traffic["retry_on"] = retried
    return config, around.traffic


def _wait(binder: Binder, levels: Sequence[Keys]) -> dict[str, Any]:
    """The wait's keys are one group, taken whole from the nearest level that sets the wait."""
    wait: dict[str, Any] = {}
    for level in levels:
        grows = binder.value([level], "enableExponentialBackoff", read.flag)
        varies = binder.value([level], "enableRandomizedWait", read.flag)
        if grows and varies:
            problem = "the application would not start with enableExponentialBackoff on as well."
            binder.problems.append(str(level["enableRandomizedWait"][0].refusal(problem)))
        if "waitDurationInOpenState" not in level:
            if grows or varies:
                idle = level["enableExponentialBackoff" if grows else "enableRandomizedWait"][0]
                binder.warnings.append(f"{idle.place} does nothing without the wait beside it.")
            continue
        wait = binder.values([level], wait_open=("waitDurationInOpenState", read.period))
        if grows:
            multiplier = binder.value([level], "exponentialBackoffMultiplier", read.multiplier)
            wait["wait_multiplier"] = multiplier or 1.5
            if multiplier:
                wait |= binder.values(
                    [level], max_wait_open=("exponentialMaxWaitDurationInOpenState", read.period)
                )
        elif varies:
            wait |= {"wait_jitter": 0.5} | binder.values(
                [level], wait_jitter=("randomizedWaitFactor", read.jitter)
            )
    return wait
