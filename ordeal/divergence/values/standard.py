"""The standard library's value types, as the calls that make them."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .terms import (
    COMPLEX,
    DATE,
    DATETIME,
    DECIMAL,
    FRACTION,
    TIME,
    TIMEDELTA,
    TIMEZONE,
    Term,
    call,
    is_call,
)

Inner = Callable[[Any], Term]


def _clock(name: str, value: datetime | time, inner: Inner, *day: int) -> Term:
    extra: dict[str, Term] = {} if value.tzinfo is None else {"tzinfo": inner(value.tzinfo)}
    if value.fold:
        extra["fold"] = 1
    return call(name, *day, value.hour, value.minute, value.second, value.microsecond, **extra)


_BY_TYPE: dict[type, Callable[[Any, Inner], Term]] = {
    Decimal: lambda v, _: call(DECIMAL, str(v)),
    Fraction: lambda v, _: call(FRACTION, v.numerator, v.denominator),
    complex: lambda v, _: call(COMPLEX, v.real, v.imag),
    bytearray: lambda v, _: call("builtins:bytearray", bytes(v)),
    memoryview: lambda v, _: call("builtins:memoryview", v.tobytes()),
    range: lambda v, _: call("builtins:range", v.start, v.stop, v.step),
    slice: lambda v, inner: call("builtins:slice", inner(v.start), inner(v.stop), inner(v.step)),
    date: lambda v, _: call(DATE, v.year, v.month, v.day),
    time: lambda v, inner: _clock(TIME, v, inner),
    datetime: lambda v, inner: _clock(DATETIME, v, inner, v.year, v.month, v.day),
    timedelta: lambda v, _: call(TIMEDELTA, v.days, v.seconds, v.microseconds),
    timezone: lambda v, inner: call(TIMEZONE, inner(v.utcoffset(None))),
    re.Pattern: lambda v, _: call("re:compile", v.pattern, int(v.flags)),
    type(...): lambda v, _: ("name", "builtins:Ellipsis", ()),
    type(NotImplemented): lambda v, _: ("name", "builtins:NotImplemented", ()),
}
# Made from their own text. Matched by name, so that their modules need not be imported.
_BY_TEXT = {
    "UUID": "uuid",
    "PosixPath": "pathlib",
    "PurePosixPath": "pathlib",
    "PureWindowsPath": "pathlib",
    "ZoneInfo": "zoneinfo",
    "IPv4Address": "ipaddress",
    "IPv6Address": "ipaddress",
    "IPv4Network": "ipaddress",
    "IPv6Network": "ipaddress",
}


def standard(value: object, inner: Inner) -> Term | None:
    """Return the term for a standard value, or None if it is not one."""
    cls = type(value)
    if describe := _BY_TYPE.get(cls):
        return describe(value, inner)
    if (module := _BY_TEXT.get(cls.__name__)) and cls.__module__.startswith(module):
        return call(f"{module}:{cls.__name__}", str(value))
    return None


def number_in(term: Term) -> Any:
    """Return the number that a term stands for, or None. A bool is not a number."""
    if type(term) in (int, float):
        return term
    if is_call(term, DECIMAL):
        return Decimal(term[2][0])
    if is_call(term, FRACTION):
        return Fraction(*term[2])
    return complex(*term[2]) if is_call(term, COMPLEX) else None
