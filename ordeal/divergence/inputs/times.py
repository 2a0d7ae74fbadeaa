"""Shapes of dates and times, drawn mostly from where calendars go wrong."""

from calendar import monthrange
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from ..values.standard import standard
from ..values.terms import DATE, DATETIME, TIME, TIMEDELTA, TIMEZONE, Term, call, is_call, keyword
from .containers import Record
from .hints import Hints
from .numbers import Integer
from .shape import INVALID, Choice, Dice, Shape

_YEARS = (
    1,
    4,
    100,
    400,
    999,
    1600,
    1899,
    1900,
    1969,
    1970,
    1999,
    2000,
    2038,
    2100,
    2400,
    9998,
    9999,
)
_DAYS = (
    (1, 1),
    (1, 2),
    (1, 3),
    (1, 31),
    (2, 28),
    (2, 29),
    (2, 29),
    (3, 1),
    (12, 29),
    (12, 30),
    (12, 31),
)
_DAY = (Integer(1, 9999, 2000), Integer(1, 12, 1), Integer(1, 31, 1))
_CLOCK = (Integer(0, 23), Integer(0, 59), Integer(0, 59), Integer(0, 999_999))
_CLOCKS = ((0, 0, 0, 0), (0, 0, 0, 0), (12, 0, 0, 0), (23, 59, 59, 0), (23, 59, 59, 999_999))
_SECONDS = (1, 30, 59, 60, 90, 1800, 3599, 3600, 43_200, 86_399)
ZONES = Choice(
    keyword("tzinfo", call(TIMEZONE, standard(timedelta(hours=hours), repr)))
    for hours in (0, 1, -5, 5.5, 14)
)


def _draw_clock(dice: Dice) -> tuple[int, ...]:
    if dice.random() < 0.35:
        return dice.pick(_CLOCKS)  # type: ignore[no-any-return]
    given = dice.pick((1, 2, 2, 3, 4))
    return tuple(field.draw(dice) if i < given else 0 for i, field in enumerate(_CLOCK))


def _draw_day(dice: Dice) -> tuple[int, ...]:
    earlier = dice.recent.get(date)
    if (
        earlier and dice.random() < 0.55
    ):  # Two dates in one input are usually close, or years apart.
        other = dice.pick(earlier)
        if dice.random() < 0.3:
            year = min(max(other.year + _offset(dice) % 100 * dice.pick((1, -1)), 1), 9999)
            other = date(year, other.month, min(other.day, monthrange(year, other.month)[1]))
            shift = dice.pick((0, 0, 1, -1))
        else:
            shift = _offset(dice) * dice.pick((1, 1, -1))
        day = date.fromordinal(min(max(other.toordinal() + shift, 1), date.max.toordinal()))
    elif dice.random() < 0.2 and (known := dice.hints.others.get(DATE)):
        day = date(*dice.pick(known)[2])
    else:
        roll = dice.random()
        year = (
            dice.pick(_YEARS)
            if roll < 0.3
            else _DAY[0].draw(dice)
            if roll < 0.4
            else dice.between(1995, 2032)
        )
        month, number = (
            dice.between(1, 12),
            dice.pick((1, 31, 30, dice.between(1, 31), dice.between(1, 31))),
        )
        if dice.random() < 0.35:
            month, number = dice.pick(_DAYS)
        day = date(year, month, min(number, monthrange(year, month)[1]))
    dice.remember(day)
    return day.year, day.month, day.day


def _offset(dice: Dice) -> int:
    if dice.hints.integers and dice.random() < 0.4:
        return int(abs(dice.pick(dice.hints.integers)) % 40_000 + dice.pick((0, 0, 1, -1)))
    return int(dice.pick((0, 1, 2, 6, 7, 28, 30, 31, 365, 366, dice.between(0, 60))))


class Moment(Record):
    """A date, or a datetime, naive or in one of a few zones."""

    def __init__(self, name: str, aware: bool = False) -> None:
        clock = _CLOCK if name == DATETIME else ()
        super().__init__("call", name, (*_DAY, *clock, *([ZONES] if aware else [])))
        self._numbers = len(_DAY) + len(clock)

    def draw(self, dice: Dice) -> Term:
        clock = _draw_clock(dice) if self.head == DATETIME else ()
        zone = (field.draw(dice) for field in self.fields[self._numbers :])
        return ("call", self.head, (*_draw_day(dice), *clock, *zone))

    def mend(self, term: Term) -> Term:
        year, month, day, *rest = term[2]
        return ("call", self.head, (year, month, min(day, monthrange(year, month)[1]), *rest))

    def tweak(self, term: Term, dice: Dice) -> Term:
        if dice.random() < 0.3:
            return self.moved(term, self.measure(term) + _offset(dice) * dice.pick((1, -1)), dice)
        return super().tweak(term, dice)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        yield self.simplest()
        _, month, day, *rest = term[2]
        # A weekday or a week number ties the three fields together, so they must move together.
        for other in (2000, 2001, 2002, 2003, 2004, 2005, 2100, 1900):
            for days in ((1, 1), (1, 2), (1, 3), (1, 31), (month, 1), (month, day), (12, 31)):
                yield self.mend(("call", self.head, (other, *days, *rest)))
        for number in range(4, 8):
            yield ("call", self.head, (2000, 1, number, *rest))

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        """The code may have compared the whole, or only its date or its time."""
        yield from super().absorb(term, have, want, dice)
        for name, start, stop in ((DATE, 0, 3), (TIME, 3, 7)):
            if is_call(have, name) and is_call(want, name) and term[2][start:stop] == have[2]:
                yield self.adopt((*term[:2], term[2][:start] + want[2] + term[2][stop:]))

    def measure(self, term: Term) -> int | float:
        """Days."""
        since = datetime(*term[2][: self._numbers]) - datetime.min
        return since.days if self.head == DATE else since / timedelta(days=1)

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        try:
            seconds = round(amount) * 86400 if self.head == DATE else round(amount * 86400)
            moment = datetime.min + timedelta(seconds=seconds)
        except OverflowError:
            return INVALID
        fields = (*moment.timetuple()[:6], *term[2][6:7])[: self._numbers]
        return ("call", self.head, (*fields, *term[2][self._numbers :]))


class Clock(Record):
    def __init__(self) -> None:
        super().__init__("call", TIME, _CLOCK)

    def draw(self, dice: Dice) -> Term:
        return call(TIME, *_draw_clock(dice))


class Span(Record):
    """A timedelta."""

    def __init__(self) -> None:
        days = Integer(-999_999_999, 999_999_999)
        super().__init__("call", TIMEDELTA, (days, Integer(0, 86_399), Integer(0, 999_999)))

    def draw(self, dice: Dice) -> Term:
        roll = dice.random()
        if roll < 0.2 and (known := dice.hints.others.get(TIMEDELTA)):
            return self.moved(INVALID, self.measure(dice.pick(known)) + dice.pick((0, 1, -1)), dice)
        if roll < 0.35:
            return super().draw(dice)
        amount = dice.pick(_SECONDS) if roll < 0.5 else Integer(-(10**7), 10**7).draw(dice)
        unit = dice.pick((1, 1, 1, 60, 3600, 86_400, 86_400, 0.5, 0.001))
        return self.moved(INVALID, amount * unit, dice)

    def measure(self, term: Term) -> float:
        """Seconds."""
        return timedelta(*term[2]).total_seconds()

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        try:
            return standard(timedelta(seconds=amount), repr)
        except OverflowError:
            return self.simplest()


def shape_for(term: Term) -> Shape | None:
    """Return the shape that a date or time belongs to."""
    if is_call(term, DATE) or is_call(term, DATETIME):
        return Moment(term[1], aware=len(term[2]) > 7)
    return Clock() if is_call(term, TIME) else Span() if is_call(term, TIMEDELTA) else None
