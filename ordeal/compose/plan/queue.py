"""Handing trials to several stacks, so that the first failure is the same as on one."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from .script import Trial


@dataclass
class Seat:
    """Where one stack stands.

    Attributes:
        place: How far into the plan its trial is. It is -1 before the first, and None before the
            stack has started.
        settled: How many of its steps belong to trials that are over.
        dismissed: Nothing that it may still find is wanted.
    """

    number: int = 0
    place: float | None = None
    settled: int = 0
    dismissed: bool = False


class Queue:
    """Gives each trial once. It is not safe for threads.

    Attributes:
        cut: The place of the earliest failure. No trial after it is given.
    """

    def __init__(self, trials: Iterator[Trial]) -> None:
        self._coming = enumerate(trials)
        self._quick: deque[tuple[int, Trial]] = deque()
        self._slow: deque[tuple[int, Trial]] = deque()
        self.cut = math.inf

    def take(self, *, slow_first: bool) -> tuple[int, Trial] | None:
        """Return the next trial with its place. `slow_first` plans all the rest, to find one."""
        while (slow_first or self.is_drained) and (entry := next(self._coming, None)):
            (self._slow if entry[1].slow else self._quick).append(entry)
        lines = [line for line in (self._slow, self._quick) if line and line[0][0] < self.cut]
        if not slow_first:
            lines.sort(key=lambda line: line[0][0])
        return lines[0].popleft() if lines else None

    @property
    def is_drained(self) -> bool:
        """Whether every trial that has been planned so far was given."""
        return not (self._quick or self._slow)
