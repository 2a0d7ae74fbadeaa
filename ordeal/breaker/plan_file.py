"""Reading the `[breaker]` table."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import ConfigError, did_you_mean
from ..core.files import MIB, read_text
from .config.breaker import SETTINGS, BreakerConfig
from .config.outage import DRILL, INCIDENT, Outage, outages
from .config.traffic import Traffic
from .config.values import MAX_SECONDS, refusal
from .gate.limits import Limits
from .live.service import Service
from .model import BreakerModel

T = TypeVar("T")
Table = dict[str, Any]

MAX_ARRIVALS_BYTES = 64 * MIB

_LIMITS = [each.name for each in fields(Limits)]
_LIBRARIES: dict[str, Callable[..., BreakerConfig]] = {
    "pybreaker": BreakerConfig.pybreaker,
    "gobreaker": BreakerConfig.gobreaker,
}
_TABLES = (
    "config",
    "spring",
    *_LIBRARIES,
    "traffic",
    "outage",
    "drill",
    "incident",
    "tolerate",
    "live",
)
_SPRING = (
    "file",
    *(
        name
        for name in signature(BreakerConfig.from_spring).parameters
        if name not in ("path", "timeout")
    ),
)


class _Placed(ConfigError):
    """An error that already says where it is."""


@contextmanager
def under(key: str) -> Iterator[None]:
    """Put a table's name in front of a field's."""
    try:
        yield
    except _Placed:
        raise
    except ConfigError as error:
        raise _Placed(f"{key}.{error}") from None


def _table(
    key: str, value: object, known: Collection[str], required: Collection[str] = ()
) -> Table:
    if not isinstance(value, dict):
        raise _Placed(str(refusal(key, value, f"expected a table, [{key}].")))
    for name in value:
        if name not in known:
            raise _Placed(f"{key}.{name} is not a known key. {_hint(key, name, known)}")
    for name in required:
        if name not in value:
            raise _Placed(f"{key}.{name} is required.")
    return dict(value)


def _hint(key: str, name: str, known: Collection[str]) -> str:
    if name in (*SETTINGS, *_LIMITS, "drill", "incident", "tolerate"):
        return "It belongs under [breaker], above the other tables."
    if name in _names(Traffic):
        return "It belongs under [breaker.traffic]."
    return did_you_mean(name, known)


def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]


def _build(make: Callable[..., T], key: str, table: Table) -> T:
    with under(key):
        return make(**table)


def _with_nulls(kind: type, table: Table) -> Table:
    """TOML has no null, so what is off by default can be turned off with false or "off"."""
    optional = (name for name in table if getattr(kind, name) is None)
    return table | {name: None for name in optional if table[name] is False or table[name] == "off"}


@dataclass(frozen=True)
class PlanFile:
    """What the table says.

    Attributes:
        base: The breaker before `settings`, unless it is read from `spring`.
        settings: Keys of `BreakerConfig`, by the table that they stand under.
    """

    base: BreakerConfig
    spring: Table | None
    settings: dict[str, Table]
    traffic: Table
    limits: Limits
    drills: tuple[Outage, ...]
    incidents: tuple[Outage, ...]
    tolerate: tuple[Outage, ...]
    service: Service | None

    def config(self, base: BreakerConfig) -> BreakerConfig:
        """Settings written out here override those of a library's own configuration."""
        given = {name: value for table in self.settings.values() for name, value in table.items()}
        if given.get("consecutive_failures") or given.get("failure_count"):
            base = replace(base, slow_call_threshold=None, consecutive_failures=None)
        for key, table in self.settings.items():
            base = _build(partial(replace, base), key, table) if table else base
        return base

    def model(self) -> BreakerModel:
        return BreakerModel(self.config(self.base), self.traffic_over({}))

    def traffic_over(self, base: Table) -> Traffic:
        return _build(Traffic, "breaker.traffic", base | self.traffic)


def read_plan(section: Table, folder: Path) -> PlanFile:
    _table("breaker", section, [*SETTINGS, *_LIMITS, *_TABLES])
    limits = _build(Limits, "breaker", {key: section[key] for key in _LIMITS if key in section})
    shared = _table("breaker.outage", section.get("outage", {}), _names(Outage))
    service = spring = None
    if "live" in section:
        live = _table("breaker.live", section["live"], _names(Service), _names(Service)[:3])
        service = _build(Service, "breaker.live", live)
    if "spring" in section:
        given = section["spring"]
        table = {"file": given} if isinstance(given, str) else given
        spring = _table("breaker.spring", table, _SPRING, ["file"])
    return PlanFile(
        _library(section),
        spring,
        _settings(section),
        _traffic(section.get("traffic", {}), folder),
        limits,
        _outages("drill", section.get("drill", {}), shared, DRILL),
        _outages("incident", section.get("incident", {}), shared, INCIDENT),
        _outages("tolerate", section.get("tolerate", []), shared, DRILL),
        service,
    )


def _library(section: Table) -> BreakerConfig:
    given = [name for name in ("spring", *_LIBRARIES) if name in section]
    if len(given) > 1:
        raise ConfigError(f"[breaker.{given[0]}] and [breaker.{given[1]}] cannot both be given.")
    for name, make in _LIBRARIES.items():
        if name in section:
            key = f"breaker.{name}"
            return _build(make, key, _table(key, section[name], signature(make).parameters))
    return BreakerConfig()


def _settings(section: Table) -> dict[str, Table]:
    flat = {key: section[key] for key in SETTINGS if key in section}
    nested = _table("breaker.config", section.get("config", {}), SETTINGS)
    if twice := flat.keys() & nested.keys():
        raise ConfigError(f"{min(twice)} stands under both [breaker] and [breaker.config].")
    tables = {"breaker": flat, "breaker.config": nested}
    return {key: _with_nulls(BreakerConfig, table) for key, table in tables.items()}


def _traffic(value: object, folder: Path) -> Table:
    table = _with_nulls(Traffic, _table("breaker.traffic", value, _names(Traffic)))
    paces = [name for name in ("interval", "rate", "arrivals") if name in table]
    if len(paces) > 1:
        raise ConfigError(f"breaker.traffic has both {paces[0]} and {paces[1]}. Leave one out.")
    if isinstance(table.get("arrivals"), str):
        table["arrivals"] = _read_arrivals(folder / table["arrivals"])
    return table


def _read_arrivals(path: Path) -> list[float]:
    times = []
    for number, line in enumerate(read_text(path, limit=MAX_ARRIVALS_BYTES).splitlines(), 1):
        if text := line.partition("#")[0].strip():
            try:
                times.append(float(text))
                if not 0 <= times[-1] <= MAX_SECONDS:
                    raise ValueError
            except ValueError:
                problem = "expected seconds from the start of the run, such as 1.25, one a line."
                raise refusal(f"{path}: line {number}", text, problem) from None
    return times


def _outages(role: str, value: object, shared: Table, default: Outage) -> tuple[Outage, ...]:
    """Read a kind, a table, or a list of either. `[breaker.outage]` fills in the rest."""
    found = []
    for index, each in enumerate(value if isinstance(value, list) else [value]):
        key = f"breaker.{role}[{index}]" if isinstance(value, list) else f"breaker.{role}"
        own = _table(key, {"kind": each} if isinstance(each, str) else each, _names(Outage))
        table = {"kind": default.kind} | shared | own
        found.append(_build(Outage, key if own or not shared else "breaker.outage", table))
    return outages(f"breaker.{role}", found, least=0 if role == "tolerate" else 1)
