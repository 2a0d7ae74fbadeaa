"""Shapes of numbers."""

import math
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

from ..values.standard import number_in
from ..values.terms import DECIMAL, Term, call, is_call
from .hints import Hints
from .shape import INVALID, Dice, Shape

# The units of the clock and the calendar, and the powers at which digits or bits run out.
_EDGES = (
    *(7, 12, 24, 28, 30, 31, 60, 360, 365, 366, 3600, 86_400),
    *(10**n for n in (2, 3, 4, 5, 6, 9, 12, 18, 24)),
    *(2**n for n in (7, 8, 10, 15, 16, 20, 30, 31, 32, 53, 63, 64)),
)
_STEPS = (1, -1, 1, -1, 2, -2, 3, -3, 5, -5, 10, -10, 100, -100)
_SPECIAL = (
    *(math.nan, math.inf, -math.inf, -0.0, sys.float_info.max, -sys.float_info.max, 5e-324),
    *(sys.float_info.min, sys.float_info.epsilon, 1e16, 1e-7, 1e22, 0.1 + 0.2, 1 / 3, 1e-12),
)
_SMALL_FIRST = (0, *(sign * n for n in range(1, 17) for sign in (1, -1)))


def _hinted(dice: Dice, pool: list[Any]) -> Any:
    """A constant from the code, or something that two of them make."""
    value, roll = dice.pick(pool), dice.random()
    if roll < 0.7:
        return value
    other = dice.pick(pool) if roll < 0.92 else dice.between(2, 12)
    return dice.pick((-value, value + other, value - other, value * other, value // (other or 1)))


class Integer(Shape):
    """Whole numbers from `low` to `high`, of which `origin` is the simplest."""

    def __init__(self, low: int | None = None, high: int | None = None, origin: int = 0) -> None:
        self.low = -math.inf if low is None else low
        self.high = math.inf if high is None else high
        self.origin = int(min(max(origin, self.low), self.high))

    def simplest(self) -> Term:
        return self.origin

    def _within(self, value: int, dice: Dice) -> int:
        low, high = self.low, self.high
        if low <= value <= high:
            return value
        if high - low == math.inf:
            return int(low + abs(value) if high == math.inf else high - abs(value))
        ends = (low, high, min(low + 1, high), max(high - 1, low))
        return int(dice.pick(ends) if dice.random() < 0.3 else dice.between(int(low), int(high)))

    def draw(self, dice: Dice) -> Term:
        value, roll = dice.again(int), dice.random()
        if value is not None:
            pass
        elif roll < 0.3 or (dice.plain and roll < 0.75):
            value = self.origin + dice.between(0 if dice.plain else -3, 10)
        elif roll < 0.55 and dice.hints.integers:
            value = _hinted(dice, dice.hints.integers) + dice.pick((0, 0, 0, 1, -1))
        elif roll < 0.7 or dice.plain:
            value = dice.between(1 if dice.plain else -30, 130)
        elif roll < 0.8:
            value = (dice.pick(_EDGES) + dice.pick((0, 0, 1, -1))) * dice.pick((1, 1, 1, -1))
        elif roll < 0.86:  # Round numbers, and those just short of rounding up to one.
            value = dice.between(1, 20) * 10 ** dice.between(1, 6) - dice.pick((0, 0, 1, 5))
        else:
            value = dice.getrandbits(dice.pick((9, 10, 12, 14, 16, 20, 24, 32, 48, 64, 128)))
            value = -value if dice.random() < 0.25 else value
        return dice.remember(self._within(value, dice))

    def align(self, term: Term) -> Term:
        return term if type(term) is int and self.low <= term <= self.high else INVALID

    def tweak(self, term: Term, dice: Dice) -> Term:
        roll = dice.random()
        if roll < 0.45 or term.bit_length() > 256:
            return self.draw(dice)
        if roll < 0.8:
            return self._within(term + dice.pick(_STEPS), dice)
        other = dice.pick(dice.hints.integers or _EDGES) or 1
        options = (-term, term * 2, term // 2, term * 10, term // 10, term + other, term - other)
        flipped = term ^ (1 << dice.between(0, 12))
        return self._within(dice.pick((*options, term - term % other, flipped)), dice)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        origin, distance = self.origin, term - self.origin
        if not distance:
            return ()
        sign = 1 if distance > 0 else -1
        known = sorted({n + d for n in hints.integers[:200] for d in (-1, 0, 1)}, key=abs)
        digits = len(str(abs(distance))) if distance.bit_length() < 4000 else 0
        leading = (abs(distance) // 10**k * 10**k for k in range(digits - 1, 0, -1))
        trailing = (abs(distance) % 10**k for k in range(1, digits))
        moduli = sorted({n for n in hints.integers[:40] if n > 2})
        candidates = (
            *(origin + step for step in _SMALL_FIRST),
            origin - distance,
            *known,
            *(origin + sign * (abs(distance) % m) for m in moduli),
            *(origin + sign * 10**k for k in range(2, digits)),
            *(origin + sign * part for part in (*trailing, *leading)),
            *(term - sign * (abs(distance) >> k) for k in range(1, distance.bit_length())),
            *(origin + step * sign for step in range(17, 128 if abs(distance) < 4096 else 0)),
            *(term - sign * m for m in moduli),
        )
        limit = self.rank(term)
        return (c for c in candidates if self.low <= c <= self.high and self.rank(c) < limit)

    def rank(self, term: Term) -> float:
        distance = term - self.origin
        return int(2 * abs(distance) - (distance > 0))

    def measure(self, term: Term) -> int:
        return int(term)

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        return int(min(max(round(amount), self.low), self.high))


def _draw_real(dice: Dice) -> float:
    """A number as people write them: few digits, and often exactly half way between two others."""
    roll = dice.random()
    if roll < 0.2:
        return float(dice.between(0 if dice.plain else -3, 10))
    if roll < 0.42 and dice.hints.reals:
        nudge = dice.pick((0, 0, 0, 0, 1, -1, 0.5, -0.5, 0.01, -0.01, 0.005, -0.005, 0.001, -0.001))
        return float(round(_hinted(dice, dice.hints.reals) + nudge, 12))
    sign = -1 if dice.random() < 0.15 and not dice.plain else 1
    scale = dice.pick((1, 10, 10, 100, 100, 100, 1000))
    if roll < 0.55:
        return float(sign * (dice.between(0, dice.pick((10, 300))) * 10 + 5) / (10 * scale))
    if roll < 0.62:
        return float(sign * dice.pick(_EDGES) - dice.pick((0, 0.5, 1)) / scale)
    return float(sign * dice.between(0, dice.pick((30, 300, 3000, 10**5, 10**7))) / scale)


def _simpler_reals(value: float, hints: Hints) -> Iterator[float]:
    yield from (0.0, 1.0, -1.0, 0.5, -0.5)
    if not math.isfinite(value):
        yield from (2.0, 1e6, 1e16, 1e308, math.inf, -math.inf)
        return
    sign = math.copysign(1, value)
    yield abs(value)
    yield from (float(n) for n in range(2, 11))
    yield from (sign * n / 10 for n in range(1, 100))
    yield from sorted(set(hints.reals[:200]), key=abs)
    yield from (sign * 10.0**power for power in range(1, 309) if 10.0**power < abs(value))
    yield from (float(f"{value:.{digits}g}") for digits in range(1, 17))
    whole = math.trunc(value)
    fraction = round(value - whole, 12)
    for smaller in Integer().smaller(whole, hints) if abs(whole) < 2**70 else ():
        yield round(smaller + fraction, 12)
    yield from (sign * n / 100 for n in range(1, 100))
    yield from (value / 10, value / 2)


def _real_rank(value: float, places: int) -> float:
    if not math.isfinite(value):
        return 1e308 if value != value else 1e307 + (value < 0) * 1e306
    negative = math.copysign(1, value) < 0
    return min(2 * abs(value) + negative / 2 + 20.0 * places**3, 1e306)


class Real(Shape):
    """Floats, with NaN and the infinities unless bounds rule them out."""

    def __init__(self, low: float = -math.inf, high: float = math.inf, nan: bool = True) -> None:
        self.low, self.high, self.nan = low, high, nan

    def _holds(self, value: float) -> bool:
        return self.low <= value <= self.high or (self.nan and value != value)

    def simplest(self) -> Term:
        return float(min(max(0.0, self.low), self.high))

    def draw(self, dice: Dice) -> Term:
        value, roll = dice.again(float), dice.random()
        if value is not None:
            pass
        elif roll < 0.78 or dice.plain:
            value = _draw_real(dice)
        elif roll < 0.88:
            value = dice.pick(_SPECIAL[:3] if roll < 0.84 else _SPECIAL)
        elif roll < 0.97:
            value = dice.uniform(-1, 1) * 10.0 ** dice.pick((0, 0, 1, 2, 3, 6, 9, 17, 30, -3, -9))
        else:
            (value,) = struct.unpack("d", dice.randbytes(8))
            value = math.nan if value != value else value
        if not self._holds(value):
            low, high = max(self.low, -1e300), min(self.high, 1e300)
            value = dice.pick((low, high, dice.uniform(low, high), dice.uniform(low, high)))
        return dice.remember(float(value))

    def align(self, term: Term) -> Term:
        if type(term) is int and abs(term) < 1e300:
            term = float(term)
        return term if type(term) is float and self._holds(term) else INVALID

    def tweak(self, term: Term, dice: Dice) -> Term:
        if dice.random() < 0.5 or not math.isfinite(term):
            return self.draw(dice)
        step = dice.pick(_STEPS) / dice.pick((1, 1, 10, 100, 1000))
        options = (round(term + step, 12), round(term + step, 12), -term, term * 10, term / 2)
        beside = (math.nextafter(term, math.inf), math.nextafter(term, -math.inf))
        return self.align(dice.pick((*options, *beside, round(term, dice.between(0, 2)))))

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        limit = self.rank(term)
        candidates = chain([self.simplest()], _simpler_reals(term, hints)) if limit else ()
        return (c for c in candidates if self._holds(c) and self.rank(c) < limit)

    def rank(self, term: Term) -> float:
        finite = math.isfinite(term)
        places = -int(Decimal(repr(term)).normalize().as_tuple().exponent) if finite else 0
        return _real_rank(term, max(places, 0))

    def measure(self, term: Term) -> float | None:
        return float(term) if math.isfinite(term) else None

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        # Solving leaves noise in the last digits, and the boundary is nearly always a tidy number.
        return self.align(float(f"{amount:.12g}") if abs(amount) < 1e300 else term)


class Fixed(Shape):
    """Decimals."""

    _SPECIAL = ("NaN", "Infinity", "-Infinity", "-0", "sNaN", "0.00", "1E+3", "1E-30", "1E+30")

    @staticmethod
    def _term(value: float, places: int | None = None) -> Term:
        if not math.isfinite(value):
            return call(DECIMAL, str(Decimal(value)))
        text = repr(value).removesuffix(".0") if places is None else f"{value:.{places}f}"
        return call(DECIMAL, str(Decimal(text)))

    def simplest(self) -> Term:
        return call(DECIMAL, "0")

    def draw(self, dice: Dice) -> Term:
        roll = dice.random()
        if roll < 0.06 and not dice.plain:
            return call(DECIMAL, dice.pick(self._SPECIAL))
        if roll < 0.1 and not dice.plain:
            return call(DECIMAL, f"{dice.between(0, 999)}.{dice.getrandbits(dice.pick((16, 100)))}")
        earlier = dice.again(float)
        value = dice.remember(_draw_real(dice) if earlier is None else earlier)
        return self._term(value, 2 if roll > 0.7 else None)

    def align(self, term: Term) -> Term:
        if type(term) in (int, float):
            return self._term(float(term)) if abs(term) < 1e300 else INVALID
        return term if is_call(term, DECIMAL) else INVALID

    def tweak(self, term: Term, dice: Dice) -> Term:
        value = self.measure(term)
        if value is None or dice.random() < 0.5:
            return self.draw(dice)
        step = dice.pick(_STEPS) / dice.pick((1, 10, 100, 100, 1000))
        return self._term(round(dice.pick((value + step, value + step, -value, value / 2)), 9))

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        value, limit = self.measure(term), self.rank(term)
        reals = _simpler_reals(math.nan if value is None else value, hints)
        candidates = map(self._term, (*reals, *([] if value is None else [value])))
        return (candidate for candidate in candidates if self.rank(candidate) < limit)

    def rank(self, term: Term) -> float:
        exponent, value = number_in(term).as_tuple().exponent, self.measure(term)
        return 1e308 if value is None else _real_rank(value, abs(exponent))

    def measure(self, term: Term) -> float | None:
        with suppress(ValueError):
            if math.isfinite(value := float(term[2][0])):
                return value
        return None

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        return self._term(float(f"{amount:.12g}")) if abs(amount) < 1e300 else INVALID

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        if is_call(have, DECIMAL) and self.measure(have) == self.measure(term):
            yield self.adopt(want)
