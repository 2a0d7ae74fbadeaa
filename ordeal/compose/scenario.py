"""Which captured value a request should be sent with.

A request takes the latest value of each name. But values belong together: a comment's id means
nothing under a newer ticket's id, and a deleted item cannot be read. Sending such a request would
break a promise on correct code, so each capture remembers the captures that it was made with.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from . import templates
from .request import Request

Uses = dict[str, int]


class Scenario:
    """The captures of a run so far. A capture is named by its state name and its action's index."""

    def __init__(self, initial: Mapping[str, object]) -> None:
        self._initial = initial
        self._history: dict[str, list[int]] = defaultdict(list)
        self._ancestors: dict[int, Uses] = {}
        self._value: dict[tuple[str, int], str] = {}
        # A request that both needs and captures a name renews it, as with a token or a version.
        self._first_of_line: dict[tuple[str, int], int] = {}
        self._last_of_line: dict[tuple[str, int], int] = {}
        self._deleted_at: dict[tuple[str, str], int] = {}

    def record(self, index: int, op: Request, uses: Uses, values: Mapping[str, object]) -> None:
        """Take note of a request that kept its promises."""
        if op.method == "DELETE":
            named = [part.text for part in templates.placeholders(op.path, "state")]
            if name := next((name for name in reversed(named) if name in uses), None):
                self._deleted_at[name, self._value[name, uses[name]]] = index
        if op.capture:
            inherited = (self._ancestors[source] for source in sorted(uses.values()))
            self._ancestors[index] = {k: v for line in inherited for k, v in line.items()} | uses
        for name in op.capture:
            self._history[name].append(index)
            self._value[name, index] = repr(values.get(name, index))
            first = self._first_of_line[name, uses[name]] if name in uses else index
            self._first_of_line[name, index], self._last_of_line[name, first] = first, index

    def latest(self, op: Request) -> Uses:
        return {name: self._history[name][-1] for name in op.needs if self._history[name]}

    def lacking(self, op: Request) -> str | None:
        """Return a name that must be captured, or captured anew, before the request makes sense."""
        uses = self.latest(op)
        for name in op.needs:
            if name not in uses and name not in self._initial:
                return name
        return self._unfit(uses)

    def every(self, op: Request) -> Iterator[Uses]:
        """Yield state for each thing ever captured that the request could ask about, oldest first.

        Captures that would send the same request count once, as the latest of them.
        """
        sent = {part.text for part in templates.placeholders(op.inputs, "state")}
        about = {part.text for part in templates.placeholders([op.path, op.json], "state")}
        latest, found = self.latest(op), {}
        offspring = {
            (name, parent, self._value[parent, source]): index
            for name in latest
            for index in self._history[name]
            for parent, source in self._ancestors[index].items()
        }
        subjects = (about or sent) & latest.keys()
        captures = sorted((index, name) for name in subjects for index in self._history[name])
        for index, name in captures:
            uses = {}
            for other in latest:
                if other == name:
                    uses[other] = index
                    continue
                own = index if (other, index) in self._value else None
                child = offspring.get((other, name, self._value[name, index]))
                parent = self._ancestors[index].get(other)
                if parent is not None:
                    parent = self._last_of_line[other, self._first_of_line[other, parent]]
                related = [source for source in (own, child, parent) if source is not None]
                uses[other] = max(related, default=latest[other])
            if self._unfit(uses) is None:
                found[tuple(self._value[n, uses[n]] for n in sorted(sent & uses.keys()))] = uses
        if self.lacking(op) is None:
            found[tuple(self._value[n, latest[n]] for n in sorted(sent & latest.keys()))] = latest
        if all(name in latest or name in self._initial for name in op.needs):
            yield from found.values()

    def _unfit(self, uses: Uses) -> str | None:
        newest = max(uses.values(), default=0)
        for name, index in uses.items():
            for other, source in {name: index, **self._ancestors[index]}.items():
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
