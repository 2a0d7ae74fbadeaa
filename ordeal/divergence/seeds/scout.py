"""Finds the tests that reach the change: by their words first, and then by running them."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

from .focus import Focus
from .layout import real_name
from .runs import Program, Task
from .sides import Clock, Lost, Side, run_on
from .syntax import marks_in

_BATCH = 80
_FILE_STEP = 0.7  # A later file's first cases are worth as much as this one's later cases.


class Scout:
    """Runs tests on one side, but collects them on both, so that both have imported the same.

    Attributes:
        reaching: Tests that ran watched code, the most telling first, as a heap.
        likely: Tests that did not, but name what changed, or whose file ran it on import.
        reached: All that have ever been in `reaching`.
    """

    def __init__(
        self, sides: Sequence[Side], number: int, focus: Focus, clock: Clock, recalled: set[str]
    ) -> None:
        """`recalled` are tests that reached this code in an earlier run. They go first."""
        self._recalled = recalled
        self.reached: list[str] = []
        self._side, self._other = sides[number], sides[1 - number]
        self._number, self._focus, self._clock = number, focus, clock
        self._files: list[str] = []
        self._collected = 0
        self._waiting: list[tuple[float, int, str, float]] = []
        self.reaching: list[tuple[float, int, str]] = []
        self.likely: list[tuple[float, int, str]] = []
        self._order = count()
        self._seen: Counter[object] = Counter()
        self._told: set[str] = set()
        self.ran = 0

    def start(self) -> Iterator[str]:
        files, problem = self._side.ask("files")
        self._files = self._focus.ranked(self._side.setup.checkout, files)
        homes = {test.partition("::")[0] for test in self._recalled}
        self._files.sort(key=lambda file: file not in homes)
        if problem:
            yield f"Only unittest's tests could be used as seeds, as {problem}"

    @property
    def done(self) -> bool:
        return not self._waiting and self._collected == len(self._files)

    def step(self) -> Iterator[str]:
        """Collect one more file, or run some more tests. Yield notes."""
        more_files = self._collected < len(self._files)
        if more_files and (
            not self._waiting or self._waiting[0][0] > self._collected * _FILE_STEP + 2
        ):
            yield from self._collect(self._files[self._collected])
            return
        batch = [heapq.heappop(self._waiting) for _ in range(min(_BATCH, len(self._waiting)))]
        limit = min(max(self._clock.left() / 5, 1), 20 if not self.ran else 5)
        tasks = [Task(Program("", entry[2], "test"), "scout", limit) for entry in batch]
        (runs,) = run_on([self._side], tasks, seconds=0.7)
        for entry in batch[len(runs) :]:
            heapq.heappush(self._waiting, entry)
        for (_, order, test, promise), run in zip(batch, runs, strict=False):
            self.ran += 1
            if run.status == "refused":
                if run.lines:
                    yield from self._once(
                        "refused", f"{real_name(test)} was left out: Ordeal refused {run.why}."
                    )
            elif run.lines:
                # A test that takes a new path is worth more than one that takes a known one again.
                family = test.partition("[")[0]
                make = run.features, marks_in(test)
                self._seen.update([make, run.features, family])
                repeats = self._seen[make] + (self._seen[run.features] + self._seen[family]) ** 0.5
                edits = self._focus.edits_run(self._number, run)
                cost = repeats * (1 if edits else 3) + 10 * run.seconds
                heapq.heappush(self.reaching, (cost, order, test))
                self.reached.append(test)
            elif promise and run.status == "ran":
                self._seen[family := test.partition("[")[0]] += 1
                heapq.heappush(self.likely, (self._seen[family] - promise, order, test))

    def _collect(self, file: str) -> Iterator[str]:
        start = self._collected * _FILE_STEP
        self._collected += 1
        patience = max(self._clock.left() / 2, 5)
        self._other.send("collect", file, frozenset())
        try:
            listed, reached, error = self._side.ask(
                "collect", file, self._focus.names, patience=patience
            )
        except Lost as lost:
            listed, reached, error = [], False, str(lost)
        with suppress(Lost):
            self._other.receive(patience)
        if error:
            yield from self._once(
                "file", f"The tests in {real_name(file)} could not be used: {error}"
            )
        # A table of cases is sampled all over, and first one row of each make.
        families: dict[str, list[str]] = {}
        mentions = {}
        for test, family, mentions[family] in listed:
            families.setdefault(family, []).append(test)
        for family, tests in families.items():
            makes: Counter[object] = Counter()
            turns = {}
            for index in sorted(range(len(tests)), key=lambda index: index * 0.618 % 1):
                makes[make := marks_in(tests[index])] += 1
                turns[index] = makes[make]
            spread = sorted(turns, key=turns.__getitem__)
            promise = (
                mentions[family] + 2 * reached + (1 / self._collected if self._collected < 3 else 0)
            )
            for turn, index in enumerate(spread):
                wait = start + turn**0.5 / 2 - min(mentions[family], 2)
                wait -= 3 * (tests[index] in self._recalled)
                heapq.heappush(self._waiting, (wait, next(self._order), tests[index], promise))

    def _once(self, kind: str, note: str) -> Iterator[str]:
        if kind not in self._told:
            self._told.add(kind)
            yield note
