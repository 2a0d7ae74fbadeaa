"""What the user says about a Spring application, beyond its files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....core.validate import convert
from ..values import SETBACKS, Period, Setback, some_of
from .classes import plain_name
from .keys import AROUND, Module
from .properties import relaxed

Choice = str | bool | None

NAMES = tuple(module.option for module in AROUND)


@dataclass(frozen=True)
class Options:
    """The arguments of `BreakerConfig.from_spring`.

    Attributes:
        around: For each of NAMES, the choice for every breaker, or one for each by name.
        outcomes: Those that a verdict can meet. No guess is tried about the others.
    """

    profiles: Sequence[str] | None
    exceptions: Mapping[str, Collection[Setback]]
    timeout: float | None
    around: Mapping[str, Choice | Mapping[str, Choice]]
    outcomes: Collection[Setback] = SETBACKS

    @classmethod
    def of(
        cls, *, profiles: Any = None, exceptions: Any = None, timeout: Any = None, **around: Any
    ) -> "Options":
        if isinstance(profiles, str):
            profiles = profiles.split(",")
        if profiles is not None:
            profiles = [name.strip() for name in convert(profiles, list[str], key="profiles")]
        classes = {
            plain_name(name): some_of(f'exceptions."{name}"', errors, SETBACKS)
            for name, errors in _dotted(convert(exceptions or {}, dict[str, Any], key="exceptions"))
        }
        kind: Any = str | bool | dict[str, str | bool] | None
        chosen = {name: convert(value, kind, key=name) for name, value in around.items()}
        limit = None if timeout is None else convert(timeout, Period, key="timeout")
        return cls(profiles, classes, limit, chosen)

    def choice(self, module: Module, breaker: str) -> Choice:
        given = self.around.get(module.option)
        if isinstance(given, Mapping):
            return {relaxed(name): each for name, each in given.items()}.get(relaxed(breaker))
        return given


def _dotted(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return class names, which TOML splits into tables at each dot unless they are quoted."""
    pairs = []
    for key, value in table.items():
        if isinstance(value, dict):
            pairs += [(f"{key}.{rest}", leaf) for rest, leaf in _dotted(value)]
        else:
            pairs.append((key, value))
    return pairs
