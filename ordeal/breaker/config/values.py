"""The kinds of value that settings take, and the change between seconds and milliseconds."""

import reprlib
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar, get_args

from msgspec import Meta

from ...core.errors import ConfigError
from ...core.validate import convert, validate_fields

T = TypeVar("T")

TICK = 0.001
MAX_SECONDS = 366 * 86_400

Time = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Period = Annotated[float, Meta(ge=TICK, le=MAX_SECONDS)]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
CountOrZero = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Percent = Annotated[float, Meta(ge=1, le=100)]
Multiplier = Annotated[float, Meta(gt=0, le=1e9)]
Jitter = Annotated[float, Meta(ge=0, lt=1)]
Spacing = Literal["even", "random"]

# What the dependency can do wrong.
Error = Literal["http_5xx", "timeout", "refused"]
# Those, and the ways in which the caller's own side turns a call away.
Setback = Literal["http_5xx", "timeout", "refused", "rejected", "bulkhead_full", "rate_limited"]

ERRORS: tuple[Error, ...] = get_args(Error)
SETBACKS: tuple[Setback, ...] = get_args(Setback)
ERROR_WORDS = {
    "http_5xx": "HTTP 5xx errors",
    "timeout": "timeouts",
    "refused": "refused connections",
    "rejected": "the breaker's rejections",
    "bulkhead_full": "the bulkhead's rejections",
    "rate_limited": "the rate limiter's rejections",
}


class Unset(float):
    """A default that can be told from the same number given on purpose."""


def millis(seconds: float) -> int:
    return round(seconds * 1000)


def show(seconds: float) -> str:
    """Write a time for a person: `12.1 s`."""
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + " s"


def show_wait(wait: float, multiplier: float, most: float | None, jitter: float) -> str:
    details = []
    if multiplier != 1:
        details.append(f"times {multiplier:g} each time")
    if most:
        details.append(f"at most {show(most)}")
    if jitter:
        details.append(f"give or take {100 * jitter:g}%")
    return f"{show(wait)} ({', '.join(details)})" if details else show(wait)


def name_errors(named: Sequence[str]) -> str:
    if tuple(named) == ERRORS:
        return "every exception"
    return " and ".join(ERROR_WORDS[error] for error in named) or "nothing"


def refusal(name: str, value: object, problem: str) -> ConfigError:
    """Every message starts with the field's name, so that a loader can put its table in front."""
    return ConfigError(f"{name} is {reprlib.repr(value)}: {problem}")


def store(settings: object, name: str, value: object) -> None:
    object.__setattr__(settings, name, value)


def settle(settings: Any, *, times: Iterable[str] = ()) -> None:
    """Check a frozen dataclass, whatever the case of its words, and round its `times`."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if isinstance(value, str):
            store(settings, field.name, _spelt(value))
        elif isinstance(value, float) and value is not field.default and value.is_integer():
            store(settings, field.name, int(value))
    validate_fields(settings)
    for name in times:
        value = getattr(settings, name)
        if isinstance(value, int | float) and not isinstance(value, Unset):
            store(settings, name, millis(value) / 1000)


def _spelt(word: object) -> object:
    if not isinstance(word, str):
        return word
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def some_of(name: str, value: object, known: tuple[T, ...]) -> tuple[T, ...]:
    """Read a list of words, a single one, or "all". They come back in the order of `known`."""
    words = [value] if isinstance(value, str) else listed(name, value)
    allowed: Any = Literal[(*known, "all")]
    named = {convert(_spelt(word), allowed, key=name) for word in words}
    return tuple(word for word in known if word in named or "all" in named)


def listed(name: str, value: object) -> list[Any]:
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        raise refusal(name, value, "expected a list.")
    return list(value)


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise refusal(name, value, f"expected {kind.__name__}(...).")
    return value


def changed(settings: T, **values: object) -> T:
    """Like `replace`, less the checks, which are slow. For values that have passed them."""
    result = copy(settings)
    vars(result).update(values)
    return result
