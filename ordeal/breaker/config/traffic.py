"""The calls that reach the breaker, and what stands around it: timeout, retry and limiters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from random import Random
from typing import Annotated, Any

from msgspec import Meta

from ...report.words import count
from .crowding import Crowding
from .latency import Latency, Percentiles, as_latency, plain_latency, show_latency
from .values import (
    SETBACKS,
    Count,
    CountOrZero,
    Jitter,
    Multiplier,
    Period,
    Setback,
    Spacing,
    Time,
    Unset,
    listed,
    millis,
    name_errors,
    refusal,
    settle,
    show,
    show_wait,
    some_of,
    store,
)

MAX_CALLS = 1_000_000_000
MAX_LISTED_CALLS = 10_000_000
MAX_ATTEMPTS = 1000

_A_MINUTE, _FIVE_SECONDS = Unset(60), Unset(5)
_TIMES = "interval duration latency timeout retry_wait max_retry_wait bulkhead_wait rate_wait"


@dataclass(frozen=True, kw_only=True, repr=False)
class Traffic:
    """The calls that reach the breaker.

    Attributes:
        interval: Seconds between calls, the first being at 0.
        rate: Calls a second. It takes the place of `interval`.
        arrivals: The second of each call, in any order. It takes the place of both.
        spacing: With "random", calls come independently, at the same average rate.
        duration: Seconds that the run lasts. Left out, it grows to hold all of `arrivals`.
        latency: Seconds that a healthy call takes, or percentiles: `{"p50": 0.05, "p99": 0.8}`.
        timeout: Seconds after which the client gives up on a call.
        attempts: How often a call is tried, the first time included.
        retry_wait: Seconds from the end of an attempt to the next. `retry_multiplier`,
            `max_retry_wait` and `retry_jitter` do to it what their namesakes do to `wait_open`.
        retry_on: What is tried again.
        retry_inside: The retry is inside the breaker, which sees all attempts as one call.
        bulkhead: The most calls at the dependency at once.
        bulkhead_wait: Seconds for which a further call waits for a place.
        bulkhead_queue: Makes the bulkhead a thread pool, with a queue of this length.
        bulkhead_core: The threads that such a pool uses until its queue is full. None: all.
        rate_limit: The most calls let through in each `rate_period`.
        rate_wait: Seconds for which a further call waits for its turn.
        runs: If anything is random, a verdict is that of the worst of this many runs.
        seed: That of the first run. The others count up from it.
    """

    interval: Period = 0.5
    rate: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    arrivals: Sequence[Time] | None = None
    spacing: Spacing = "even"
    duration: Period = _A_MINUTE
    latency: Time | Mapping[str, Time] = 0.1
    timeout: Period = _FIVE_SECONDS
    attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = 1
    retry_wait: Time = 0.5
    retry_multiplier: Multiplier = 1
    max_retry_wait: Period | None = None
    retry_jitter: Jitter = 0
    retry_on: Sequence[Setback] = SETBACKS
    retry_inside: bool = False
    bulkhead: CountOrZero | None = None
    bulkhead_wait: Time = 0
    bulkhead_queue: CountOrZero | None = None
    bulkhead_core: Count | None = None
    rate_limit: Count | None = None
    rate_period: Period = 1
    rate_wait: Time = 0
    runs: Annotated[int, Meta(ge=1, le=10_000)] = 20
    seed: CountOrZero = 0

    def __post_init__(self) -> None:
        interval = self.interval
        store(self, "retry_on", some_of("retry_on", self.retry_on, SETBACKS))
        if self.arrivals is not None:
            store(self, "arrivals", [*map(_plain_number, listed("arrivals", self.arrivals))])
        settle(self, times=[*_TIMES.split(), "rate_period"])
        store(self, "latency", self.healthy_latency)
        if abs(self.interval - interval) > interval / 100:
            problem = "rounding it to whole milliseconds would change the rate. Use rate."
            raise refusal("interval", interval, problem)
        if self.arrivals is not None:
            self._settle_arrivals(self.arrivals)
        elif self.rate or self.spacing == "random":
            self._limit_calls(self.duration * 1000 / self._gap, MAX_LISTED_CALLS)
        self._limit_calls(len(self.ticks), MAX_CALLS)
        for name in "bulkhead_wait", "bulkhead_queue", "bulkhead_core":
            if getattr(self, name) and self.bulkhead is None:
                raise refusal(name, getattr(self, name), "it needs bulkhead to be set.")

    def _settle_arrivals(self, given: Sequence[float]) -> None:
        if not given:
            raise refusal("arrivals", [], "expected at least one call.")
        if self.spacing == "random":
            raise refusal("spacing", "random", "arrivals already gives the time of each call.")
        times = tuple(sorted([round(at * 1000) / 1000 for at in given]))
        store(self, "arrivals", times)
        if isinstance(self.duration, Unset) and times[-1] >= self.duration:
            store(self, "duration", round(times[-1] + self.timeout, 3))
        if not self.ticks:
            raise refusal("duration", self.duration, "the run ends before the first of arrivals.")

    def _limit_calls(self, calls: float, most: int) -> None:
        if calls > most:
            raise refusal("duration", self.duration, f"that is over {most:,} calls.")

    @property
    def _gap(self) -> float:
        """The average milliseconds between calls."""
        return 1000 / self.rate if self.rate else millis(self.interval)

    @cached_property
    def ticks(self) -> Sequence[int]:
        """The millisecond of each call."""
        end, gap = millis(self.duration), self._gap
        if self.arrivals is not None:
            return [round(at * 1000) for at in self.arrivals if at < self.duration]
        if self.spacing == "random":
            return list(_poisson(self.random("arrivals"), gap, end))
        if gap == int(gap):
            return range(0, end, int(gap))
        times = (int(call * gap + 1e-6) for call in range(math.ceil(end / gap)))
        return [time for time in times if time < end]

    @property
    def healthy_latency(self) -> Latency:
        return as_latency(self.latency)

    @property
    def limited(self) -> bool:
        """A bulkhead or a rate limiter stands between the breaker and the dependency."""
        return self.bulkhead is not None or self.rate_limit is not None

    @property
    def is_random(self) -> bool:
        jitters = self.attempts > 1 and self.retry_jitter > 0
        return jitters or self.spacing == "random" or isinstance(self.latency, Percentiles)

    def random(self, purpose: str) -> Random:
        """Each purpose draws on its own, so a change to one leaves the others as they were."""
        return Random(f"{purpose} {self.seed}")

    @cached_property
    def reseeded(self) -> tuple["Traffic", ...]:
        """The traffic of each of `runs`."""
        seeds = range(self.seed + 1, self.seed + self.runs)
        return self, *(replace(self, seed=seed % 2**31) for seed in seeds)

    @cached_property
    def _crowding(self) -> dict[int, Crowding]:
        return {}

    def crowding(self, latency: int) -> Crowding:
        """Return the overlap of calls that take `latency` milliseconds. Every run shares it."""
        if latency not in self._crowding:
            self._crowding[latency] = Crowding(self.ticks, latency)
        return self._crowding[latency]

    def filled(self, settings: Mapping[str, Any]) -> "Traffic":
        """Take `settings` wherever this has its defaults. Of two timeouts, the shorter wins."""
        given = self._given()
        taken = {name: value for name, value in settings.items() if name not in given}
        if "timeout" in settings and "timeout" in given:
            taken["timeout"] = min(self.timeout, settings["timeout"])
        return replace(self, **taken) if taken else self

    def _given(self) -> dict[str, object]:
        pairs = ((each, getattr(self, each.name)) for each in fields(self))
        return {
            each.name: value
            for each, value in pairs
            if value != each.default or isinstance(value, Unset) != isinstance(each.default, Unset)
        }

    def describe(self) -> str:
        calls = (
            f"{self.rate:g} calls a second" if self.rate else f"a call every {show(self.interval)}"
        )
        if self.spacing == "random":
            calls += " on average, at random,"
        if self.arrivals is not None:
            calls = f"{count(len(self.ticks), 'call')} in {show(self.duration)}"
        else:
            calls += f" for {show(self.duration)}"
        latency = f"healthy calls take {show_latency(self.healthy_latency)}"
        return "; ".join([calls, latency, f"client timeout {show(self.timeout)}", *self._around()])

    def _around(self) -> Iterator[str]:
        if self.attempts > 1:
            growth = self.retry_multiplier, self.max_retry_wait, self.retry_jitter
            side = "inside" if self.retry_inside else "outside"
            wait = show_wait(self.retry_wait, *growth)
            only = "" if self.retry_on == SETBACKS else f", after {name_errors(self.retry_on)}"
            yield f"{self.attempts} attempts {side} the breaker, {wait} apart{only}"
        if self.rate_limit:
            yield f"at most {count(self.rate_limit, 'call')} in {show(self.rate_period)}"
        if self.bulkhead is not None and self.bulkhead_queue is not None:
            yield f"{count(self.bulkhead, 'thread')} with a queue of {self.bulkhead_queue:,}"
        elif self.bulkhead is not None:
            yield f"at most {count(self.bulkhead, 'call')} at once"

    def to_dict(self) -> dict[str, object]:
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        del plain["arrivals"]
        return plain | {
            "interval": self.interval if self.arrivals is None and not self.rate else None,
            "calls": len(self.ticks),
            "duration": float(self.duration),
            "latency": plain_latency(self.healthy_latency),
            "timeout": float(self.timeout),
            "retry_on": list(self.retry_on),
        }

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._given().items() if name != "arrivals")
        return f"Traffic({', '.join(shown)})"


def _plain_number(value: object) -> object:
    """NumPy's numbers become Python's. There may be millions, so the usual case goes first."""
    if type(value) is float or isinstance(value, int) or not isinstance(value, Real):
        return value
    return float(value)


def _poisson(random: Random, gap: float, end: int) -> Iterator[int]:
    time = 0.0
    while time < end:
        yield int(time)
        time += random.expovariate(1 / gap)
