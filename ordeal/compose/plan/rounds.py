"""The steps of a replay: those of a trace, gone through once or several times on one stack."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from ..history.run import Run
from ..history.steps import Call, Check, Hold, Step, moved
from .script import Writes
from .survey import points_of


class Rounds:
    """Iterates the steps for a run, and tells it which round to record.

    Args:
        calls: What was seen on the links during the hold, as (link, label). If a replay sees
            anything else, the code has changed, and the hold is also tried at every other point.
    """

    def __init__(
        self,
        run: Run,
        steps: Sequence[Step],
        rounds: int = 1,
        calls: set[tuple[str, str]] | None = None,
    ) -> None:
        self._run, self._history, self._steps = run, run.history, steps
        self._rounds, self._calls = rounds, calls
        setup = {op.name for op in run.history.config.workload.setup}
        # The start, and what is sent once for each stack, belong to the first round alone.
        self._once = {s.id for s in steps if s.id == 0 or getattr(s.do, "name", None) in setup}
        self._played: list[list[tuple[int, Step]]] = []

    def __iter__(self) -> Iterator[Step]:
        if self._rounds == 1 and self._calls is None:
            yield from self._steps
            return
        for _ in range(self._rounds):
            yield from self._round(self._steps)
        holds = [step for step in self._steps if isinstance(step.do, Hold)]
        if holds and self._calls is not None and self._changed(hold := holds[-1]):
            for point in (yield from self._points(hold)):
                if point != hold.do:
                    other = Step(hold.id, hold.client, point)
                    yield from self._round([other if s is hold else s for s in self._steps])

    @property
    def made(self) -> int:
        return max(len(self._played), 1)

    def show(self) -> None:
        """Choose the round to record: the one that failed, or else one whose hold was reached."""
        if not self._played:
            return
        history, failure = self._history, self._run.failure
        whole = [r for r in self._played if len(r) == len(self._steps)] or self._played
        chosen = next(
            (r for r in whole if all(history.landed(id) for id, s in r if isinstance(s.do, Hold))),
            whole[0],
        )
        if failure:
            chosen = next(r for r in reversed(self._played) if failure.action_index in dict(r))
        begun = [(id, step) for id, step in chosen if id < len(history.steps)]
        self._run.shown = [(0, history.steps[0]), *begun[1:]]

    def _round(self, steps: Sequence[Step]) -> Iterator[Step]:
        first = not self._played
        places = {step.id: step.id for step in steps if step.id in self._once}
        played: list[tuple[int, Step]] = []
        self._played.append(played)
        for step in steps:
            if first or step.id not in self._once:
                places[step.id] = len(self._history.steps)
                played.append((places[step.id], step))
                yield moved(step, places)
            else:
                played.append((step.id, step))

    def _changed(self, hold: Step) -> bool:
        history = self._history
        end = next(s.id for s in self._steps[hold.id :] if isinstance(s.do, Check))
        seen = history.traffic(history.began[hold.id], history.ended[end].at)
        labels = {(link, call.label) for link, call in seen}
        return not history.landed(hold.id) or labels != self._calls

    def _points(self, hold: Step) -> Writes[list[Hold]]:
        """Send the held operation alone, after the steps that lead up to it, and list its calls."""
        held = self._steps[hold.id + 1]
        assert isinstance(held.do, Call)
        alone = Step(hold.id, 0, structs.replace(held.do, tentative=True))
        yield from self._round([*self._steps[: hold.id], alone])
        return [point.hold for point in points_of(self._history, self._played[-1][-1][0], set())]
