"""How the steps of one failing trace hang together."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from ..faults import FAULTS, Fault
from ..history.actions import Restore as Restored
from ..history.steps import Call, Inject, Start, Step, episodes, renumbered
from ..history.trace import Trace


class Shape:
    """Sets of step ids.

    Attributes:
        episodes: Each fault, race or fault in mid-request, from its first step to its last.
        calls: What client 0 sent, and `windows` those of them that are inside an episode.
        needed: What no candidate can do without.
    """

    def __init__(self, trace: Trace) -> None:
        assert trace.failure
        self.trace, self.steps, self.failing = trace, trace.steps, trace.failure.action_index
        ops = trace.config.workload.ops
        sends = {step.id: step.do for step in self.steps if isinstance(step.do, Call)}
        self.all = set(range(len(self.steps)))
        self.episodes = list(episodes(self.steps))
        self.inside = {id for episode in self.episodes for id in episode}
        self.calls = {id for id in sends if not self.steps[id].client}
        self.windows = self.calls & self.inside
        self.writes = {id for id in self.calls if not ops[sends[id].name].reads}
        self.reads = self.calls - self.writes
        self._uses = {id: set(call.uses.values()) for id, call in sends.items()}
        self._episode = {id: episode for episode in self.episodes for id in episode}
        setup = {id for id in self.calls if ops[sends[id].name].setup}
        self.needed = self.with_sources({0, self.failing, *setup})
        if not self.episodes:
            # With no fault there is no control either, so the writes that set the scene stay.
            for writes in (sorted(self.writes), sorted(self.writes, reverse=True)):
                self.needed |= self.with_sources({sends[id].name: id for id in writes}.values())

    def name(self, id: int) -> str:
        return self.trace.actions[id].name

    def frame(self, episode: range) -> set[int]:
        """Return an episode without what client 0 sent in it."""
        return set(episode) - self.calls

    def fault(self, episode: range) -> type[Fault] | None:
        injects = (self.steps[id].do for id in episode)
        return next((FAULTS[do.target.fault] for do in injects if isinstance(do, Inject)), None)

    def landed(self, episode: range) -> bool:
        """Whether the app can have noticed an episode."""
        inside = [self.trace.actions[id] for id in episode]
        at_client = any(isinstance(a, Restored) and a.service is None for a in inside)
        return not at_client and all(getattr(action, "landed", True) for action in inside)

    def with_sources(self, ids: Iterable[int]) -> set[int]:
        """Add the calls whose captures these use, and the episodes that they are in."""
        found, waiting = set(), list(ids)
        while waiting:
            if (id := waiting.pop()) not in found:
                found.add(id)
                waiting += self._uses.get(id, ())
                if id in self._episode:
                    waiting += self.frame(self._episode[id]) - found
        return found

    def without(self, dropped: set[int]) -> set[int]:
        """Return what is left when these go, and with them all that cannot stand without them."""
        gone = set(dropped)
        for id in range(len(self.steps)):
            if id in gone or not gone.isdisjoint(self._uses.get(id, ())):
                gone.add(id)
                if id in self._episode and id not in self.calls:
                    gone.update(self._episode[id])
        return self.all - gone

    def take(self, ids: Iterable[int], steps: Sequence[Step] | None = None) -> list[Step]:
        return renumbered((steps or self.steps)[id] for id in sorted(ids))

    def control(self) -> list[Step]:
        """The steps one after another, with no fault. What was not judged before is not now."""
        ops, kept = self.trace.config.workload.ops, []
        for step in self.steps:
            do = step.do
            if isinstance(do, Start) or (isinstance(do, Call) and step.id not in self.inside):
                kept.append(step)
            elif isinstance(do, Call) and (step.id == self.failing or not ops[do.name].reads):
                call = structs.replace(do, tentative=step.id != self.failing, stream=False)
                kept.append(Step(step.id, 0, structs.replace(call, timeout=None)))
        return renumbered(kept)
