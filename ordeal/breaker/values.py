"""Checks on single settings, and the change between seconds and the model's milliseconds."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TypeVar

from ..core.errors import ConfigError, did_you_mean

T = TypeVar("T", bound=str)
Kind = TypeVar("Kind")

TICK = 0.001
MAX_SECONDS = 366 * 86_400
MAX_COUNT = 10_000_000


def millis(seconds: float) -> int:
    return round(seconds * 1000)


def show(seconds: float) -> str:
    """Write a time for a person: `12.1 s`."""
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + " s"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def refusal(name: str, value: object, problem: str) -> ConfigError:
    """Every message starts with the field's name, so that a loader can put its table in front."""
    shown = "too large" if isinstance(value, int) and abs(value) > 1e30 else reprlib.repr(value)
    return ConfigError(f"{name} is {shown}: {problem}")


def _number(name: str, value: object, least: float, most: float, expected: str) -> float:
    if not isinstance(value, bool) and isinstance(value, float | int | Real):
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
        if least <= number <= most:  # NaN fails both.
            return number
    plain = ", with no quotes or unit" if isinstance(value, str) else ""
    raise refusal(name, value, f"expected {expected}{plain}.")


def seconds(name: str, value: object, least: float = 0) -> float:
    """Return a time, rounded to the millisecond."""
    expected = f"a number of seconds from {least} to {MAX_SECONDS:,} (a year)"
    return millis(_number(name, value, least, MAX_SECONDS, expected)) / 1000


def percent(name: str, value: object) -> float:
    return _number(name, value, 1, 100, "a percentage from 1 to 100, such as 50 for one half")


def count(name: str, value: object) -> int:
    expected = f"a whole number from 1 to {MAX_COUNT:,}"
    number = _number(name, value, 1, MAX_COUNT, expected)
    if not number.is_integer():
        raise refusal(name, value, f"expected {expected}.")
    return int(number)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise refusal(name, value, "expected true or false.")
    return value


def choice(name: str, value: object, choices: Sequence[T]) -> T:
    if isinstance(value, str):
        spelt = value.strip().lower().replace("-", "_").replace(" ", "_")
        for known in choices:
            if known == spelt:
                return known
    hint = did_you_mean(value[:100] if isinstance(value, str) else "", choices)
    raise refusal(name, value, f"not allowed. {hint}")


def listed(name: str, value: object) -> list[object]:
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        raise refusal(name, value, "expected a list.")
    return list(value)


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise refusal(name, value, f"expected {kind.__name__}(...).")
    return value
