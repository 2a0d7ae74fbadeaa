"""Learning which calls each operation makes on the links, and so where it can be held."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..history.entries import History
from ..history.steps import Check, Hold
from .script import Script, Steps

_IDLE_SECONDS = 0.3
_MOST_POINTS = 24


class Point(NamedTuple):
    """A place where an operation can be held.

    Attributes:
        writes: Whether the held call may change data.
        written: Whether the call before it may have.
    """

    hold: Hold
    writes: bool
    written: bool


def points_of(history: History, id: int, noise: set[tuple[str, str]]) -> Iterator[Point]:
    """Yield a point before each call that a step made, and one before its last reply."""
    seen: Counter[tuple[str, str]] = Counter()
    written, last = False, None
    for link, call in history.traffic(history.began[id], history.ended[id].at):
        if (key := (link, call.label)) not in noise:
            seen[key] += 1
            last = Point(Hold(link, call.label, seen[key]), call.writes is not False, written)
            written = last.writes
            if seen[key] <= 3 or last.writes:  # A loop of reads is the same place each time.
                yield last
    if last:
        yield Point(after_reply(last.hold), False, written)


def after_reply(hold: Hold) -> Hold:
    return Hold(hold.link, hold.label, hold.occurrence, reply=True)


class Survey:
    """What is known of the app's calls.

    Attributes:
        points: By operation, as are the tables and keys that it `touches`, and its `seconds` alone.
        outlasted: The operations that have been held for long while another only waited.
        overlapped: Whether any request has got anywhere while another was held.
        serial_pairs: For how many pairs that never happened.
    """

    def __init__(self) -> None:
        self.points: dict[str, list[Point]] = defaultdict(list)
        self.touches: dict[str, set[str]] = defaultdict(set)
        self.seconds: dict[str, float] = {}
        self.outlasted: set[str] = set()
        self.overlapped = False
        self.serial_pairs = 0

    def write(self, script: Script) -> Steps:
        """Listen while the app is idle, and then send each operation alone, twice."""
        history, noise = script.history, set()
        if history.links:
            idle = yield from script.step(Check(rest=_IDLE_SECONDS))
            heard = history.traffic(history.began[idle], history.ended[idle].at)
            # What background work does again and again is not told apart from a request's call.
            counts = Counter((link, call.label) for link, call in heard)
            noise = {key for key, times in counts.items() if times > 1}
        for op in script.ops:
            for turn in range(2):
                if op.name in script.workload.logins or script.time_left() <= 0:
                    continue
                if turn == 0 or op.once:
                    script.spend(op.subjects)
                if (id := (yield from script.perform(op))) is not None:
                    self._learn(history, op.name, id, noise)

    def _learn(self, history: History, name: str, id: int, noise: set[tuple[str, str]]) -> None:
        answer, end = history.answer(id), history.ended[id].at
        assert answer
        self.seconds[name] = min(self.seconds.get(name, end), end - answer.sent_at)
        known = {point.hold for point in self.points[name]}
        fresh = (point for point in points_of(history, id, noise) if point.hold not in known)
        points = [*self.points[name], *fresh]
        if len(points) > _MOST_POINTS:  # Keep those around a write, and those nearest the end.
            best = sorted(points, key=lambda point: point.writes or point.written)[-_MOST_POINTS:]
            points = [point for point in points if point in best]
        self.points[name] = points
        for link, call in history.traffic(history.began[id], end):
            if (link, call.label) not in noise:
                self.touches[name].update(call.subjects)
