"""Sets of small integers that are cheap to change, keep and compare, however large they grow."""

from collections.abc import Iterable
from typing import Any

_LEAF = 256  # Members for each leaf, which is a bit mask.
_FAN = 16


class SetTable:
    """A set is a tree whose equal nodes are stored once, so equal sets have equal numbers."""

    def __init__(self, members: int) -> None:
        self._nodes: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self.empty, self.capacity = self._number(0), _LEAF
        while self.capacity < members:
            self.empty, self.capacity = self._number((self.empty,) * _FAN), self.capacity * _FAN

    def of(self, members: Iterable[int]) -> int:
        leaves: dict[int, int] = {}
        for member in members:
            place, bit = divmod(member, _LEAF)
            leaves[place] = leaves.get(place, 0) | 1 << bit
        whole = self.empty
        for place, bits in leaves.items():
            whole = self._changed(whole, self.capacity, place * _LEAF, bits, True)
        return whole

    def has(self, whole: int, member: int) -> bool:
        node, span = self._nodes[whole], self.capacity
        while span > _LEAF:
            span //= _FAN
            node = self._nodes[node[member // span % _FAN]]
        return bool(node >> member % _LEAF & 1)

    def first_difference(self, one: int, other: int, *, extra_only: bool = False) -> int | None:
        """Return the lowest member of just one of two sets, or of just the first."""
        waiting = [(one, other, 0, self.capacity)]
        while waiting:
            one, other, low, span = waiting.pop()
            if one == other:
                continue
            left, right = self._nodes[one], self._nodes[other]
            if span > _LEAF:
                span //= _FAN
                places = reversed(range(_FAN))
                waiting += ((left[at], right[at], low + at * span, span) for at in places)
            elif bits := left & ~right if extra_only else left ^ right:
                return int(low + (bits & -bits).bit_length() - 1)
        return None

    def put(self, whole: int, member: int, present: bool) -> int:
        return self._changed(whole, self.capacity, member, 1 << member % _LEAF, present)

    def _changed(self, number: int, span: int, member: int, bits: int, present: bool) -> int:
        node = self._nodes[number]
        if span == _LEAF:
            return self._number(node | bits if present else node & ~bits)
        at = member // (span := span // _FAN) % _FAN
        child = self._changed(node[at], span, member, bits, present)
        return self._number((*node[:at], child, *node[at + 1 :]))

    def _number(self, node: object) -> int:
        number = self._numbers.setdefault(node, len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
        return number
