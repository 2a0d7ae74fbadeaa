"""What a run is made of: the breaker, the traffic and the outage. Times are in seconds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Literal, get_args

from ..core.files import StrPath
from . import values
from .crowding import Crowding
from .values import TICK, millis, refusal, show

Error = Literal["http_5xx", "timeout", "refused"]
OutageKind = Literal["http_503", "timeout", "refused", "slow"]

ERRORS: tuple[Error, ...] = get_args(Error)
OUTAGE_KINDS: tuple[OutageKind, ...] = get_args(OutageKind)
ERROR_WORDS = {
    "http_5xx": "HTTP 5xx errors",
    "timeout": "timeouts",
    "refused": "refused connections",
}

MAX_CALLS = 1_000_000_000

_Check = Callable[[str, object], object]


def settle(settings: object, **checks: _Check) -> None:
    """Check fields of a frozen dataclass, and store them in their plain form."""
    for name, check in checks.items():
        object.__setattr__(settings, name, check(name, getattr(settings, name)))


def _optional(check: _Check) -> _Check:
    return lambda name, value: None if value is None else check(name, value)


def _one_of(*choices: str) -> _Check:
    return partial(values.choice, choices=choices)


def errors(name: str, value: object) -> tuple[Error, ...]:
    """Read a list of errors, a single one, or "all"."""
    items = [value] if isinstance(value, str) else values.listed(name, value)
    named = {values.choice(name, item, (*ERRORS, "all")) for item in items}
    return tuple(error for error in ERRORS if error in named or "all" in named)


_positive = partial(values.seconds, least=TICK)

CONFIG_CHECKS: dict[str, _Check] = {
    "window_type": _one_of("count", "time"),
    "window_size": values.count,
    "minimum_calls": values.count,
    "failure_rate": values.percent,
    "slow_call_rate": values.percent,
    "slow_call_threshold": _optional(values.seconds),
    "wait_open": _positive,
    "half_open_probes": values.count,
    "records": errors,
    "ignores": errors,
    "probe_at_boundary": values.flag,
    "consecutive_failures": _optional(values.count),
    "trip_on": _one_of("any_result", "failure"),
    "half_open_rule": _optional(_one_of("rate", "first_failure")),
    "late_results": _one_of("count", "drop"),
    "one_at_a_time": values.flag,
}


@dataclass(frozen=True, kw_only=True, repr=False)
class BreakerConfig:
    """A circuit breaker's settings.

    Attributes:
        window_type: Whether `window_size` counts calls or seconds.
        minimum_calls: Results needed before a rate is judged. A count window caps it at its size.
        failure_rate: Percentage of failures at which the breaker opens.
        slow_call_rate: Percentage of slow calls at which it opens.
        slow_call_threshold: Seconds beyond which a call is slow. None: no call is.
        wait_open: Seconds for which an open breaker rejects every call.
        half_open_probes: Calls let through after the wait.
        records: Errors that count as failures. Any other counts as a success.
        ignores: Errors that do not count at all.
        probe_at_boundary: Whether a call arriving exactly as the wait ends is a probe. It is not
            in Resilience4j.
        consecutive_failures: Open after this many failures in a row, with no window and no rate.
        trip_on: Whether the rates are judged after any result, or only after a bad one.
        half_open_rule: Judge the probes by the rates, or reopen on the first bad one.
            None: the latter with `consecutive_failures`, else the former.
        late_results: What happens to a result whose call was admitted in an earlier state.
        one_at_a_time: Calls queue for a lock that is held until each ends, as in pybreaker.
    """

    window_type: Literal["count", "time"] = "count"
    window_size: int = 10
    minimum_calls: int = 10
    failure_rate: float = 50
    slow_call_rate: float = 50
    slow_call_threshold: float | None = None
    wait_open: float = 5
    half_open_probes: int = 2
    records: Sequence[Error] = ("http_5xx",)
    ignores: Sequence[Error] = ()
    probe_at_boundary: bool = True
    consecutive_failures: int | None = None
    trip_on: Literal["any_result", "failure"] = "any_result"
    half_open_rule: Literal["rate", "first_failure"] | None = None
    late_results: Literal["count", "drop"] = "count"
    one_at_a_time: bool = False

    def __post_init__(self) -> None:
        settle(self, **CONFIG_CHECKS)
        if self.consecutive_failures and self.slow_call_threshold is not None:
            problem = "a breaker with consecutive_failures has no slow-call rate. Leave one out."
            raise refusal("slow_call_threshold", self.slow_call_threshold, problem)

    @classmethod
    def from_spring(
        cls,
        path: StrPath,
        instance: str | None = None,
        *,
        profiles: Sequence[str] | None = None,
        exceptions: Mapping[str, Sequence[Error]] | None = None,
    ) -> "BreakerConfig":
        """Read a Resilience4j instance from Spring YAML, with that library's tie rule.

        Args:
            instance: Its name. None: the only one in the file.
            profiles: Active Spring profiles. None: those that the file itself activates.
            exceptions: For Java classes of your own, the errors that each one stands for.
        """
        from .spring.instance import read_spring

        return read_spring(path, instance, profiles, exceptions or {})

    @classmethod
    def pybreaker(
        cls, *, fail_max: int = 5, reset_timeout: float = 60, success_threshold: int = 1
    ) -> "BreakerConfig":
        """Model `pybreaker.CircuitBreaker` with these arguments, lock included."""
        return cls(
            consecutive_failures=values.count("fail_max", fail_max),
            wait_open=_positive("reset_timeout", reset_timeout),
            half_open_probes=values.count("success_threshold", success_threshold),
            records=ERRORS,
            one_at_a_time=True,
        )

    @property
    def results_needed(self) -> int:
        """The fewest results on which a closed breaker can open."""
        if self.consecutive_failures:
            return self.consecutive_failures
        if self.window_type == "count":
            return min(self.minimum_calls, self.window_size)
        return self.minimum_calls

    @property
    def first_failure_reopens(self) -> bool:
        if self.half_open_rule is None:
            return self.consecutive_failures is not None
        return self.half_open_rule == "first_failure"

    @property
    def probes_needed(self) -> int:
        """The results on which a half-open breaker can close."""
        if self.first_failure_reopens:
            return self.half_open_probes
        return min(self.minimum_calls, self.half_open_probes)

    def describe(self) -> str:
        """Return the settings as one sentence."""
        if self.consecutive_failures:
            rule = f"{values.plural(self.consecutive_failures, 'failure')} in a row"
        else:
            rule = f"{self.failure_rate:g}% failures"
            if self.slow_call_threshold is not None:
                rule += f" or {self.slow_call_rate:g}% over {show(self.slow_call_threshold)}"
            unit = "call" if self.window_type == "count" else "second"
            rule += f" in the last {values.plural(self.window_size, unit)}"
            rule += f" (minimum {values.plural(self.minimum_calls, 'call')})"
        ignores = f"; ignores {name_errors(self.ignores)}" if self.ignores else ""
        return (
            f"opens at {rule}; records {name_errors(self.records)}{ignores}; waits "
            f"{show(self.wait_open)}, then {values.plural(self.half_open_probes, 'probe')}"
            f"{'; one call at a time' if self.one_at_a_time else ''}"
        )

    def to_dict(self) -> dict[str, object]:
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {"records": list(self.records), "ignores": list(self.ignores)}

    def __repr__(self) -> str:
        changed = (each.name for each in fields(self) if getattr(self, each.name) != each.default)
        return f"BreakerConfig({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def name_errors(named: Sequence[Error]) -> str:
    if len(named) == len(ERRORS):
        return "every exception"
    return " and ".join(ERROR_WORDS[error] for error in named) or "nothing"


class _Default(float):
    """A default that can be told from the same number given on purpose."""


_A_MINUTE = _Default(60)


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """The calls that reach the breaker.

    Attributes:
        interval: Seconds between calls, the first being at 0.
        duration: Seconds that the run lasts. Left out, it grows to hold all of `arrivals`.
        latency: Seconds that a healthy call takes.
        timeout: Seconds after which the client gives up on a call.
        arrivals: The second of each call, in any order. It takes the place of `interval`.
    """

    interval: float = 0.5
    duration: float = _A_MINUTE
    latency: float = 0.1
    timeout: float = 5
    arrivals: Sequence[float] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        interval, open_ended = self.interval, self.duration is _A_MINUTE
        settle(self, interval=_positive, duration=_positive, timeout=_positive)
        settle(self, latency=values.seconds, arrivals=_optional(_arrivals))
        if abs(self.interval - interval) > interval / 100:
            problem = "rounding it to whole milliseconds would change the rate. Use arrivals."
            raise refusal("interval", interval, problem)
        if self.arrivals and open_ended and self.arrivals[-1] >= self.duration:
            object.__setattr__(self, "duration", round(self.arrivals[-1] + self.timeout, 3))
        if not self.ticks:
            raise refusal("duration", self.duration, "the run ends before the first of arrivals.")
        if len(self.ticks) > MAX_CALLS:
            raise refusal("duration", self.duration, f"that is over {MAX_CALLS:,} calls.")

    @cached_property
    def ticks(self) -> Sequence[int]:
        """The millisecond of each call."""
        if self.arrivals is None:
            return range(0, millis(self.duration), millis(self.interval))
        return [round(at * 1000) for at in self.arrivals if at < self.duration]

    @cached_property
    def _crowding(self) -> dict[int, Crowding]:
        return {}

    def crowding(self, latency: int) -> Crowding:
        """Return the overlap of calls that take `latency` milliseconds. Every run shares it."""
        if latency not in self._crowding:
            self._crowding[latency] = Crowding(self.ticks, latency)
        return self._crowding[latency]

    def describe(self) -> str:
        calls = f"a call every {show(self.interval)} for"
        if self.arrivals is not None:
            calls = f"{values.plural(len(self.ticks), 'call')} in"
        return (
            f"{calls} {show(self.duration)}; healthy calls take {show(self.latency)}; "
            f"client timeout {show(self.timeout)}"
        )

    def to_dict(self) -> dict[str, object]:
        return {
            "interval": self.interval if self.arrivals is None else None,
            "calls": len(self.ticks),
            "duration": self.duration,
            "latency": self.latency,
            "timeout": self.timeout,
        }


def _arrivals(name: str, value: object) -> tuple[float, ...]:
    times = [
        # The general check is ten times slower, and there may be millions.
        round(at * 1000) / 1000
        if (isinstance(at, float) or type(at) is int) and 0 <= at <= values.MAX_SECONDS
        else values.seconds(f"{name}[{index}]", at)
        for index, at in enumerate(values.listed(name, value))
    ]
    if not times:
        raise refusal(name, times, "expected at least one call.")
    return tuple(sorted(times))


@dataclass(frozen=True)
class Outage:
    """What the dependency does to calls that arrive from `start` up to, but not at, `end`.

    Attributes:
        kind: It answers 503, hangs until the client's timeout, refuses to connect, or succeeds
            slowly.
        latency: Seconds that such a call takes; a `timeout` outage has no use for it.
            None: 4 for `slow`, else 0.1.
    """

    kind: OutageKind = "http_503"
    start: float = 10
    end: float = 35
    latency: float | None = None

    def __post_init__(self) -> None:
        settle(self, kind=_one_of(*OUTAGE_KINDS), latency=_optional(values.seconds))
        settle(self, start=values.seconds, end=values.seconds)
        if self.end <= self.start:
            raise refusal("end", self.end, f"it must be after start, which is {self.start:g}.")

    @property
    def delay(self) -> float:
        """`latency`, or its default for this kind."""
        return self.latency if self.latency is not None else 4 if self.kind == "slow" else 0.1

    def name(self, traffic: Traffic) -> str:
        """Say what callers meet, such as `5 s timeouts`."""
        if self.kind == "timeout":
            return f"{show(traffic.timeout)} timeouts"
        if self.kind == "slow":
            late = "responses" if self.delay > traffic.timeout else "successes"
            return f"slow {show(self.delay)} {late}"
        what = "HTTP 503 errors" if self.kind == "http_503" else "refused connections"
        return what if self.delay == 0.1 else f"{what} after {show(self.delay)}"

    def describe(self, traffic: Traffic) -> str:
        return f"{self.name(traffic)} from {show(self.start)} to {show(self.end)}"

    def to_dict(self) -> dict[str, object]:
        latency = None if self.kind == "timeout" else self.delay
        return {"kind": self.kind, "start": self.start, "end": self.end, "latency": latency}


def each_kind(given: Sequence[Outage], traffic: Traffic) -> tuple[Outage, ...]:
    """Return `given`, with an outage of every other kind at the time of the last of them."""
    start, end = given[-1].start, given[-1].end
    slow = min(4, round(traffic.timeout * 0.8, 3))  # Any longer, and it is just a timeout.
    others = [
        Outage(kind, start, end, slow if kind == "slow" else None)
        for kind in OUTAGE_KINDS
        if all(outage.kind != kind for outage in given)
    ]
    ordered = sorted(dict.fromkeys([*given, *others]), key=lambda o: OUTAGE_KINDS.index(o.kind))
    return tuple(ordered)


def outage_names(outages: Sequence[Outage], traffic: Traffic) -> dict[Outage, str]:
    """Name each outage, with its times only if they are needed to tell it from another."""
    short = {outage: outage.name(traffic) for outage in outages}
    names = list(short.values())
    return {
        outage: name if names.count(name) == 1 else outage.describe(traffic)
        for outage, name in short.items()
    }
