"""The options that both kinds of comparison share, checked once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..core.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from .contain import Allow

T = TypeVar("T")

IGNORABLE = (
    "calls",
    "environment",
    "exceptions",
    "files",
    "globals",
    "output",
    "process",
    "sharing",
    "tails",
    "warnings",
)


@dataclass(frozen=True)
class SideEffect(Generic[T]):
    """Something outside a function's arguments that it may change, such as an outbox or a table.

    Attributes:
        capture: Returns its present state. It is called once first, and after every call.
        restore: Is given a copy of that first state, before every call and at the very end.
    """

    capture: Callable[[], T]
    restore: Callable[[T], object]

    def __post_init__(self) -> None:
        for name in ("capture", "restore"):
            if not callable(getattr(self, name)):
                raise ConfigError(f"SideEffect: {name} is {getattr(self, name)!r}, not a function.")


@dataclass(frozen=True)
class Named:
    """A helper given as `module:name`, which only the processes that run the code import."""

    name: str

    def __call__(self, *args: object) -> object:
        raise ConfigError(f"{self.name} is a name. Pass the function itself.")


@dataclass(frozen=True)
class Options:
    """See `DivergenceDiff`, which documents each of these."""

    max_examples: int | None = None
    replay_attempts: int = 3
    seed: int = 0
    timeout: float = 2.0
    max_memory_mb: int = 1024
    max_items: int = 500
    rtol: float | None = None
    atol: float | None = None
    compare_output: bool = False
    isolate: bool = False
    normalize: Callable[[Any], object] | None = None
    compare: Callable[[Any, Any], object] | None = None
    equivalence_proof: Callable[[Any, Any], object] | None = None
    strategies: Mapping[str, Any] = field(default_factory=dict)
    examples: tuple[Mapping[str, object], ...] = ()
    side_effects: Mapping[str, SideEffect[Any]] = field(default_factory=dict)
    allow: "Allow" = None  # type: ignore[assignment]
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        def require(name: str, holds: bool, what: str) -> None:
            if not holds:
                raise ConfigError(f"{name} is {getattr(self, name)!r}, but must be {what}.")

        for name in ("max_examples", "replay_attempts", "max_memory_mb", "max_items"):
            value = getattr(self, name)
            unset = name == "max_examples" and value is None
            require(name, unset or (type(value) is int and value > 0), "a whole number from 1 up")
        require("seed", type(self.seed) is int and abs(self.seed) < 2**63, "a 64-bit whole number")
        require("timeout", _is_amount(self.timeout) and self.timeout > 0, "seconds, above 0")
        for name in ("rtol", "atol"):
            value = getattr(self, name)
            require(name, value is None or _is_amount(value), "a finite number from 0 up")
        for name in ("compare_output", "isolate"):
            require(name, type(getattr(self, name)) is bool, "True or False")
        for name in ("normalize", "compare", "equivalence_proof"):
            value = getattr(self, name)
            require(name, value is None or callable(value), "a function")
        require("strategies", _is_table(self.strategies), "a dict of parameter names to strategies")
        require("examples", all(map(_is_table, self.examples)), "a list of dicts of arguments")
        effects = _is_table(self.side_effects) and all(
            type(effect).__name__ == "SideEffect" for effect in self.side_effects.values()
        )
        require("side_effects", effects, "a dict of names to SideEffect(capture, restore)")
        from .contain import Allow  # Not at the top: on Windows it cannot be imported.

        object.__setattr__(self, "allow", Allow.parse(self.allow))
        require("ignore", isinstance(self.ignore, list | tuple | set | frozenset), "a list")
        object.__setattr__(self, "ignore", tuple(self.ignore))
        for name in self.ignore:
            if name not in IGNORABLE:
                raise ConfigError(f"ignore has {name!r}. {did_you_mean(name, IGNORABLE)}")
        if self.compare_output and "output" in self.ignore:
            raise ConfigError('compare_output is set, but ignore has "output". Drop one of them.')
        if self.compare and (self.rtol is not None or self.atol is not None):
            raise ConfigError("compare= replaces rtol= and atol=. Apply the tolerance inside it.")


def _is_amount(value: object) -> bool:
    real = isinstance(value, int | float) and not isinstance(value, bool)
    return real and 0 <= value < math.inf  # type: ignore[operator]


def _is_table(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
