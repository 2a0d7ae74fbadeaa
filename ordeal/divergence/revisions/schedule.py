"""Which function to compare next, and for how long: the nearest to the change first."""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence

from .changes import Change
from .job import Home, Job, Key, Task
from .ledger import Ledger

_ALWAYS = 12  # So many of the nearest are compared, however well the change is exercised.
_GLANCED = 40  # Unless so many have been looked at, most being out of its reach.
_ENOUGH = 3  # Functions or tests that must exercise a change before its far callers are left out.
_LONGEST, _SHORTEST = 20.0, 1.0  # Seconds for one search.
_SHARERS = 5  # A search leaves time for this many more.


class Schedule:
    """Attributes:
    near: For each function, the changes that its source seems to lead to, with how far each is.
    order: The functions, the nearest first.
    """

    def __init__(
        self,
        keys: Mapping[Key, Sequence[Home]],
        changes: Sequence[Change],
        ledger: Ledger,
        job: Job,
    ) -> None:
        self._ledger, self._job = ledger, job
        self._changes = [
            change
            for change in changes
            if change.kind != "unused" or not ledger.is_settled_by_import(change)
        ]
        by_home: dict[Home, dict[Change, int]] = defaultdict(dict)
        for change in self._changes:
            for home, distance in change.callers.items():
                by_home[home][change] = distance
        self.near: dict[Key, dict[Change, int]] = {}
        ranks: dict[Key, float] = {}
        repeats: Counter[Sequence[Home]] = Counter()
        for key, homes in keys.items():
            near = self.near[key] = {}
            for home in homes:
                for change, distance in by_home.get(home, {}).items():
                    near[change] = min(distance, near.get(change, distance))
            # A method that many classes inherit must not crowd out its callers.
            ranks[key] = min(near.values(), default=math.inf) + repeats[homes[:1]]
            repeats[homes[:1]] += 1
        # An accepted witness must be found again, for its echoes to be known as such.
        ranks |= {key: 0 for key in keys if any(str(key) == name for name, _ in job.accepted)}
        self._own = {key for key, rank in ranks.items() if rank == 0}
        self.order = sorted(keys, key=ranks.__getitem__)
        self._known_causes: tuple[int, set[str]] = 0, set()
        self._pending = deque(self.order)
        self._compared = self._visited = 0

    @property
    def unvisited(self) -> list[Key]:
        return [key for key in self._pending if not self.is_needless(key)]

    def is_needless(self, key: Key) -> bool:
        """Whether a function could only repeat what is known. A named target's never is."""
        if not self._job.only_reached or key in self._own:
            return False
        ledger, causes = self._ledger, self._causes()
        early = self._compared < _ALWAYS and self._visited < _GLANCED
        enough = _ENOUGH if self.near[key] else 1
        for change in self.near[key] or self._changes:
            if change.name in causes:
                continue
            if ledger.is_settled_by_import(change) or change.is_idle:
                if early and not causes:
                    return False
            elif early or ledger.times_exercised(change) < enough:
                return False
        return True

    def _causes(self) -> set[str]:
        """The functions, classes and modules in which some change has a witness."""
        if self._known_causes[0] != len(self._ledger.witnesses):
            names = {change.name for change in self._changes if self._ledger.is_witnessed(change)}
            self._known_causes = len(self._ledger.witnesses), names
        return self._known_causes[1]

    def is_over(self) -> bool:
        """Whether every change has a witness, or needs none."""
        causes = self._causes()
        return bool(causes) and all(
            change.name in causes or change.is_idle or self._ledger.is_settled_by_import(change)
            for change in self._changes
        )

    def take(self, lanes: int) -> Task | None:
        left = self._job.deadline - time.time()
        while self._pending and left > _SHORTEST / 2:
            if not self.is_needless(key := self._pending.popleft()):
                return self.task(key, left, lanes)
        return None

    def task(self, key: Key, left: float, lanes: int) -> Task:
        near = frozenset(p for change in self.near[key] for p in self._ledger.shown_by(change))
        if self._job.options.max_examples:
            return Task(key, near, left)
        if self._job.only_reached:
            waiting = sum(other in self._own for other in self._pending)
            callers = min(len(self._pending) - waiting, _SHARERS)
            sharers = waiting + (callers // 2 if key in self._own else callers)
        else:
            sharers = sum(bool(self.near[other]) for other in self._pending)
        share = left / (1 + sharers / lanes)
        return Task(key, near, min(max(share, _SHORTEST), _LONGEST))

    def note(self, key: Key, compared: bool) -> None:
        """Record that a function is done, whether or not it came from `take`."""
        self._visited += 1
        self._compared += compared
        if key in self._pending:
            self._pending.remove(key)
