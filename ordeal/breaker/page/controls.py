"""The page's menus, and what each offers. The user's own value is always among the choices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from operator import ne
from typing import Any, NamedTuple

from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.traffic import Traffic
from ..config.values import ERRORS, name_errors, show


class Control(NamedTuple):
    """A menu. `values` are in the order shown; `spares` are those after `own`, the best first."""

    name: str
    label: str
    own: Any
    spares: Sequence[Any]
    words: Callable[[Any], str]

    @property
    def values(self) -> list[Any]:
        return sorted({self.own, *self.spares}, key=_order)

    def to_dict(self, group: str) -> dict[str, object]:
        values = self.values
        return {
            "label": self.label,
            "group": group,
            "labels": [self.words(value) for value in values],
            "slugs": [_slug(value) for value in values],
            "own": values.index(self.own),
        }


def _order(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    return (len(value), value) if isinstance(value, tuple) else -1 if value is None else value


def _slug(value: object) -> str:
    """Spell a value for the page's address."""
    if isinstance(value, tuple):
        return "-".join(value) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _records(errors: Sequence[str]) -> str:
    words = "HTTP 5xx only" if errors == ("http_5xx",) else name_errors(errors)
    words = words.replace("HTTP 5xx errors", "5xx").replace(" connections", "")
    return words[0].upper() + words[1:]


def _control(
    name: str,
    label: str,
    sources: Sequence[object],
    usual: Iterable[Any],
    words: Callable[[Any], str],
) -> Control:
    own, *fixed = (getattr(source, name) for source in sources)
    spares = [value for value in dict.fromkeys([*fixed, *usual]) if value != own]
    return Control(name, label, own, spares, words)


def _free_controls(configs: Sequence[BreakerConfig]) -> list[Control]:
    """Return the menus that can be combined at will."""
    thresholds = [None] if configs[0].failures_needed else [None, 2.0, 3.0]
    tie = {True: "Is a probe", False: "Is rejected (Resilience4j)"}
    return [
        _control(
            "records", "Exceptions recorded as failures", configs, [("http_5xx",), ERRORS], _records
        ),
        _control(
            "slow_call_threshold",
            "Slow-call threshold",
            configs,
            thresholds,
            lambda t: "Off" if t is None else show(t),
        ),
        _control("wait_open", "Wait in open state", configs, (5, 10, 30, 120), show),
        _control(
            "probe_at_boundary", "A call just as the wait ends", configs, tie, tie.__getitem__
        ),
    ]


def _shape_controls(configs: Sequence[BreakerConfig], traffic: Traffic) -> list[Control]:
    """Return the menus that are cut back first if the runs are long."""
    own = configs[0]
    unit = "call" if own.window_type == "count" else "second"
    window = _control("window_size", "Window size", configs, (10, 20, 5), lambda n: count(n, unit))
    if own.consecutive_failures:
        rule = [_control("consecutive_failures", "Failures in a row", configs, (3, 10, 5), str)]
    elif own.failure_count:
        rule = [
            window,
            _control("failure_count", "Failures in the window", configs, (10, 20, 5), str),
        ]
    else:
        rule = [
            window,
            _control("minimum_calls", "Minimum calls", configs, (5, 10, 20), str),
            _control(
                "failure_rate", "Failure rate", configs, (50, 30, 75), lambda rate: f"{rate:g}%"
            ),
        ]
    return [*rule, _control("timeout", "Client timeout", [traffic], (2, 5, 10), show)]


class Offer(NamedTuple):
    """The menus, and the combinations of the shaping ones that can be chosen.

    Attributes:
        worth: How many times the usual effort it may take, before the next is offered instead.
    """

    free: list[Control]
    shaping: list[Control]
    shapes: list[tuple[Any, ...]]
    worth: int


# Spares in each free menu, spares in each shaping one, whether those combine, and the worth.
_OFFERS = (
    (9, 2, True, 1),
    (9, 1, True, 1),
    (9, 2, False, 1),
    (9, 1, False, 3),
    (9, 0, False, 2),
    (1, 0, False, 2),
    (0, 0, False, 1),
)


def offers(configs: Sequence[BreakerConfig], traffic: Traffic) -> Iterator[Offer]:
    """Yield ever smaller offers. The first config is the user's."""
    *settings, tie = _free_controls(configs)
    for free_spares, spares, together, worth in _OFFERS:
        free = [each._replace(spares=each.spares[:free_spares]) for each in settings]
        menus = [
            each._replace(spares=each.spares[:spares]) for each in _shape_controls(configs, traffic)
        ]
        own = [menu.own for menu in menus]
        every = product(*(menu.values for menu in menus))
        shapes = [shape for shape in every if together or sum(map(ne, shape, own)) <= 1]
        yield Offer([*free, tie], menus, shapes, worth)
