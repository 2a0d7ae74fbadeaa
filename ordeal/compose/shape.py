"""The shorter traces that can be made of a failing one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from .actions import Action, Inject, Restore, Send, rounded, subset
from .faults import FAULTS
from .trace import Trace

_IDLE_SECONDS = 1.0


class Shape:
    """How the actions of one failing trace hang together, by index."""

    def __init__(self, trace: Trace) -> None:
        assert trace.failure
        self.actions, self.failing = trace.actions, trace.failure.action_index
        operations = trace.config.operations
        sends = {i: action for i, action in enumerate(self.actions) if isinstance(action, Send)}
        self._uses = {i: set(send.uses.values()) for i, send in sends.items()}
        self.all = set(range(len(self.actions)))
        self.windows = {i for i, send in sends.items() if send.window}
        self.writes = {i for i, send in sends.items() if not operations[send.name].safe}
        self.reads = sends.keys() - self.writes
        starts = (i for i, action in enumerate(self.actions) if isinstance(action, Inject))
        ends = (i for i, action in enumerate(self.actions) if isinstance(action, Restore))
        self.cycles = [range(start, end + 1) for start, end in zip(starts, ends, strict=False)]
        for cycle in self.cycles:
            for index in cycle[1:-1]:  # A window request needs its window.
                self._uses[index] |= {cycle[0], cycle[-1]}
        self.needed = self.with_sources({0, self.failing})
        if not self.cycles:
            # With no fault there is no control either, so the writes that set the scene stay.
            for writes in (sorted(self.writes), sorted(self.writes, reverse=True)):
                self.needed |= self.with_sources({sends[i].name: i for i in writes}.values())

    def with_sources(self, indices: Iterable[int]) -> set[int]:
        """Add the requests whose captures these use."""
        found, waiting = set(), list(indices)
        while waiting:
            if (index := waiting.pop()) not in found:
                found.add(index)
                waiting += self._uses.get(index, ())
        return found

    def without(self, dropped: set[int]) -> set[int]:
        """Return what is left when these go, and with them all that uses their captures."""
        kept: set[int] = set()
        for index in range(len(self.actions)):
            sources = {source for source in self._uses.get(index, ()) if source < index}
            if index not in dropped and sources <= kept:
                kept.add(index)
        return kept

    def control(self) -> list[Action]:
        """The trace with its faults taken out. A read that nobody judges goes with them."""
        faults = {index for cycle in self.cycles for index in (cycle[0], cycle[-1])}
        return subset(self.actions, sorted(self.all - faults - (self.windows & self.reads)))

    def guesses(self) -> Iterator[set[int]]:
        """Yield likely subsets, from the least that could work up to the whole trace."""
        landed = [c for c in self.cycles if getattr(self.actions[c[-1]], "landed", False)]
        if cycles := landed or self.cycles:
            last, inject = cycles[-1], self.actions[cycles[-1][0]]
            assert isinstance(inject, Inject)
            bare, whole = {last[0], last[-1]}, set(last)
            fault = FAULTS[inject.fault]
            # A hang or a bad link does harm only to a request that runs into it.
            likely = [bare, whole] if fault.replaces else [whole]
            since = self._episode(cycles, 1)
            likely += [whole | (since & self.writes), since]
            for count in (2, 4, 16):
                recent = self._episode(cycles, count)
                likely += [recent - (self.reads - self.windows), recent]
        else:
            likely = [set(), self.writes]
        for indices in (*likely, self.all):
            yield self.with_sources(indices | self.needed)

    def _episode(self, cycles: list[range], count: int) -> set[int]:
        """Everything since the recovery before the last `count` faults."""
        start = cycles[-count - 1].stop if len(cycles) > count else 0
        return set(range(start, len(self.actions)))

    def pieces(self) -> list[set[int]]:
        """What may be dropped: each request, and each fault along with its window."""
        single = [{index} for index in (self.reads | self.writes) - self.needed]
        cycles = [set(cycle) for cycle in self.cycles if self.needed.isdisjoint(cycle)]
        return sorted(single + (cycles if len(self.cycles) > 1 else []), key=min)

    def merged(self) -> list[Action]:
        """The trace with each earlier window on the last fault's service moved into the last."""
        *earlier, last = self.cycles
        places = [getattr(self.actions[cycle[0]], "service", None) for cycle in self.cycles]
        alike = [cycle for cycle, at in zip(earlier, places, strict=False) if at == places[-1]]
        gone = {
            index
            for cycle in alike
            if len(cycle) > 2 and self.writes.isdisjoint(cycle)
            for index in cycle
        }
        before = (index for index in range(last[1]) if index not in gone)
        return subset(
            self.actions,
            (*before, *sorted(gone & self.windows), *range(last[1], len(self.actions))),
        )

    def on_first_captures(self) -> list[Action]:
        """The trace with every request using the first capture of each name, freeing the rest."""
        first: dict[str, int] = {}
        actions = list(self.actions)
        for index, action in enumerate(actions):
            if isinstance(action, Send) and action.uses:
                uses = {name: first.setdefault(name, at) for name, at in action.uses.items()}
                actions[index] = structs.replace(action, uses=uses)
        return actions

    def namesakes(self) -> list[set[int]]:
        """Droppable requests by operation, since some can only go together."""
        groups = defaultdict(set)
        for index in sorted((self.reads | self.writes) - self.needed):
            groups[self.actions[index].name].add(index)
        return [group for group in groups.values() if len(group) > 1]

    def hurried(self) -> list[Action]:
        """The trace without long idle spells. A hang keeps its own, to stay clear of any edge."""
        actions = list(self.actions)
        for cycle in self.cycles:
            restore = actions[cycle[-1]]
            assert isinstance(restore, Restore)
            busy = sum(actions[index].seconds for index in cycle[1:-1])
            idle = restore.held - busy > _IDLE_SECONDS and not FAULTS[restore.fault].hangs
            held = rounded(0) if idle else restore.held
            actions[cycle[-1]] = structs.replace(restore, held=held, rest=rounded(0))
        return actions

    def patient(self, seconds: float) -> Iterator[list[Action]]:
        """Yield the trace cut to one of its last faults, with time in place of the others.

        A failure that needs a lease to run out or a timer to fire may first show after several
        short faults, only because they took that long. On a faster machine they would not.
        """
        for cycle in self.cycles[:-3:-1]:
            others = {index for other in self.cycles if other != cycle for index in other}
            keep = sorted(self.without(others - self.needed))
            restore = self.actions[cycle[-1]]
            assert isinstance(restore, Restore)
            if FAULTS[restore.fault].hangs:
                longer = structs.replace(restore, held=max(restore.held, seconds))
            else:
                longer = structs.replace(restore, rest=seconds)
            yield subset([longer if a is restore else a for a in self.actions], keep)
