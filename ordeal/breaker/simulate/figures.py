"""The bare figures of a run, and the choice of the fastest way to get them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis, show
from .direct import Direct
from .layered import Layered
from .locked import Locked
from .machine import FIRST_STATES, Breaker, Change, State
from .simulation import Simulation, calls_before


def begin(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Simulation:
    retries, breaker = traffic.attempts > 1, Breaker(config, traffic)
    if traffic.limited or (retries and (traffic.retry_inside or config.one_at_a_time)):
        return Layered(breaker, traffic, outage)
    return (Locked if config.one_at_a_time else Direct)(breaker, traffic, outage)


def first_opening(changes: Iterable[Change]) -> Change | None:
    return next((change for change in changes if change.state == "open"), None)


@dataclass(frozen=True, repr=False)
class Figures:
    """Times are seconds from the start of the traffic. Each attempt counts as a call.

    Attributes:
        permitted: Calls let through, in the whole run.
        rejected: Calls turned away.
        max_in_flight: The most calls that were admitted and had not ended.
        max_waiting: The most calls that queued for the lock, with `one_at_a_time`.
        permitted_in_outage: Calls that reached the dependency during the outage.
        spoilt: How many of those met the fault.
        unfinished: How many of these had not ended when the run did.
        retries_in_outage: How many calls to the dependency during the outage were retries.
        max_retries_a_second: The most of them in one second.
        bulkhead_full: Calls that the bulkhead turned away. Likewise `rate_limited`.
        missed_runs: If this is the worst of several seeded runs, how many of them missed.
    """

    config: BreakerConfig
    traffic: Traffic
    outage: Outage
    permitted: int
    rejected: int
    max_in_flight: int
    max_waiting: int
    permitted_in_outage: int
    unfinished: int
    changes: tuple[Change, ...] = field(hash=False)
    spoilt: int = 0
    retries_in_outage: int = 0
    max_retries_a_second: int = 0
    bulkhead_full: int = 0
    rate_limited: int = 0
    missed_runs: int | None = None

    @classmethod
    def of(cls, simulation: Simulation) -> Self:
        return cls(
            simulation.breaker.config,
            simulation.traffic,
            simulation.outage,
            permitted=simulation.permitted,
            rejected=simulation.rejected,
            max_in_flight=simulation.peak,
            max_waiting=simulation.peak_waiting,
            permitted_in_outage=simulation.struck,
            unfinished=simulation.spoilt_in_flight,
            changes=tuple(simulation.breaker.changes),
            spoilt=simulation.spoilt,
            retries_in_outage=sum(simulation.retries.values()),
            max_retries_a_second=max(simulation.retries.values(), default=0),
            bulkhead_full=simulation.shed["bulkhead_full"],
            rate_limited=simulation.shed["rate_limited"],
        )

    @property
    def trip(self) -> Change | None:
        """The first opening."""
        return first_opening(self.changes)

    @property
    def tripped_at(self) -> float | None:
        """When it first opened, if it did."""
        trip = self.trip
        return trip.at / 1000 if trip else None

    @property
    def closed_at(self) -> float | None:
        """When it closed for good, if it opened and then did."""
        closed = self.trip and self.changes[-1].state == "closed"
        return self.changes[-1].at / 1000 if closed else None

    @property
    def shed(self) -> int:
        """The calls that a limiter turned away."""
        return self.bulkhead_full + self.rate_limited

    @property
    def first_state(self) -> State:
        return FIRST_STATES[self.config.initial_state]

    @cached_property
    def transitions(self) -> tuple[tuple[float, State], ...]:
        """Each change of state, as in `((17.0, "open"), ...)`."""
        return tuple((change.at / 1000, change.state) for change in self.changes)

    @property
    def requests_in_outage(self) -> int:
        """The requests that arrived during the outage, retries apart."""
        ticks, outage = self.traffic.ticks, self.outage
        return calls_before(ticks, millis(outage.end)) - calls_before(ticks, millis(outage.start))

    @property
    def load(self) -> float | None:
        """The calls that reached the failing dependency, for each request."""
        requests = self.requests_in_outage
        return round(self.permitted_in_outage / requests, 2) if requests else None

    @property
    def story(self) -> str:
        """The run in a few words: `trips at 12.1 s and closes at 36.1 s`."""
        return tell(self.tripped_at, self.closed_at)


def tell(tripped_at: float | None, closed_at: float | None) -> str:
    if tripped_at is None:
        return "never trips"
    close = "does not close" if closed_at is None else f"closes at {show(closed_at)}"
    return f"trips at {show(tripped_at)} and {close}"
