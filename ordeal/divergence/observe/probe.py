"""What instrumented code reports while it runs, and the signals that the search takes from it."""

import operator
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

from ..values.names import Names
from ..values.standard import standard
from ..values.terms import Term, node, packed

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "In": lambda item, container: item in container,
    "NotIn": lambda item, container: item not in container,
}
_LOGGED = 48  # Comparisons kept in full for each call. After that, the last at each site.
_SIGNS = 4
_PART = 1 << 32  # Added to a site, for each further part of what it compares.
_NUMBERS = frozenset({int, float, Decimal, Fraction})
_TIMES = frozenset({date, datetime, time, timedelta})
_HOLDERS = (dict, set, frozenset, list, tuple)


class Comparison(NamedTuple):
    """Two values that the code set against each other.

    Attributes:
        kind: "order" for quantities, "equal" for other values, "member" when `right` is a list
            of what `left` was looked for in, and "part" when `left` was looked for in text.
        gap: `left - right`, for quantities.
    """

    site: int
    kind: str
    left: Term
    right: Term
    gap: int | float | None


class Signals(NamedTuple):
    """What one call touched.

    Attributes:
        features: Statements and branches taken (negative), and how comparisons came out.
        closer: Some comparison came nearer to equality than ever before.
        comparisons: Only when asked for, or when the features are new.
    """

    features: frozenset[int]
    closer: bool
    comparisons: tuple[Comparison, ...] | None


class Probe:
    """Instrumented code calls these methods, each of which does the original work too."""

    def __init__(self) -> None:
        self.hits: set[int] = set()
        self.hit = self.hits.add
        self.log: list[tuple[int, str, Any, Any, Any]] = []
        self.late: dict[int, tuple[int, str, Any, Any, Any]] = {}
        self.held: Any = None
        self.unseen: list[tuple[str, tuple[Any, ...]]] = []

    def clear(self) -> None:
        self.hits.clear()
        self.log.clear()
        self.late.clear()
        self.unseen.clear()

    def _record(self, site: int, how: str, left: Any, right: Any, result: Any) -> None:
        if len(self.log) < _LOGGED:
            self.log.append((site, how, left, right, result))
        else:
            self.late[site] = (site, how, left, right, result)

    def compare(self, site: int, how: str, left: Any, right: Any) -> Any:
        result = OPERATORS[how](left, right)
        if len(self.log) < _LOGGED:  # As `_record`, without a second call in the hottest path.
            self.log.append((site, how, left, right, result))
        else:
            self.late[site] = (site, how, left, right, result)
        self.held = right  # The next link of a chain, `a < b < c`, starts from it.
        return result

    def item(self, site: int, holder: Any, key: Any) -> Any:
        if type(holder) is dict and type(key) in (str, int):
            self._record(site, "In", key, holder, key in holder)
        return holder[key]

    def remainder(self, site: int, left: Any, right: Any) -> Any:
        result = left % right
        if type(result) is int and type(right) is int and right > 2:
            self._record(site, "Eq", result, 0, None)
        return result

    def subject(self, site: int, value: Any, patterns: tuple[Any, ...]) -> Any:
        """Record a `match` as comparisons. Each pattern is a constant, a tuple or `...`."""
        pending = [(value, pattern) for pattern in patterns]
        for index, (part, pattern) in enumerate(pending):
            place = site + index * _PART
            if type(pattern) is not tuple:
                if pattern is not ... and type(part) is type(pattern):
                    self._record(place, "Eq", part, pattern, part == pattern)
            elif type(part) in (tuple, list):
                self._record(place, "Eq", len(part), len(pattern), None)
                pending += zip(part, pattern, strict=False)
        return value

    def effect(self, name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Note a call whose effect on the process is neither observed nor undone."""
        if len(self.unseen) < _LOGGED:
            self.unseen.append((name, (*args, *kwargs.values())))
        return function(*args, **kwargs)

    def call(self, site: int, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        owner = getattr(function, "__self__", None)
        if (function is min or function is max) and len(args) == 2:
            self._record(site, "Lt", args[0], args[1], None)
        elif not args or type(owner) not in (dict, str, bytes):
            self.hits.add(site * _SIGNS + (result is None or result is False))
        elif type(owner) is dict:
            self._record(site, "In", args[0], owner, args[0] in owner)
        else:
            for part in args[0][:8] if type(args[0]) is tuple else args[:1]:
                if type(part) is type(owner):
                    found = result if type(result) is bool else part in owner  # type: ignore[operator]
                    self._record(site, "In", part, owner, found)
        return result


PROBE = Probe()


class Reader:
    """Turns the probe's log into signals, remembering what one side has already shown."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._paths: set[int] = set()
        self._nearest: dict[int, Any] = {}

    def read(self, detail: bool) -> Signals:
        features, closer, nearest = PROBE.hits, False, self._nearest
        log = [*PROBE.log, *PROBE.late.values()]
        for site, how, left, right, result in log:  # It grows, by the parts of what was compared.
            if type(left) in (tuple, list) and type(right) is type(left) and not how.endswith("In"):
                features.add(site * _SIGNS + (result is True))
                if decisive := _decisive(site, left, right):
                    log.append((decisive[0], "Eq", *decisive[1:], decisive[1] == decisive[2]))
                continue
            gap = left - right if type(left) is int is type(right) else _gap(how, left, right)
            if gap is None:
                features.add(site * _SIGNS + (result is True))
                if type(left) is int and (near := _nearest(how, left, right)) is not None:
                    log.append((site + _PART, "Eq", left, near, None))
                if result is (how == "In") and _is_table(how, left, right):
                    features.add(abs(hash((site, left))))
                continue
            feature = site * _SIGNS + (1 if gap == 0 else 0 if gap < 0 else 2)
            features.add(feature)
            if abs(gap) * 2 < nearest.get(feature, float("inf")):
                nearest[feature] = abs(gap)
                closer = True
        # How far a loop got is progress too.
        features.add(_PART * _PART + min(len(PROBE.log), 8 + len(PROBE.log).bit_length()))
        frozen = frozenset(features)
        if not detail and hash(frozen) in self._paths:
            return Signals(frozen, closer, None)
        self._paths.add(hash(frozen))
        described = (self._describe(*entry[:4]) for entry in log)
        return Signals(frozen, closer, tuple(filter(None, described)))

    def _describe(self, site: int, how: str, left: Any, right: Any) -> Comparison | None:
        if (a := self._simple(left)) is None:
            return None
        if how.endswith("In") and isinstance(right, _HOLDERS):
            members = [self._simple(member) for member in islice(right, 400)]
            known = sorted((member for member in members if member is not None), key=packed)
            return Comparison(site, "member", a, node("list", known), None)
        if (b := self._simple(right)) is None:
            return None
        if how.endswith("In"):
            return Comparison(site, "part", a, b, None)
        gap = _gap(how, left, right)
        return Comparison(site, "equal" if gap is None else "order", a, b, gap)

    def _simple(self, value: Any) -> Term | None:
        """Return a small value's term, without running any of the user's code."""
        kind = type(value)
        if kind in (int, float, bool):
            return value
        if kind in (str, bytes):
            return value if len(value) <= 500 else None
        if kind in _NUMBERS or kind in _TIMES:
            return standard(value, lambda _: None)
        if isinstance(value, Enum):
            return node("name", head=f"{self._names.label(kind)}.{value._name_}")
        if kind in (tuple, list) and len(value) <= 8:
            parts = [None if type(v) in (tuple, list) else self._simple(v) for v in value]
            return None if None in parts else node(kind.__name__, parts)
        return None


def unseen_outcomes(site: int, seen: set[int], quantity: bool) -> bool:
    """Whether a comparison can still come out in a way that it has not yet."""
    return any(site * _SIGNS + sign not in seen for sign in range(3 if quantity else 2))


def _decisive(site: int, left: Any, right: Any) -> tuple[int, Any, Any] | None:
    """Return the elements that settle a comparison of short sequences, with a site of their own."""
    for index, (a, b) in enumerate(zip(left[:8], right[:8], strict=False), 1):
        if type(a) not in (int, str, float) or type(b) is not type(a):
            break
        if a != b or index == len(right):
            return site + index * _PART, a, b
    return None


def _nearest(how: str, item: int, holder: Any) -> int | None:
    """Return the member that a number came closest to, in a small constant collection."""
    if type(holder) is range:
        holder = (holder.start, holder.stop)
    if not _is_table(how, item, holder):
        return None
    members = [member for member in holder if type(member) is int]
    return min(members, key=lambda member: abs(member - item), default=None)


def _is_table(how: str, item: Any, holder: Any) -> bool:
    """Whether it matters which member of a small, constant collection matched."""
    fixed = how.endswith("In") and type(holder) in (tuple, frozenset)
    return fixed and type(item) in (str, int) and len(holder) <= 32


def _gap(how: str, left: Any, right: Any) -> int | float | None:
    kind = type(left)
    if kind is str or how.endswith("In"):
        return None
    try:
        if kind is int and type(right) is int:
            return int(left - right)
        if kind in _NUMBERS and type(right) in _NUMBERS:
            gap = float(left) - float(right)
            return gap if gap - gap == 0 else None
        if kind is time and type(right) is time:
            left, right = (datetime.combine(date.min, clock) for clock in (left, right))
            return float((left - right).total_seconds())
        if kind in _TIMES and type(right) is kind:
            return float((left - right).total_seconds())
    except (ArithmeticError, ValueError, TypeError):
        pass
    return None
