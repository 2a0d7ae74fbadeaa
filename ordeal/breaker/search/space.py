"""The settings that a search may try, and what makes one change smaller than another.

A change is smaller if it touches fewer settings, and then if it moves them less, by ratio.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any, NamedTuple

from ...core.errors import ConfigError, did_you_mean
from ..config.breaker import SETTINGS, BreakerConfig
from ..config.latency import percentile
from ..config.traffic import Traffic
from ..config.values import ERRORS, TICK, changed, listed

# These play no part until the breaker has tripped.
RECOVERY_SETTINGS = frozenset(
    {
        "wait_open",
        "half_open_probes",
        "half_open_rule",
        "auto_half_open",
        "max_wait_half_open",
        "after_max_wait",
        "wait_multiplier",
        "max_wait_open",
        "wait_jitter",
    }
)
# Each of these can only get in the way, so the search tries turning it off.
_EXTRAS = "clear_interval max_wait_half_open wait_multiplier wait_jitter initial_state"


class Edit(NamedTuple):
    """New values for some settings."""

    distance: float
    pairs: tuple[tuple[str, object], ...]

    def then(self, other: "Edit") -> "Edit":
        return Edit(self.distance + other.distance, self.pairs + other.pairs)

    def apply(self, config: BreakerConfig) -> BreakerConfig:
        return changed(config, **dict(self.pairs))


Space = dict[str, list[Edit]]


def usual_choices(
    config: BreakerConfig, traffic: Traffic, *, tolerate: bool
) -> dict[str, Sequence[object]]:
    """Return round values, with none so low that a stray failure or two would trip the breaker.

    Higher thresholds are of use only if there is something to tolerate.
    """

    def near(name: str, *options: int) -> list[int]:
        return [option for option in options if tolerate or option < getattr(config, name)]

    sets = [errors for size in range(4) for errors in combinations(ERRORS, size)]
    choices: dict[str, Sequence[object]] = {
        "records": [each for each in sets if set(each) > set(config.records)],
        "ignores": [each for each in sets if set(each) < set(config.ignores)],
        "wait_open": (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60),
        "half_open_probes": (1, 2, 3, 5, 10),
        **{name: [getattr(BreakerConfig, name)] for name in _EXTRAS.split()},
    }
    if config.failures_needed:
        name = "consecutive_failures" if config.consecutive_failures else "failure_count"
        return choices | {name: near(name, 2, 3, 5, 10, 15, 20, 50, 100, 200, 500, 1000)}
    sizes = near("window_size", 5, 10, 20, 50, 100, 200, 500, 1000)
    if config.window_type == "time":
        sizes = [2, 5, 10, 20, 30, 60, 120, 300]
    healthy = percentile(traffic.healthy_latency, 50)
    thresholds = 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20
    rates = (20, 30, 40, 50, 75, 100) if tolerate else (20, 30, 40, 50, 75)
    return choices | {
        "slow_call_threshold": [t for t in thresholds if 2 * healthy <= t < traffic.timeout],
        "window_size": sizes,
        "minimum_calls": near("minimum_calls", 5, 10, 20, 50, *([100] if tolerate else [])),
        "failure_rate": near("failure_rate", *rates),
        "slow_call_rate": near("slow_call_rate", *rates),
    }


def build_space(
    config: BreakerConfig, traffic: Traffic, choices: Mapping[str, Iterable[object]]
) -> Space:
    """Check the choices, and return each setting's possible edits."""
    known = [name for name in SETTINGS if name != "probe_at_boundary"]
    space: Space = {}
    for name, options in choices.items():
        if name not in known:
            raise ConfigError(f"choices: {name!r} cannot be searched. {did_you_mean(name, known)}")
        changes: list[dict[str, Any]] = [{name: each} for each in listed(name, options)]
        settled = dict.fromkeys(getattr(replace(config, **change), name) for change in changes)
        old = getattr(config, name)
        if edits := [
            Edit(_distance(old, new, traffic), ((name, new),)) for new in settled if new != old
        ]:
            space[name] = edits
    return space


def _distance(old: object, new: object, traffic: Traffic) -> float:
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(set(old) ^ set(new)) / 2
    if old is None and isinstance(new, float):
        # Any threshold from the client's timeout up is as good as none, so measure from there.
        return 0.5 + abs(math.log((new or TICK) / traffic.timeout))
    if isinstance(old, int | float) and isinstance(new, int | float) and old and new:
        return abs(math.log(new / old))
    return 1


def edits_of_size(space: Space, size: int) -> Iterator[Edit]:
    """Yield every edit of exactly `size` settings."""
    for options in combinations(space.values(), size):
        for parts in product(*options):
            yield Edit(sum(part.distance for part in parts), tuple(p.pairs[0] for p in parts))


def count_of_size(space: Space, size: int) -> int:
    return sum(math.prod(map(len, options)) for options in combinations(space.values(), size))
