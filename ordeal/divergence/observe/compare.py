"""The one comparator: where two snapshots first differ, if they do. It is pure."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from ..values.spell import spell
from ..values.standard import number_in
from ..values.terms import DECIMAL, Term, packed, tag_of
from .snapshot import ADDRESS
from .special import BOUND, SPECIAL

ABSENT: Term = ("note", "absent", ())
_CHUNK = 512


class Difference(NamedTuple):
    """`path` leads from the root to the place, such as `['rows'][2].total`."""

    path: str
    old: Term
    new: Term

    def under(self, step: str) -> "Difference":
        return Difference(step + self.path, self.old, self.new)


@dataclass(frozen=True)
class Comparator:
    """Structural equality.

    Attributes:
        rtol, atol: With either set, numbers of one type match when
            `|old - new| <= atol + rtol * |old|`.
        relaid: The sides have classes of their own, which may keep private state differently.
        folders: Paths that mean the same: the two checkouts.
        hidden: This is under a private attribute, where only what objects hold matters.
    """

    rtol: float | None = None
    atol: float | None = None
    relaid: bool = False
    folders: tuple[str, ...] = ()
    hidden: bool = False

    def compare(self, old: Term, new: Term) -> Difference | None:
        if type(old) is not type(new):
            return Difference("", old, new)
        if type(old) is not tuple:
            return None if self._same_atom(old, new) else Difference("", old, new)
        tag = old[0]
        if old[:2] != new[:2]:
            return Difference("", old, new)
        if tag in ("list", "tuple"):
            return self._sequence(old[2], new[2])
        if tag == "dict":
            return self._mapping(old[2], new[2])
        if tag == "object":
            return self._object(old[2], new[2])
        if tag == "step":
            return self._call(old, new)
        if tag == "array":
            return self._array(old, new)
        if tag == "iterator":
            if found := self._sequence(old[2][0][2], new[2][0][2]):
                return found
            found = self.compare(old[2][1], new[2][1])
            return found and Difference(" (how it ends)", old[2][1], new[2][1])
        if tag in ("set", "frozenset"):
            left, right = self._unmatched(old[2], new[2])
            return (
                Difference(" (members)", (tag, "", left), (tag, "", right))
                if left or right
                else None
            )
        if tag == "call" and (number := number_in(old)) is not None:
            same = self._same_number(number, number_in(new))
            if same and old[1] == DECIMAL and not self._tolerant:
                same = number.as_tuple().exponent == number_in(new).as_tuple().exponent
            return None if same else Difference("", old, new)
        # The fields of a date or a range are not quantities, so no tolerance applies to them.
        exact = replace(self, rtol=None, atol=None) if self._tolerant else self
        return exact._sequence(old[2], new[2]) and Difference("", old, new)

    @property
    def _tolerant(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def _same_atom(self, old: Any, new: Any) -> bool:
        if old == new:
            return True
        if type(old) is str:
            return self._scrubbed(old) == self._scrubbed(new)
        return type(old) in (int, float) and self._same_number(old, new)

    def _scrubbed(self, text: str) -> str:
        for folder in self.folders:
            text = text.replace(folder, "<checkout>")
        return ADDRESS.sub("", text) if "<" in text else text

    def _same_number(self, old: Any, new: Any) -> bool:
        if isinstance(old, complex):
            return self._same_number(old.real, new.real) and self._same_number(old.imag, new.imag)
        if isinstance(old, Decimal) and not (old.is_finite() and new.is_finite()):
            return (
                str(old).lstrip("-") == str(new).lstrip("-")
                if old.is_nan()
                else str(old) == str(new)
            )
        if old == new or (old != old and new != new):
            return True
        if not self._tolerant:
            return False
        rtol, atol = self.rtol or 0.0, self.atol or 0.0
        if isinstance(old, float):
            finite = cmath.isfinite(old) and cmath.isfinite(new)
            return finite and bool(abs(old - new) <= atol + rtol * abs(old))
        old, new = Fraction(old), Fraction(new)
        return bool(abs(old - new) <= Fraction(str(atol)) + Fraction(str(rtol)) * abs(old))

    def _sequence(self, old: Sequence[Term], new: Sequence[Term]) -> Difference | None:
        shared = min(len(old), len(new))
        for start in range(0, shared, _CHUNK):
            stop = min(start + _CHUNK, shared)
            if shared > 16 and packed(old[start:stop]) == packed(new[start:stop]):
                continue
            for index in range(start, stop):
                if found := self.compare(old[index], new[index]):
                    return found.under(f"[{index}]")
        if len(old) == len(new):
            return None
        ends = (side[shared] if len(side) > shared else ABSENT for side in (old, new))
        return Difference(f"[{shared}]", *ends)

    def _unmatched(
        self, old: Sequence[Term], new: Sequence[Term]
    ) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        """Pair off equal members, and return what is left of each side."""
        spare: dict[bytes, list[Term]] = {}
        for item in new:
            spare.setdefault(packed(item), []).append(item)
        left = []
        for item in old:
            if twins := spare.get(packed(item)):
                twins.pop()
            else:
                left.append(item)
        right = [item for twins in spare.values() for item in twins]
        # Terms can be equal without being identical. One member with no partner settles it.
        while left and len(left) == len(right):
            partner = next((i for i, r in enumerate(right) if not self.compare(left[0], r)), None)
            if partner is None:
                break
            del left[0], right[partner]
        return tuple(left), tuple(right)

    def _mapping(self, old: Sequence[Term], new: Sequence[Term]) -> Difference | None:
        spare = {packed(pair[2][0]): pair for pair in new}
        if len(spare) < len(new):  # Distinct keys that look alike, such as two NaNs.
            left, right = self._unmatched(old, new)
            return (
                Difference("", ("dict", "", left), ("dict", "", right)) if left or right else None
            )
        for _, _, (key, value) in old:
            pair = spare.pop(packed(key), None)
            if pair is None:
                alike = (k for k, p in spare.items() if not self.compare(key, p[2][0]))
                pair = spare.pop(next(alike, b""), None)
            if found := self.compare(value, ABSENT if pair is None else pair[2][1]):
                return found.under(f"[{spell(key, 60)}]")
        for _, _, (key, value) in spare.values():
            return Difference(f"[{spell(key, 60)}]", ABSENT, value)
        return None

    def _object(self, old: Sequence[Term], new: Sequence[Term]) -> Difference | None:
        left, right = ({f[1]: f[2][0] for f in side} for side in (old, new))
        for name in sorted({**left, **right}, key=lambda name: name.startswith("_")):
            a, b = left.get(name, ABSENT), right.get(name, ABSENT)
            if name in SPECIAL and (ABSENT in (a, b) or (self.hidden and name != BOUND)):
                continue
            if self.relaid:
                # An attribute may become a property, or the reverse.
                other = name[1:] if name.startswith(".") else f".{name}"
                a, b = left.get(name, left.get(other, a)), right.get(name, right.get(other, b))
                if _is_layout(name, a, b):
                    continue
            descends = name.startswith("_") and type(a) is tuple and not self.hidden
            if found := (replace(self, hidden=True) if descends else self).compare(a, b):
                return found.under(f".{name.lstrip('.')}" if name else "")
        return None

    def _call(self, old: Term, new: Term) -> Difference | None:
        """A stand-in has no signature, so a value may move between a position and a keyword."""
        sides = old[2], new[2]
        named = [{part[1]: part[2][0] for part in side if tag_of(part) == "kw"} for side in sides]
        shared = sorted(named[0].keys() & named[1].keys())
        rest = [[p for p in side if tag_of(p) != "kw" or p[1] not in shared] for side in sides]
        if all(len(keywords) > len(shared) for keywords in named):
            return Difference("", old, new)
        a, b = (
            [*(p[2][0] if tag_of(p) == "kw" else p for p in parts), *map(keywords.get, shared)]
            for parts, keywords in zip(rest, named, strict=True)
        )
        return self._sequence(a, b) and Difference("", old, new)

    def _array(self, old: Term, new: Term) -> Difference | None:
        (shape, content), (new_shape, new_content) = old[2], new[2]
        if shape != new_shape:
            return Difference(".shape", shape, new_shape)
        if type(content) is not bytes or type(new_content) is not bytes:
            found = self.compare(content, new_content)
            return found and found.under(".flat")
        import numpy

        a, b = numpy.frombuffer(content, old[1]), numpy.frombuffer(new_content, old[1])
        with numpy.errstate(all="ignore"):
            same = (a == b) | ((a != a) & (b != b))
            if self._tolerant and a.dtype.kind != "b":
                same |= numpy.isclose(b, a, rtol=self.rtol or 0.0, atol=self.atol or 0.0)
        if same.all():
            return None
        first = int(same.argmin())
        index = ", ".join(str(int(i)) for i in numpy.unravel_index(first, shape[2]))
        values = (("note", repr(side[first].item()), ()) for side in (a, b))
        return Difference(f"[{index}]" if index else "", *values)


def _is_layout(name: str, old: Term, new: Term) -> bool:
    """Whether a difference in this attribute is one that no existing caller can see."""
    if old is ABSENT:
        return bool(name)
    if name.startswith("."):
        return False
    return name.startswith("_") and (new is ABSENT or is_rehoused(old, new))


def is_rehoused(old: Term, new: Term) -> bool:
    """Whether two values are in different kinds of container."""
    return bool(tag_of(old) and tag_of(new) and old[:2] != new[:2])
