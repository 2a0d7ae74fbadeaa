"""A gate written down: the `[breaker]` table of `ordeal.toml`, or the same built in Python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import ConfigError
from ..core.events import OnEvent
from ..core.files import StrPath
from ..core.toml import load_section, load_toml
from .config.outage import DRILL, INCIDENT, Outage, each_kind, outages
from .config.spring.guesses import Needs, toml_line
from .config.values import instance, store
from .gate.gate import worst_gate
from .gate.limits import Limits
from .live.service import Service
from .model import BreakerModel
from .plan_file import read_plan
from .review import Review
from .survey import Survey

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CONFIG = "ordeal.toml"


@dataclass(frozen=True)
class BreakerPlan:
    """A breaker, the gate that guards it, and the incidents that it must withstand.

    The defaults are the example: a gate that drills 503s, and an incident of timeouts.

    Attributes:
        service: Where a live drill runs, if one is asked for.
        tolerate: Outages through which the breaker must stay closed.
    """

    model: BreakerModel = field(default_factory=BreakerModel)
    drills: Sequence[Outage] = (DRILL,)
    incidents: Sequence[Outage] = (INCIDENT,)
    limits: Limits = field(default_factory=Limits)
    service: Service | None = None
    tolerate: Sequence[Outage] = ()

    def __post_init__(self) -> None:
        instance("model", self.model, BreakerModel)
        instance("limits", self.limits, Limits)
        for name, least in ("drills", 1), ("incidents", 1), ("tolerate", 0):
            store(self, name, outages(name, getattr(self, name), least=least))

    @classmethod
    def load(cls, path: StrPath = _CONFIG) -> "BreakerPlan":
        """Read the `[breaker]` table, about one breaker. Its files are relative to `path`."""
        (plan,) = _load(Path(path), load_section(path, "breaker"), several=False).plans.values()
        assert plan
        return plan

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
        asked: dict[str, Any] = asdict(limits) | {"tolerate": self.tolerate}
        matrix = model.blind_spots(every, every, **asked)
        gates = [matrix.gate(drill, each) for drill in self.drills for each in self.incidents]
        advice = None
        if search:
            advice = model.search(
                self.incidents,
                drills=self.drills,
                executor=executor,
                on_event=on_event,
                **asked,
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
        return Review(worst_gate(gates), matrix, advice, real)


@dataclass(frozen=True)
class _Loaded:
    """A plan for each breaker, by name. None: it cannot be judged without `needs`."""

    plans: dict[str, BreakerPlan | None]
    needs: Needs = field(default_factory=Needs)
    toml: str = ""


@contextmanager
def _in_file(config: Path | None) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{config}: {error}" if config else str(error)) from None


def _load(config: Path | None, section: dict[str, Any], *, several: bool) -> _Loaded:
    folder = config.parent if config else Path()
    with _in_file(config):
        file = read_plan(section, folder)

        def plan(model: BreakerModel) -> BreakerPlan:
            return BreakerPlan(
                model, file.drills, file.incidents, file.limits, file.service, file.tolerate
            )

        if file.spring is None:
            return _Loaded({"": plan(file.model())})
        from .spring_plan import SpringPlan

        spring = SpringPlan(file, file.spring, folder)
        application, wanted = spring.application, spring.instance
        names = application.names(wanted) if several else [application.only_name(wanted)]
        found = {name: spring.model(name) for name in names}
        lacking = [each for each in found.values() if isinstance(each, Needs)]
        needs = Needs.of(
            (problem for each in lacking for problem in each.problems),
            (question for each in lacking for question in each.questions),
        )
        start = [] if config else [toml_line("file", file.spring["file"])]
        if len(lacking) == len(found):
            raise ConfigError(needs.message(application.file, start))
    plans = {name: None if isinstance(each, Needs) else plan(each) for name, each in found.items()}
    return _Loaded(plans, needs, needs.toml(start))


def _names_file(config: Path, spring: StrPath) -> bool:
    """Say whether `config` exists, and is about this Spring file."""
    given = load_toml(config).get("breaker", {}).get("spring") if config.is_file() else None
    file = given.get("file") if isinstance(given, dict) else given
    return isinstance(file, str) and (config.parent / file).resolve() == Path(spring).resolve()


def review_file(
    path: StrPath | None = None,
    *,
    config: StrPath | None = None,
    instance: str | None = None,
    profiles: Sequence[str] | None = None,
    search: bool = False,
    live: bool = False,
    executor: "Executor | None" = None,
    on_event: OnEvent | None = None,
) -> Review | Survey:
    """Do what `ordeal breaker` does. The result is a `Survey` if there are several breakers.

    Args:
        path: A Spring file, or a folder that holds one. None: whatever `config` says.
        config: The file that holds `[breaker]`. None: `ordeal.toml`, which with a `path` is used
            only if it names that same file.
        instance: The one breaker to judge. Like `profiles`, it overrides `[breaker.spring]`.
    """
    if path is not None and config is None and Path(path).suffix.lower() == ".toml":
        path, config = None, path
    if config is None and (path is None or _names_file(Path(_CONFIG), path)):
        config = _CONFIG
        if not Path(config).exists():
            raise ConfigError(f"There is no {config} here. Write one, or name a Spring file.")
    toml = None if config is None else Path(config)
    section = load_section(toml, "breaker") if toml else {}
    chosen: dict[str, Any] = {"instance": instance, "profiles": profiles}
    if path is not None:
        chosen["file"] = str(Path(path).absolute() if toml and toml.parent != Path() else path)
    if chosen := {key: value for key, value in chosen.items() if value is not None}:
        given = section.get("spring", {})
        if not given and path is None:
            raise ConfigError("An instance or a profile can be chosen only in a Spring file.")
        section["spring"] = (given if isinstance(given, dict) else {"file": given}) | chosen
    loaded = _load(toml, section, several=not live)
    asked: dict[str, Any] = {"search": search, "live": live, "executor": executor}
    reviews = {
        name: None if plan is None else plan.run(on_event=on_event, **asked)
        for name, plan in loaded.plans.items()
    }
    only, *others = reviews.values()
    if only is not None and not others:
        return only
    return Survey(reviews, tuple(loaded.needs.reasons), loaded.toml)
