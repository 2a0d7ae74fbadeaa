"""Reading the `[breaker]` table."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import ConfigError, did_you_mean
from ..core.files import MIB, StrPath, read_text
from ..core.toml import load_section
from . import values
from .limits import Limits
from .model import DRILL, INCIDENT, BreakerModel, outages
from .plan import BreakerPlan
from .service import Service
from .settings import CONFIG_CHECKS, BreakerConfig, Outage, Traffic, errors

T = TypeVar("T")
Table = dict[str, Any]

MAX_ARRIVALS_BYTES = 64 * MIB

_LIMITS = [each.name for each in fields(Limits)]
_TABLES = "config", "spring", "pybreaker", "traffic", "outage", "drill", "incident", "live"


class _Placed(ConfigError):
    """An error that already says where it is."""


@contextmanager
def _under(key: str) -> Iterator[None]:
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
        raise _Placed(str(values.refusal(key, value, f"expected a table, [{key}].")))
    for name in value:
        if name not in known:
            raise _Placed(f"{key}.{name} is not a known key. {_hint(key, name, known)}")
    for name in required:
        if name not in value:
            raise _Placed(f"{key}.{name} is required.")
    return value


def _hint(key: str, name: str, known: Collection[str]) -> str:
    if name in CONFIG_CHECKS or name in _LIMITS:
        return "It belongs under [breaker], above the other tables."
    if key == "breaker" and name in _names(Traffic):
        return "It belongs under [breaker.traffic]."
    return did_you_mean(name, known)


def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]


def _build(make: Callable[..., T], key: str, table: Table) -> T:
    with _under(key):
        return make(**table)


def load_plan(path: StrPath) -> BreakerPlan:
    section = load_section(path, "breaker")
    try:
        return _plan(section, Path(path).parent)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _plan(section: Table, folder: Path) -> BreakerPlan:
    _table("breaker", section, [*CONFIG_CHECKS, *_LIMITS, *_TABLES])
    limits = _build(Limits, "breaker", {key: section[key] for key in _LIMITS if key in section})
    model = BreakerModel(_config(section, folder), _traffic(section.get("traffic", {}), folder))
    shared = _table("breaker.outage", section.get("outage", {}), _names(Outage))
    drills = _outages("drill", section.get("drill", {}), shared, DRILL)
    incidents = _outages("incident", section.get("incident", {}), shared, INCIDENT)
    service = None
    if "live" in section:
        live = _table("breaker.live", section["live"], _names(Service), _names(Service)[:3])
        service = _build(Service, "breaker.live", live)
    return BreakerPlan(model, drills, incidents, limits, service)


def _config(section: Table, folder: Path) -> BreakerConfig:
    """Settings written out here override those of a library's own configuration."""
    base = BreakerConfig()
    if "spring" in section and "pybreaker" in section:
        raise ConfigError("[breaker.spring] and [breaker.pybreaker] cannot both be given.")
    if "spring" in section:
        base = _spring(section["spring"], folder)
    if "pybreaker" in section:
        known = "fail_max", "reset_timeout", "success_threshold"
        table = _table("breaker.pybreaker", section["pybreaker"], known)
        base = _build(BreakerConfig.pybreaker, "breaker.pybreaker", table)
    flat = {key: section[key] for key in CONFIG_CHECKS if key in section}
    nested = _table("breaker.config", section.get("config", {}), CONFIG_CHECKS)
    if twice := flat.keys() & nested.keys():
        raise ConfigError(f"{min(twice)} stands under both [breaker] and [breaker.config].")
    for key, table in ("breaker", flat), ("breaker.config", nested):
        # TOML has no null.
        off = ("slow_call_threshold", "consecutive_failures")
        table |= {
            name: None for name in off if table.get(name) is False or table.get(name) == "off"
        }
        base = _build(partial(replace, base), key, table)
    return base


def _spring(value: object, folder: Path) -> BreakerConfig:
    key, known = "breaker.spring", ("file", "instance", "profiles", "exceptions")
    table = _table(key, {"file": value} if isinstance(value, str) else value, known, ["file"])
    with _under(key):
        file = _text("file", table["file"])
        instance = _text("instance", table["instance"]) if "instance" in table else None
        exceptions = {
            name: errors(f'exceptions."{name}"', stands_for)
            for name, stands_for in _dotted("exceptions", table.get("exceptions", {}))
        }
    return BreakerConfig.from_spring(
        folder / file, instance, profiles=table.get("profiles"), exceptions=exceptions
    )


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise values.refusal(name, value, "expected text.")
    return value


def _dotted(name: str, table: object) -> Iterator[tuple[str, object]]:
    """Yield class names, which TOML splits into tables at each dot unless they are quoted."""
    if not isinstance(table, dict):
        raise values.refusal(name, table, "expected a table.")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{rest}", leaf) for rest, leaf in _dotted(name, value))
        else:
            yield key, value


def _traffic(value: object, folder: Path) -> Traffic:
    table = _table("breaker.traffic", value, _names(Traffic))
    if "arrivals" in table and "interval" in table:
        raise ConfigError("breaker.traffic has both interval and arrivals. Leave one out.")
    if isinstance(table.get("arrivals"), str):
        table["arrivals"] = _read_arrivals(folder / table["arrivals"])
    return _build(Traffic, "breaker.traffic", table)


def _read_arrivals(path: Path) -> list[float]:
    times = []
    for number, line in enumerate(read_text(path, limit=MAX_ARRIVALS_BYTES).splitlines(), 1):
        if text := line.partition("#")[0].strip():
            try:
                times.append(float(text))
                if not 0 <= times[-1] <= values.MAX_SECONDS:
                    raise ValueError
            except ValueError:
                problem = "expected seconds from the start of the run, such as 1.25, one a line."
                raise values.refusal(f"{path}: line {number}", text, problem) from None
    return times


def _outages(role: str, value: object, shared: Table, default: Outage) -> tuple[Outage, ...]:
    """Read a kind, a table, or a list of either. `[breaker.outage]` fills in the rest."""
    found = []
    for index, each in enumerate(value if isinstance(value, list) else [value]):
        key = f"breaker.{role}[{index}]" if isinstance(value, list) else f"breaker.{role}"
        own = _table(key, {"kind": each} if isinstance(each, str) else each, _names(Outage))
        table = {"kind": default.kind} | shared | own
        found.append(_build(Outage, key if own or not shared else "breaker.outage", table))
    return outages(f"breaker.{role}", found)
