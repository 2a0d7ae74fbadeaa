"""What becomes of a call that reaches the dependency, and how the breaker counts that."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from itertools import count, repeat
from typing import Generic, Literal, NamedTuple, TypeVar

from ..config.breaker import BreakerConfig
from ..config.latency import Latency, Percentiles, milliseconds, percentile
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import ERRORS, Setback, millis
from .windows import CLEAN, FAILED, IGNORED, SLOW

T = TypeVar("T")
Outcome = Setback | Literal["success"]

_OUTCOMES: dict[str, Outcome] = {"http_503": "http_5xx", "refused": "refused", "slow": "success"}


class Fate(NamedTuple):
    """How a call ends, after how many milliseconds, and how the breaker counts that."""

    outcome: Outcome
    latency: int
    mark: int

    @property
    def harmful(self) -> bool:
        return self.mark not in (CLEAN, IGNORED)


def mark_of(config: BreakerConfig, outcome: Outcome, latency: int) -> int:
    ignored, failed = outcome in config.ignores, outcome in config.records
    if outcome in ("bulkhead_full", "rate_limited"):
        counts = getattr(config, outcome)
        ignored = counts == "ignored"
        failed = counts == "failure" if counts else config.records == ERRORS
    if ignored:
        return IGNORED
    slow = config.slow_call_threshold is not None and latency > millis(config.slow_call_threshold)
    return (FAILED if failed else 0) | (SLOW if slow else 0)


def _latency(traffic: Traffic, outage: Outage | None) -> Latency:
    if outage is None:
        return traffic.healthy_latency
    return traffic.timeout if outage.kind == "timeout" else outage.delay


def _fate(config: BreakerConfig, traffic: Traffic, outage: Outage | None, latency: int) -> Fate:
    outcome = _OUTCOMES.get(outage.kind, "timeout") if outage else "success"
    if latency > millis(traffic.timeout):
        outcome, latency = "timeout", millis(traffic.timeout)
    return Fate(outcome, latency, mark_of(config, outcome, latency))


def fate(
    config: BreakerConfig, traffic: Traffic, outage: Outage | None, percent: float = 50
) -> Fate:
    """Return what becomes of a call that meets `outage`, or of a healthy one.

    If latencies vary, it is the call at that percentile.
    """
    return _fate(config, traffic, outage, millis(percentile(_latency(traffic, outage), percent)))


def is_foregone(traffic: Traffic, outage: Outage | None) -> bool:
    """Say whether `fate` tells all that the breaker will see of such calls."""
    varies = isinstance(_latency(traffic, outage), Percentiles)
    return not (varies or traffic.limited or (traffic.retry_inside and traffic.attempts > 1))


def can_harm(config: BreakerConfig, traffic: Traffic, outage: Outage | None) -> bool:
    """Say whether any such call may count against the dependency."""
    return fate(config, traffic, outage).harmful or not is_foregone(traffic, outage)


class Fates(Generic[T]):
    """The fate of each call in turn, in whatever form a simulation finds fastest.

    Attributes:
        healthy: For calls outside the outage.
        struck: For calls during it.
    """

    def __init__(
        self,
        config: BreakerConfig,
        traffic: Traffic,
        outage: Outage,
        form: Callable[[Fate, bool], T],
    ) -> None:
        self._config, self._traffic, self._form = config, traffic, form
        self.spared = 0  # Calls during the outage that did not meet the fault.
        self.healthy, self.struck = self._stream(None), self._stream(outage)
        if outage.share < 1:
            self.struck = self._mixed(self.struck, outage)

    def _stream(self, outage: Outage | None) -> Iterator[T]:
        config, traffic, form = self._config, self._traffic, self._form

        def after(takes: int) -> T:
            return form(_fate(config, traffic, outage, takes), outage is not None)

        latency = _latency(traffic, outage)
        if not isinstance(latency, Percentiles):
            return repeat(after(millis(latency)))
        draw, table = (
            traffic.random("faulty" if outage else "healthy").random,
            milliseconds(latency),
        )
        return map(cache(after), (table[int(draw() * len(table))] for _ in count()))

    def _mixed(self, faulty: Iterator[T], outage: Outage) -> Iterator[T]:
        # Call k is hit if floor(k * share) has grown. That is exact on the decimal as written.
        hit, of = Fraction(str(outage.share)).as_integer_ratio()
        draw = self._traffic.random("share").random if outage.spacing == "random" else None
        for step in count(hit, hit):
            if draw() < outage.share if draw else step % of < hit:
                yield next(faulty)
            else:
                self.spared += 1
                yield next(self.healthy)
