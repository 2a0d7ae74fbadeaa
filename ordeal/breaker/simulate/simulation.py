"""What every way of feeding traffic to the breaker has in common. Time is whole milliseconds."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from ...core.errors import ConfigError
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis
from .fates import Outcome
from .machine import Breaker
from .waits import growing, jittered

MAX_IN_FLIGHT = 5_000_000


def calls_before(ticks: Sequence[int], time: int) -> int:
    if isinstance(ticks, range):
        return min(len(ticks), max(0, -(-time // ticks.step)))
    return bisect_left(ticks, time)


class Simulation(ABC):
    """A run under way. Each attempt of a retried request counts as a call.

    Attributes:
        next_arrival: How many requests have arrived.
        calls: How many calls have met the breaker.
        struck: Calls that reached the dependency during the outage.
        retries: How many of those were retries, by the second.
        shed: Calls that a bulkhead or a rate limiter turned away, by their outcome.
        peak: The most calls in flight so far.
        peak_waiting: The most calls that have queued for the breaker's lock.
    """

    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage) -> None:
        self.breaker, self.traffic, self.outage = breaker, traffic, outage
        self.ticks, self.start, self.end = traffic.ticks, millis(outage.start), millis(outage.end)
        self.next_arrival = self.calls = self.rejected = self.struck = 0
        self.in_flight = self.peak = self.peak_waiting = 0
        self.retries: Counter[int] = Counter()
        self.shed: Counter[Outcome] = Counter()
        self.retry_waits: list[int] = []
        if traffic.attempts > 1:
            waits = growing(traffic.retry_wait, traffic.retry_multiplier, traffic.max_retry_wait)
            self.retry_waits += islice(waits, traffic.attempts - 1)
        self._random = traffic.random("retries") if traffic.retry_jitter else None

    @property
    def permitted(self) -> int:
        return self.calls - self.rejected

    def retry_wait(self, earlier: int) -> int:
        """Return the wait after an attempt that had `earlier` ones before it."""
        wait = self.retry_waits[earlier]
        if not self._random:
            return wait
        wait = jittered(wait, self.traffic.retry_jitter, self._random)
        return min(wait, millis(self.traffic.max_retry_wait or 0) or wait)

    def limit_memory(self, pending: int) -> None:
        if pending > MAX_IN_FLIGHT:
            raise ConfigError(
                f"Over {MAX_IN_FLIGHT:,} calls are in flight at once. "
                "Lower timeout or raise interval."
            )

    @abstractmethod
    def advance(self, until: int) -> None:
        """Handle the calls that begin before `until`, and the results and timers up to it."""

    @property
    @abstractmethod
    def spoilt(self) -> int:
        """Calls that met the fault."""

    @property
    @abstractmethod
    def spoilt_in_flight(self) -> int:
        """How many of those have not ended."""
