"""Where two runs of a program first differ, and what that difference is worth. It is pure."""

import marshal
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..observe.compare import Comparator, Difference
from ..values.terms import Term, node, packed, tag_of
from .runs import UNSEEN, Key, Run

NOTHING: Term = ("note", "nothing", ())

# What comes of calling code with what it was never meant to take.
_MISUSE = ("TypeError", "AttributeError", "NameError", "ImportError", "ModuleNotFoundError")
_ORDER = {"inner": 1, "files": 2, "printed": 3, "environment": 4}

Events = Mapping[Key, list[bytes]]


@dataclass(frozen=True)
class Lenient(Comparator):
    """What either side did not look at matches anything, as does an attribute that one lacks."""

    def compare(self, old: Term, new: Term) -> Difference | None:
        if type(old) is tuple or type(new) is tuple:
            if UNSEEN in (old, new):
                return None
            tags = tag_of(old), tag_of(new)
            if {*tags} <= {"error", "accident"} and old[1] == new[1]:
                if "accident" in tags or (found := self._sequence(old[2][:1], new[2][:1])):
                    return None if "accident" in tags else Difference("", old, new)
                found = self._sequence(old[2][1:], new[2][1:])
                return found and found._replace(path=found.path.removeprefix("[0]"))
            if tags == ("object", "object"):
                shared = {f[1] for f in old[2]} & {f[1] for f in new[2]}
                old, new = (
                    node("object", (f for f in side[2] if f[1] in shared), side[1])
                    for side in (old, new)
                )
        return super().compare(old, new)


class Finding(NamedTuple):
    """`old` and `new` are what each side had at `key`, the `turn`th time that it came there."""

    key: Key
    turn: int
    old: Term
    new: Term
    difference: Difference

    @property
    def nature(self) -> tuple[object, ...]:
        """What shrinking must keep, or it would slide to some other difference."""
        errors = [term[:2] for term in self.difference[1:] if tag_of(term) in ("error", "accident")]
        return ("value" if self.key.kind == "result" else self.key.kind, *errors)

    @property
    def is_misuse(self) -> bool:
        """Whether a side tripped over a value of the wrong type, or a name that it lacks."""
        return any(map(_is_misuse, self.difference[1:]))

    @property
    def mends_a_crash(self) -> bool:
        """Whether only the base tripped, and in its own code: not for want of a new name."""
        _, old, new = self.difference
        return _is_misuse(old) and old[2][1:] == (True,) and not _is_misuse(new)

    @property
    def is_exhaustion(self) -> bool:
        """How deep the stack gets depends on how code is split into functions."""
        return any(tag_of(t) and t[1].endswith(":RecursionError") for t in self.difference[1:])


def _is_misuse(term: Term) -> bool:
    return tag_of(term) == "accident" and term[1].partition(":")[2] in _MISUSE


def at(events: Events, key: Key, index: int) -> Term:
    """A call into the project on one side may be of something imported on the other."""
    twin = key._replace(kind="value" if key.kind == "result" else "result")
    seen = events.get(key) or (events.get(twin, []) if key.kind in ("result", "value") else [])
    return marshal.loads(seen[index]) if index < len(seen) else NOTHING


def first_difference(old: Events, new: Events, comparator: Comparator) -> Finding | None:
    if old == new:
        return None
    places: dict[Key, int] = {}
    for events in (old, new):
        for place, key in enumerate(events):
            places[key] = min(place, places.get(key, place))
    for key in sorted(places, key=lambda key: (_ORDER.get(key.kind, 0), places[key])):
        for index in _to_compare(key, old.get(key, []), new.get(key, [])):
            a, b = at(old, key, index), at(new, key, index)
            if found := comparator.compare(a, b):
                return Finding(key, index, a, b, found)
    return None


def _to_compare(key: Key, old: list[bytes], new: list[bytes]) -> Iterator[int]:
    """How often a callback or an inner function runs is the code's own business."""
    if key.kind == "inner" and len(old) != len(new):
        return
    yield from (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    if key.kind not in ("result", "value") and len(old) != len(new):
        yield min(len(old), len(new))


def steady(first: Events, again: Events) -> tuple[dict[Key, list[bytes]], bool]:
    """Blank out what two runs on one side disagree on. Also say if the project's results did."""
    merged, results_vary = {}, False
    for key in {**first, **again}:
        a, b = first.get(key, []), again.get(key, [])
        if a != b:
            results_vary = results_vary or key.kind != "value"
            blanks = [packed(UNSEEN)] * abs(len(a) - len(b))
            a = [packed(_common(*map(marshal.loads, pair))) for pair in zip(a, b, strict=False)]
            a += blanks
        merged[key] = a
    return merged, results_vary


def _common(a: Term, b: Term) -> Term:
    if packed(a) == packed(b):
        return a
    alike = type(a) is tuple is type(b) and a[:2] == b[:2] and len(a[2]) == len(b[2])
    if not alike or a[0] not in ("list", "tuple", "dict", "object", "kw", "error"):
        return UNSEEN
    if a[0] == "dict" and [packed(p[2][0]) for p in a[2]] != [packed(p[2][0]) for p in b[2]]:
        return UNSEEN
    if a[0] == "object" and [field[1] for field in a[2]] != [field[1] for field in b[2]]:
        return UNSEEN
    return (a[0], a[1], tuple(map(_common, a[2], b[2])))


def both_ran(*runs: Run) -> bool:
    return all(run.status == "ran" for run in runs)
