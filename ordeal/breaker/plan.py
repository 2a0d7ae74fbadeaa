"""A gate written down: the `[breaker]` table of `ordeal.toml`, or the same built in Python."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from ..core.errors import ConfigError
from ..core.events import OnEvent
from ..core.files import StrPath
from . import values
from .gate import Gate
from .limits import Limits, Result
from .matrix import cross
from .model import DRILL, INCIDENT, BreakerModel, outages
from .review import Review
from .service import Service
from .settings import Outage, each_kind, settle

if TYPE_CHECKING:
    from concurrent.futures import Executor

_BADNESS: dict[Result, int] = {"met": 0, "unknown": 1, "missed": 2}


@dataclass(frozen=True)
class BreakerPlan:
    """A breaker, the gate that guards it, and the incidents that it must withstand.

    The defaults are the example: a gate that drills 503s, and an incident of timeouts.

    Attributes:
        service: Where a live drill runs, if one is asked for.
    """

    model: BreakerModel = field(default_factory=BreakerModel)
    drills: Sequence[Outage] = (DRILL,)
    incidents: Sequence[Outage] = (INCIDENT,)
    limits: Limits = field(default_factory=Limits)
    service: Service | None = None

    def __post_init__(self) -> None:
        values.instance("model", self.model, BreakerModel)
        values.instance("limits", self.limits, Limits)
        settle(self, drills=outages, incidents=outages)

    @classmethod
    def load(cls, path: StrPath = "ordeal.toml") -> "BreakerPlan":
        """Read the `[breaker]` table. Files that it names are relative to `path`."""
        from .plan_file import load_plan

        return load_plan(path)

    def run(
        self,
        *,
        search: bool = False,
        live: bool = False,
        executor: "Executor | None" = None,
        on_event: OnEvent | None = None,
    ) -> Review:
        """Judge the gate, and map its blind spots.

        Args:
            search: Also look for the smallest fix, on `executor` if there is one.
            live: Also run each drill against `service`, in real time.
        """
        if live and self.service is None:
            raise ConfigError("A live drill needs [breaker.live], with url, listen and upstream.")
        model, limits = self.model, self.limits
        every = each_kind([*self.drills, *self.incidents], model.traffic)
        matrix = cross(model.config, model.traffic, limits, every, every)
        gates = [matrix.gate(drill, each) for drill in self.drills for each in self.incidents]
        advice = None
        if search:
            advice = model.search(
                self.incidents,
                drills=self.drills,
                executor=executor,
                on_event=on_event,
                **asdict(limits),
            )
        real = tuple(
            model.live_drill(
                drill,
                self.service,
                trip_within=limits.trip_within,
                recover_within=limits.recover_within,
                on_event=on_event,
            )
            for drill in self.drills
            if live and self.service
        )
        return Review(max(gates, key=_badness), matrix, advice, real)


def _badness(gate: Gate) -> tuple[int, int, bool]:
    """A gate fails if any drill does, and production is exposed if any incident is."""
    drill, incident = gate.results
    return _BADNESS[incident], _BADNESS[drill], gate.fragile
