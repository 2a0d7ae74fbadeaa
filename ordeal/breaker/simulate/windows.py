"""What a breaker remembers of its results."""

from collections import deque

# A mark says how a result counts. FAILED and SLOW are bits, and may both be set.
CLEAN, FAILED, SLOW, IGNORED = 0, 1, 2, 4


class Window:
    """The results since the last change of state. This plain one forgets nothing."""

    __slots__ = ("failures", "results", "slow")

    # How far back a result can matter, in calls and in milliseconds.
    reach = (0, 0)

    def __init__(self) -> None:
        self.results = self.failures = self.slow = 0

    def add(self, now: int, mark: int) -> None:
        self.results += 1
        self.failures += mark & FAILED
        self.slow += mark >> 1


class Streak(Window):
    __slots__ = ()

    def add(self, now: int, mark: int) -> None:
        self.results = self.failures = self.failures + 1 if mark else 0


class CountWindow(Window):
    __slots__ = ("marks", "reach", "size")

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.reach = size, (size, 0)
        self.marks: deque[int] = deque()

    def add(self, now: int, mark: int) -> None:
        self.marks.append(mark)
        if self.results < self.size:
            self.results += 1
            gone = CLEAN
        else:
            gone = self.marks.popleft()
        if gone != mark:
            self.failures += (mark & FAILED) - (gone & FAILED)
            self.slow += (mark >> 1) - (gone >> 1)


class TimeWindow(Window):
    """Results leave a whole second at a time, as in Resilience4j."""

    __slots__ = ("next_second", "reach", "seconds", "size", "tally")

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.reach = size, (0, (size + 1) * 1000)
        self.seconds: deque[tuple[int, list[int]]] = deque()
        self.tally: list[int] = []  # Of the latest second, by mark.
        self.next_second = 0

    def add(self, now: int, mark: int) -> None:
        if now >= self.next_second:
            self._begin(now // 1000)
        self.tally[mark] += 1
        self.results += 1
        if mark & FAILED:
            self.failures += 1
        if mark >= SLOW:
            self.slow += 1

    def _begin(self, second: int) -> None:
        while self.seconds and self.seconds[0][0] <= second - self.size:
            clean, failed, slow, both = self.seconds.popleft()[1]
            self.results -= clean + failed + slow + both
            self.failures -= failed + both
            self.slow -= slow + both
        self.tally = [0, 0, 0, 0]
        self.seconds.append((second, self.tally))
        self.next_second = (second + 1) * 1000
