"""The way in: one breaker under one kind of traffic, and all that can be asked about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..core.events import OnEvent, ignore
from ..core.validate import convert
from .config.breaker import BreakerConfig
from .config.outage import DRILL, INCIDENT, Outage, each_kind, outages
from .config.traffic import Traffic
from .config.values import Count, instance, refusal, store
from .gate.gate import Gate, gates
from .gate.limits import Assertions, Limits
from .gate.matrix import BlindSpots
from .live.result import LiveRun
from .live.service import Service
from .search.advice import Search
from .simulate.run import Run, simulate

if TYPE_CHECKING:
    from concurrent.futures import Executor

Outages = Outage | Sequence[Outage]


def _tolerated(given: Outages | None) -> tuple[Outage, ...]:
    return () if given is None else outages("tolerate", given, least=0)


@dataclass(frozen=True)
class BreakerModel:
    """A breaker and its traffic. All but `live_drill` are computed, with no clock and no I/O.

    In every method `trip_within` is in seconds from the outage's start, and `recover_within` in
    seconds from its end. `assertions` is what the gate asks of a drill; an incident is always held
    to both limits. `tolerate` is the outages through which the breaker must stay closed.
    """

    config: BreakerConfig = field(default_factory=BreakerConfig)
    traffic: Traffic = field(default_factory=Traffic)

    def __post_init__(self) -> None:
        instance("config", self.config, BreakerConfig)
        instance("traffic", self.traffic, Traffic)
        if origin := self.config.origin:
            around: dict[str, Any] = dict(origin.traffic)
            store(self, "traffic", self.traffic.filled(around))
            if origin.needs_time_limiter and self.traffic.timeout < around.get("timeout", 0):
                problem = "the client gives up before the time limiter, with another exception. "
                raise refusal(
                    "timeout", self.traffic.timeout, f"{problem}Pass it to from_spring too."
                )

    def simulate(self, outage: Outage = DRILL) -> Run:
        """Play one outage. If anything is random, this is the run of `traffic.seed`."""
        return simulate(self.config, self.traffic, instance("outage", outage, Outage))

    def gate(
        self,
        drill: Outage = DRILL,
        incident: Outage = INCIDENT,
        *,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
        tolerate: Outages = (),
    ) -> Gate:
        """Judge the drill as a release gate would, and see whether the incident bears it out."""
        limits = Limits(assertions, trip_within, recover_within)
        pair = [instance("drill", drill, Outage)], [instance("incident", incident, Outage)]
        return gates(limits, self.config, self.traffic, *pair, _tolerated(tolerate))[0]

    def blind_spots(
        self,
        drills: Sequence[Outage] | None = None,
        incidents: Sequence[Outage] | None = None,
        *,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
        tolerate: Outages = (),
    ) -> BlindSpots:
        """Cross every drill with every incident. None stands for an outage of each kind."""
        limits = Limits(assertions, trip_within, recover_within)
        rows = () if drills is None else outages("drills", drills)
        columns = () if incidents is None else outages("incidents", incidents)
        every = each_kind([*rows, *columns] or [DRILL], self.traffic)
        rows, columns = rows or every, columns or every
        cells = gates(limits, self.config, self.traffic, rows, columns, _tolerated(tolerate))
        return BlindSpots(rows, columns, cells)

    def search(
        self,
        incidents: Sequence[Outage] = (INCIDENT,),
        *,
        drills: Sequence[Outage] | None = None,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
        tolerate: Outages = (),
        choices: Mapping[str, Iterable[object]] | None = None,
        max_settings: int = 100_000,
        executor: "Executor | None" = None,
        on_event: OnEvent | None = None,
    ) -> Search:
        """Find the smallest change that protects against every incident under both tie rules.

        It changes the fewest settings, by the smallest ratio. A drill is missing if the gate would
        pass unprotected settings within one change of the present ones or of the fix.

        Args:
            drills: The gate's drills, in order to learn which it lacks.
            choices: For each setting that may change, the values to try. None: round values for
                every setting that can help.
            max_settings: Stop after simulating this many.
            executor: Runs the simulations, in batches. The answer is the same with any.
        """
        from .search.searcher import Problem, search
        from .search.space import build_space, usual_choices

        limits = Limits(assertions, trip_within, recover_within)
        asked = outages("incidents", incidents), _tolerated(tolerate)
        problem = Problem(self.config, self.traffic, limits, *asked)
        if choices is None:
            choices = usual_choices(self.config, self.traffic, tolerate=bool(problem.tolerate))
        elif not isinstance(choices, Mapping):
            raise refusal("choices", choices, "expected a dict from settings to values.")
        return search(
            problem,
            outages("drills", drills) if drills else (),
            build_space(self.config, self.traffic, choices),
            convert(max_settings, Count, key="max_settings"),
            executor,
            on_event or ignore,
        )

    def live_drill(
        self,
        outage: Outage,
        service: Service,
        *,
        trip_within: float = 10,
        recover_within: float = 10,
        on_event: OnEvent | None = None,
    ) -> LiveRun:
        """Send the traffic to a running service, with the outage in front of its dependency.

        This takes `traffic.duration` of real time.
        """
        from .live.drill import drill

        return drill(
            self.config,
            self.traffic,
            instance("outage", outage, Outage),
            instance("service", service, Service),
            Limits("trips_and_recovers", trip_within, recover_within),
            on_event or ignore,
        )
