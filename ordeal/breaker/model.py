"""The way in: one breaker under one kind of traffic, and all that can be asked about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.events import OnEvent, ignore
from . import values
from .advice import Search
from .gate import Gate, under_both_rules
from .limits import Assertions, Limits
from .live_result import LiveRun
from .matrix import BlindSpots, cross
from .run import Run, simulate
from .service import Service
from .settings import BreakerConfig, Outage, Traffic, each_kind

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_OUTAGES = 50

DRILL = Outage("http_503")
INCIDENT = Outage("timeout")


def outages(name: str, given: object) -> tuple[Outage, ...]:
    """Check a list of outages, or a single one, and drop repeats."""
    found: dict[Outage, None] = {}
    for each in [given] if isinstance(given, Outage) else values.listed(name, given):
        found[values.instance(name, each, Outage)] = None
    if not 0 < len(found) <= MAX_OUTAGES:
        raise values.refusal(name, given, f"expected from 1 to {MAX_OUTAGES} outages.")
    return tuple(found)


@dataclass(frozen=True)
class BreakerModel:
    """A breaker and its traffic. All but `live_drill` are computed, with no clock and no I/O.

    In every method `trip_within` is in seconds from the outage's start, and `recover_within` in
    seconds from its end. `assertions` is what the gate asks of a drill; an incident is always held
    to both limits.
    """

    config: BreakerConfig = field(default_factory=BreakerConfig)
    traffic: Traffic = field(default_factory=Traffic)

    def __post_init__(self) -> None:
        values.instance("config", self.config, BreakerConfig)
        values.instance("traffic", self.traffic, Traffic)

    def simulate(self, outage: Outage = DRILL) -> Run:
        """Play one outage."""
        return simulate(self.config, self.traffic, values.instance("outage", outage, Outage))

    def gate(
        self,
        drill: Outage = DRILL,
        incident: Outage = INCIDENT,
        *,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
    ) -> Gate:
        """Judge the drill as a release gate would, and see whether the incident bears it out."""
        limits = Limits(assertions, trip_within, recover_within)
        drills, incidents = (
            under_both_rules(self.config, self.traffic, values.instance(name, outage, Outage))
            for name, outage in (("drill", drill), ("incident", incident))
        )
        return Gate(limits, *drills, *incidents)

    def blind_spots(
        self,
        drills: Sequence[Outage] | None = None,
        incidents: Sequence[Outage] | None = None,
        *,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
    ) -> BlindSpots:
        """Cross every drill with every incident. None stands for an outage of each kind."""
        limits = Limits(assertions, trip_within, recover_within)
        rows = () if drills is None else outages("drills", drills)
        columns = () if incidents is None else outages("incidents", incidents)
        every = each_kind([*rows, *columns] or [DRILL], self.traffic)
        return cross(self.config, self.traffic, limits, rows or every, columns or every)

    def search(
        self,
        incidents: Sequence[Outage] = (INCIDENT,),
        *,
        drills: Sequence[Outage] | None = None,
        assertions: Assertions = "trips_and_recovers",
        trip_within: float = 10,
        recover_within: float = 10,
        choices: Mapping[str, Iterable[object]] | None = None,
        max_settings: int = 100_000,
        executor: "Executor | None" = None,
        on_event: OnEvent | None = None,
    ) -> Search:
        """Find the smallest change that protects against every incident under both tie rules.

        Args:
            drills: The gate's drills, in order to learn which it lacks.
            choices: For each setting that may change, the values to try. None: round values for
                every setting that can help.
            max_settings: Stop after simulating this many.
            executor: Runs the simulations, in batches. The answer is the same with any.
        """
        from .search import Problem, search
        from .space import build_space, usual_choices

        limits = Limits(assertions, trip_within, recover_within)
        problem = Problem(self.config, self.traffic, limits, outages("incidents", incidents))
        if choices is None:
            choices = usual_choices(self.config, self.traffic)
        elif not isinstance(choices, Mapping):
            raise values.refusal("choices", choices, "expected a dict from settings to values.")
        return search(
            problem,
            outages("drills", drills) if drills else (),
            build_space(self.config, self.traffic, choices),
            values.count("max_settings", max_settings),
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
        from .live import drill

        return drill(
            self.config,
            self.traffic,
            values.instance("outage", outage, Outage),
            values.instance("service", service, Service),
            Limits("trips_and_recovers", trip_within, recover_within),
            on_event or ignore,
        )
