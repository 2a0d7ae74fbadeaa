"""The breaker's own settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

from ...core.files import StrPath
from ...core.validate import convert
from ...report.words import count
from .origin import Origin
from .values import (
    ERRORS,
    Count,
    Error,
    Jitter,
    Multiplier,
    Percent,
    Period,
    Time,
    name_errors,
    refusal,
    settle,
    show,
    show_wait,
    some_of,
    store,
)

Counts = Literal["failure", "success", "ignored"]

_TIMES = "slow_call_threshold wait_open max_wait_half_open max_wait_open clear_interval"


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
        failure_count: Open at this many failures in the window, with no minimum and no rate.
        clear_interval: Seconds after which a closed breaker forgets all results, as in gobreaker.
        trip_on: Whether the rates are judged after any result, or only after a bad one.
        half_open_rule: Judge the probes by the rates, or reopen on the first bad one.
            None: the latter for a breaker that counts failures, else the former.
        late_results: What happens to a result whose call was admitted in an earlier state.
        one_at_a_time: Calls queue for a lock that is held until each ends, as in pybreaker.
        auto_half_open: A timer ends the wait, with no call.
        max_wait_half_open: Seconds after which a half-open breaker goes to `after_max_wait`.
        wait_multiplier: Each wait since the last close is this many times the one before.
        max_wait_open: The longest wait.
        wait_jitter: Each wait is drawn from within this share of its length.
        initial_state: A "disabled" breaker never opens, and a "forced_open" one never closes.
        bulkhead_full: How a call that the bulkhead turns away counts. None: as a failure if every
            error is recorded, else as a success. Likewise `rate_limited`.
        origin: Set by `from_spring`.
    """

    window_type: Literal["count", "time"] = "count"
    window_size: Count = 10
    minimum_calls: Count = 10
    failure_rate: Percent = 50
    slow_call_rate: Percent = 50
    slow_call_threshold: Time | None = None
    wait_open: Period = 5
    half_open_probes: Count = 2
    records: Sequence[Error] = ("http_5xx",)
    ignores: Sequence[Error] = ()
    probe_at_boundary: bool = True
    consecutive_failures: Count | None = None
    failure_count: Count | None = None
    clear_interval: Period | None = None
    trip_on: Literal["any_result", "failure"] = "any_result"
    half_open_rule: Literal["rate", "first_failure"] | None = None
    late_results: Literal["count", "drop"] = "count"
    one_at_a_time: bool = False
    auto_half_open: bool = False
    max_wait_half_open: Period | None = None
    after_max_wait: Literal["open", "closed"] = "open"
    wait_multiplier: Multiplier = 1
    max_wait_open: Period | None = None
    wait_jitter: Jitter = 0
    initial_state: Literal["closed", "open", "half_open", "disabled", "forced_open"] = "closed"
    bulkhead_full: Counts | None = None
    rate_limited: Counts | None = None
    origin: Origin | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        for name in "records", "ignores":
            store(self, name, some_of(name, getattr(self, name), ERRORS))
        settle(self, times=_TIMES.split())
        if self.consecutive_failures and self.failure_count:
            problem = "consecutive_failures is set too. Leave one out."
            raise refusal("failure_count", self.failure_count, problem)
        if self.failures_needed and self.slow_call_threshold is not None:
            problem = "a breaker that counts failures has no slow-call rate. Leave one out."
            raise refusal("slow_call_threshold", self.slow_call_threshold, problem)

    @classmethod
    def from_spring(
        cls,
        path: StrPath,
        instance: str | None = None,
        *,
        profiles: Sequence[str] | None = None,
        exceptions: Mapping[str, Sequence[str]] | None = None,
        timeout: float | None = None,
        time_limiter: str | bool | None = None,
        retry: str | bool | None = None,
        bulkhead: str | bool | None = None,
        thread_pool: str | bool | None = None,
        rate_limiter: str | bool | None = None,
    ) -> "BreakerConfig":
        """Read a Resilience4j instance from Spring's files, with that library's tie rule.

        What stands around the breaker comes along, and `BreakerModel` puts it into the traffic.
        There is no verdict here, so whatever could change the settings must be answered.

        - Sources, lowest first: `bootstrap` and `application` as .yaml, .yml and .properties; the
          same in `config/`; each profile's files; environment variables. A local
          `spring.config.import` overrides its importer. Any of Spring's spellings will do, and so
          will `${NAME:default}`.
        - Defaults: a window and minimum of 100, every error recorded, a 60 s wait and 10 probes.
        - An instance overrides its `baseConfig`, or else the config of its name, or else `default`.
          Lists replace, and a level that sets the wait drops its base's backoff.
        - A retry or limiter applies if it has the breaker's name, or is a default config with no
          instances. Aspect orders, and the read timeouts of Feign and Spring's clients, count.
        - Common exception classes are known, and taken to be thrown. `IOException` and
          `TimeoutException` are in doubt beside a class of RestTemplate, WebClient, Feign or
          JAX-RS, which wrap them. With a time limiter, a timeout is a `TimeoutException`.

        Args:
            instance: Its name. None: the only one.
            profiles: Active Spring profiles. None: those that the files or the environment name.
            exceptions: For Java classes and predicates, the errors that each one stands for.
            timeout: The HTTP client's own, if it may be shorter than the time limiter's.
            time_limiter: The name of the one that applies. False: none. None: that of the
                breaker's name. Likewise the four after it.
        """
        from .spring.options import Options
        from .spring.reading import read_one

        options = Options.of(
            profiles=profiles,
            exceptions=exceptions,
            timeout=timeout,
            time_limiter=time_limiter,
            retry=retry,
            bulkhead=bulkhead,
            thread_pool=thread_pool,
            rate_limiter=rate_limiter,
        )
        return cls(**read_one(path, instance, options))

    @classmethod
    def pybreaker(
        cls, *, fail_max: int = 5, reset_timeout: float = 60, success_threshold: int = 1
    ) -> "BreakerConfig":
        """Model `pybreaker.CircuitBreaker` with these arguments, lock included."""
        return cls(
            consecutive_failures=convert(fail_max, Count, key="fail_max"),
            wait_open=convert(reset_timeout, Period, key="reset_timeout"),
            half_open_probes=convert(success_threshold, Count, key="success_threshold"),
            records=ERRORS,
            one_at_a_time=True,
        )

    @classmethod
    def gobreaker(
        cls, *, failures: int = 6, interval: float = 0, timeout: float = 60, max_requests: int = 1
    ) -> "BreakerConfig":
        """Model gobreaker with these `Settings`, ready to trip at `failures` in a row."""
        return cls(
            consecutive_failures=convert(failures, Count, key="failures"),
            clear_interval=convert(interval, Time, key="interval") or None,
            wait_open=convert(timeout, Period, key="timeout"),
            half_open_probes=convert(max_requests, Count, key="max_requests"),
            records=ERRORS,
            late_results="drop",
            probe_at_boundary=False,
        )

    @property
    def failures_needed(self) -> int | None:
        """The failures that open a breaker that counts them. None if it judges rates."""
        return self.consecutive_failures or self.failure_count

    @property
    def results_needed(self) -> int:
        """The fewest results on which a closed breaker can open."""
        if self.failures_needed:
            return self.failures_needed
        if self.window_type == "count":
            return min(self.minimum_calls, self.window_size)
        return self.minimum_calls

    @property
    def first_failure_reopens(self) -> bool:
        if self.half_open_rule is None:
            return self.failures_needed is not None
        return self.half_open_rule == "first_failure"

    @property
    def probes_needed(self) -> int:
        """The results on which a half-open breaker can close."""
        if self.first_failure_reopens:
            return self.half_open_probes
        return min(self.minimum_calls, self.half_open_probes)

    def describe(self) -> str:
        """Return the settings as one sentence."""
        parts = [f"opens at {self._trip_rule()}"]
        if self.clear_interval:
            parts.append(f"clears its count every {show(self.clear_interval)}")
        parts.append(f"records {name_errors(self.records)}")
        if self.ignores:
            parts.append(f"ignores {name_errors(self.ignores)}")
        wait = show_wait(self.wait_open, self.wait_multiplier, self.max_wait_open, self.wait_jitter)
        parts.append(f"waits {wait}, then {count(self.half_open_probes, 'probe')}")
        if self.auto_half_open:
            parts.append("turns half-open by a timer")
        if self.max_wait_half_open:
            verb = "reopens" if self.after_max_wait == "open" else "closes"
            parts.append(f"{verb} after {show(self.max_wait_half_open)} half-open")
        if self.one_at_a_time:
            parts.append("one call at a time")
        if self.initial_state != "closed":
            parts.append(f"starts {self.initial_state.replace('_', '-')}")
        return "; ".join(parts)

    def _trip_rule(self) -> str:
        if self.consecutive_failures:
            return f"{count(self.consecutive_failures, 'failure')} in a row"
        unit = "call" if self.window_type == "count" else "second"
        window = f"in the last {count(self.window_size, unit)}"
        if self.failure_count:
            return f"{count(self.failure_count, 'failure')} {window}"
        rule = f"{self.failure_rate:g}% failures"
        if self.slow_call_threshold is not None:
            rule += f" or {self.slow_call_rate:g}% over {show(self.slow_call_threshold)}"
        return f"{rule} {window} (minimum {count(self.minimum_calls, 'call')})"

    def to_dict(self) -> dict[str, object]:
        plain = {name: getattr(self, name) for name in SETTINGS}
        return plain | {"records": list(self.records), "ignores": list(self.ignores)}

    def __repr__(self) -> str:
        changed = (name for name in SETTINGS if getattr(self, name) != getattr(BreakerConfig, name))
        return f"BreakerConfig({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


SETTINGS = tuple(each.name for each in fields(BreakerConfig) if each.compare)
