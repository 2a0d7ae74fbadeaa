"""Which captured value an operation should be sent with.

It takes the latest value of each name. But values belong together: a comment's id means nothing
under a newer ticket's id, and a deleted item cannot be read. Sending such a request would break a
promise on correct code, so each capture remembers the captures that it was made with.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from ..workload.operations import Operation

Uses = dict[str, int]


class Scenario:
    """The captures on one stack. A capture is named by its state name and its step's id."""

    def __init__(self, initial: Collection[str]) -> None:
        self._initial = initial
        self._history: dict[str, list[int]] = defaultdict(list)
        self._ancestors: dict[int, Uses] = {}
        self._value: dict[tuple[str, int], str] = {}
        self._newest: dict[tuple[str, str], int] = {}
        self._offspring: dict[tuple[str, str, str], int] = {}
        # A request that both needs and captures a name renews it, as with a token or a version.
        self._first_of_line: dict[tuple[str, int], int] = {}
        self._last_of_line: dict[tuple[str, int], int] = {}
        self._deleted_at: dict[tuple[str, str], int] = {}
        self._spent: set[str] = set()

    def record(self, id: int, op: Operation, uses: Uses, values: Mapping[str, object]) -> None:
        """Take note of an operation that may have taken effect, with what it captured."""
        if op.removes and op.removes in uses:
            self._deleted_at[op.removes, self._value[op.removes, uses[op.removes]]] = id
        if values:
            inherited = (self._ancestors[source] for source in sorted(uses.values()))
            self._ancestors[id] = {k: v for line in inherited for k, v in line.items()} | uses
        for name, value in values.items():
            self._history[name].append(id)
            self._spent.discard(name)
            self._value[name, id] = text = repr(value)
            self._newest[name, text] = id
            first = self._first_of_line[name, uses[name]] if name in uses else id
            self._first_of_line[name, id], self._last_of_line[name, first] = first, id
            for parent, source in self._ancestors[id].items():
                self._offspring[name, parent, self._value[parent, source]] = id

    def spend(self, names: Iterable[str]) -> None:
        """Have these captured anew before they are next used."""
        self._spent.update(name for name in names if self._history[name])

    def captures(self, name: str) -> list[int]:
        return self._history[name]

    def latest(self, op: Operation) -> Uses:
        return {name: self._history[name][-1] for name in op.needs if self._history[name]}

    def lacking(self, op: Operation) -> str | None:
        """Return a name that must be captured, or captured anew, before `op` makes sense."""
        spent = (name for name in op.needs if name in self._spent)
        return next(spent, None) or self._unfit(op, self.latest(op))

    def current(self, op: Operation) -> Uses | None:
        """Return the latest values if they make sense together, spent or not."""
        uses = self.latest(op)
        return None if self._unfit(op, uses) else uses

    def around(self, op: Operation, name: str, id: int) -> Uses | None:
        """Return state with which `op` asks about one capture, or None if it no longer can.

        Captures of one value count as the latest of them.
        """
        id = self._newest[name, self._value[name, id]]
        uses = {name: id}
        for other, latest in self.latest(op).items():
            if other != name:
                own = id if (other, id) in self._value else None
                child = self._offspring.get((other, name, self._value[name, id]))
                parent = self._ancestors[id].get(other)
                if parent is not None:
                    parent = self._last_of_line[other, self._first_of_line[other, parent]]
                related = [source for source in (own, child, parent) if source is not None]
                uses[other] = max(related, default=latest)
        return None if self._unfit(op, uses) else dict(sorted(uses.items()))

    def request_key(self, op: Operation, uses: Uses) -> tuple[str, ...]:
        """Return what is equal for two states that would send the same request."""
        return (op.name, *(self._value[name, uses[name]] for name in op.sends if name in uses))

    def _unfit(self, op: Operation, uses: Uses) -> str | None:
        for name in op.needs:
            if name not in uses and name not in self._initial:
                return name
        newest = max(uses.values(), default=0)
        for name, id in uses.items():
            for other, source in {name: id, **self._ancestors[id]}.items():
                deleted = self._deleted_at.get((other, self._value[other, source]), -1)
                # What the deletion itself captured is meant to be asked about afterwards.
                if deleted > source and not (
                    newest >= deleted and other in self._ancestors[newest]
                ):
                    return name
                if other in uses and not self._same(other, source, uses[other]):
                    return name
        return None

    def _same(self, name: str, one: int, other: int) -> bool:
        return (
            self._value[name, one] == self._value[name, other]
            or self._first_of_line[name, one] == self._first_of_line[name, other]
        )
