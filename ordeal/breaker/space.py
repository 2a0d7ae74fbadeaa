"""The settings that a search may try, and what makes one change smaller than another.

A change is smaller if it touches fewer settings, and then if it moves them less, by ratio.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations, product
from typing import Any, NamedTuple

from ..core.errors import ConfigError, did_you_mean
from . import values
from .settings import CONFIG_CHECKS, ERRORS, BreakerConfig, Traffic

# These play no part until the breaker has tripped.
RECOVERY_SETTINGS = frozenset({"wait_open", "half_open_probes", "half_open_rule", "late_results"})


class Edit(NamedTuple):
    """New values for some settings."""

    distance: float
    pairs: tuple[tuple[str, object], ...]

    def then(self, other: "Edit") -> "Edit":
        return Edit(self.distance + other.distance, self.pairs + other.pairs)

    def apply(self, config: BreakerConfig) -> BreakerConfig:
        """Like `replace`, less the checks: each value has passed them, and they are slow."""
        changed = copy(config)
        vars(changed).update(self.pairs)
        return changed


Space = dict[str, list[Edit]]


def usual_choices(config: BreakerConfig, traffic: Traffic) -> dict[str, Sequence[object]]:
    """Return round values, with none so low that a stray failure or two would trip the breaker."""
    sets = [errors for size in range(4) for errors in combinations(ERRORS, size)]
    choices: dict[str, Sequence[object]] = {
        "records": [each for each in sets if set(each) > set(config.records)],
        "ignores": [each for each in sets if set(each) < set(config.ignores)],
        "wait_open": (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60),
        "half_open_probes": (1, 2, 3, 5, 10),
    }
    if config.consecutive_failures:
        return choices | {"consecutive_failures": _below(config.consecutive_failures, 2, 3, 5, 10)}
    sizes = (5, 10, 20, 50, 100, 200, 500, 1000)
    if config.window_type == "time":
        sizes = (2, 5, 10, 20, 30, 60, 120, 300)
    thresholds = 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20
    return choices | {
        "slow_call_threshold": [
            t for t in thresholds if 2 * traffic.latency <= t < traffic.timeout
        ],
        "window_size": sizes
        if config.window_type == "time"
        else _below(config.window_size, *sizes),
        "minimum_calls": _below(config.minimum_calls, 5, 10, 20, 50),
        "failure_rate": _below(config.failure_rate, 20, 30, 40, 50, 75),
        "slow_call_rate": _below(config.slow_call_rate, 20, 30, 40, 50, 75),
    }


def _below(limit: float, *options: int) -> list[int]:
    return [option for option in options if option < limit]


def build_space(
    config: BreakerConfig, traffic: Traffic, choices: Mapping[str, Iterable[object]]
) -> Space:
    """Check the choices, and return each setting's possible edits."""
    known = [name for name in CONFIG_CHECKS if name != "probe_at_boundary"]
    space: Space = {}
    for name, options in choices.items():
        if name not in known:
            raise ConfigError(f"choices: {name!r} cannot be searched. {did_you_mean(name, known)}")
        changes: list[dict[str, Any]] = [{name: each} for each in values.listed(name, options)]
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
        return 0.5 + abs(math.log((new or values.TICK) / traffic.timeout))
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
