"""What instrumented code reports while it runs, and the signals that the search takes from it."""

import operator
from collections.abc import Callable
from datetime import date, datetime, timedelta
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
_NUMBERS = frozenset({int, float, Decimal, Fraction})
_TIMES = frozenset({date, datetime, timedelta})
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

    def clear(self) -> None:
        self.hits.clear()
        self.log.clear()
        self.late.clear()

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
        for site, how, left, right, result in log:
            gap = left - right if type(left) is int is type(right) else _gap(how, left, right)
            if gap is None:
                features.add(site * _SIGNS + (result is True))
                if result is (how == "In") and _is_table(how, left, right):
                    features.add(abs(hash((site, left))))
                continue
            feature = site * _SIGNS + (1 if gap == 0 else 0 if gap < 0 else 2)
            features.add(feature)
            if abs(gap) * 2 < nearest.get(feature, float("inf")):
                nearest[feature] = abs(gap)
                closer = True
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
        if kind in _TIMES and type(right) is kind:
            return float((left - right).total_seconds())
    except (ArithmeticError, ValueError, TypeError):
        pass
    return None
