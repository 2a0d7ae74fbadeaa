"""The search: fresh inputs, variations of those that did something new, and solved comparisons.

Nothing here depends on where the sides run or on how fast, so a seed gives the same inputs in one
process, in isolation and across revisions. Only inputs that prove costly bring the clock in.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from ..inputs.domain import Domain
from ..inputs.hints import Hints
from ..inputs.shape import INVALID, Dice, Shape, Spot, replace, replace_equal, spots
from ..observe.observation import Twist
from ..observe.probe import Comparison, unseen_outcomes
from ..observe.reasons import Reason
from ..values.terms import OMITTED, Term, packed
from .goal import Goal
from .pace import Pace
from .referee import Referee, Trial
from .solve import (
    Gaps,
    Site,
    Task,
    bisect_edge,
    comparisons_of,
    descend,
    gaps_of,
    substitute,
    sweep,
)
from .tally import Tally

# Without `max_examples`, the search ends at whichever of these comes first.
MOST_INPUTS = 30_000
QUIET_INPUTS = 5000  # In a row, with no new branch or outcome of a comparison.
SECONDS = 15.0
# With changed statements to go by, fewer quiet inputs will do if each has been compared on this
# many, or if no input has come to any of them.
WELL_EXERCISED = 300
QUIET_WHEN_SETTLED = 1500

_BATCH = 48
_REPEATS = 600  # Inputs in a row that were all tried before: the domain is used up.
_ATTEMPTS = 6  # Starting points from which one comparison is solved.
_SLOW = 0.03
_SEQUELS = 200  # Pairs of calls that are tried, if calls leave anything behind.
_UNSTARTED: Term = ("unstarted", "", ())


class _Entry:
    """An input worth varying."""

    def __init__(self, shape: Shape, case: Term, path: int, size: int) -> None:
        self._shape, self.case, self.path, self.size = shape, case, path, size

    @cached_property
    def places(self) -> list[Spot]:
        return list(islice(spots(self._shape, self.case), 1, 400))


class Search:
    """Iterating yields the trials on which the sides seem to differ.

    Attributes:
        examples: Distinct inputs run.
        returned: Those on which both sides returned normally.
        features: For each side, all that it has been seen to do.
        ended: Why the search stopped, if it was not for lack of news or at `max_examples`.
        hurried: It stopped at its deadline.
    """

    def __init__(
        self,
        domain: Domain,
        referee: Referee,
        hints: Hints,
        most: int | None,
        tick: Callable[[int], object],
        tally: Tally,
        goal: Goal,
    ) -> None:
        self._domain, self._shape, self._referee, self._tick = domain, domain.shape, referee, tick
        self._most, self._tally, self._goal = most, tally, goal
        self._quiet = QUIET_INPUTS
        self._stale = 0.0  # About what share of recent inputs were tried before.
        self._counted = 0
        self._began = time.monotonic()
        self._lasting: list[Term] = []
        self._focused: list[_Entry] = []
        self.dice = Dice(f"search {referee.options.seed}")
        self.dice.hints = self.hints = hints
        self.pace = Pace(self._shape, hints, self.dice, referee.options.timeout)
        self.examples = self.returned = 0
        self.skipped: Counter[Reason] = Counter()
        self.errors: dict[bytes, Trial] = {}
        self.blind: set[str] = set()
        self.features: tuple[set[int], set[int]] = (set(), set())
        self.ended = ""
        self.hurried = False
        self.waited = 0.0
        self.samples: list[Trial] = []
        self._tried: dict[int, Gaps | None] = {}
        self._paths: Counter[int] = Counter()
        self._novel: list[_Entry] = []
        self._varied: list[_Entry] = []
        self._recent: deque[_Entry] = deque(maxlen=24)
        self._tasks: tuple[deque[tuple[Task, Term]], ...] = (deque(), deque())  # Urgent, and not.
        self._attempts: Counter[Site] = Counter()
        self._news = self._repeats = self._edges_due = 0
        self._operands: dict[tuple[Site, int], tuple[Term, float]] = {}

    def __iter__(self) -> Iterator[Trial]:
        began = time.monotonic()
        opening = deque(self._opening())
        self._tick(0)
        while room := self._room(time.monotonic() - began):
            size = min(room, _BATCH, 2 + self.examples // 4)
            batch: list[tuple[Term, tuple[Task, int] | None]] = []
            # People's own inputs go first, but many must not crowd out all else in a small budget.
            urgent = size if self.examples < len(self._domain.examples) + 20 else (size + 1) // 2
            if self._novel and self.examples > self._edges_due and self.examples > 150:
                entry = self.dice.pick(self._novel)
                self._edges_due = self.examples + 40
                self._add(bisect_edge(self._shape, entry.case, entry.places, self.dice), 0)
            while opening and len(batch) < urgent:
                batch.append((opening.popleft(), None))
            for level, share in ((0, (size + 1) // 2), (1, size // 6)):
                for _ in range(min(share, len(self._tasks[level]), size - len(batch))):
                    task, case = self._tasks[level].popleft()
                    case = self._advance(task, None) if case is _UNSTARTED else case
                    if case is not INVALID:
                        batch.append((case, (task, level)))
            batch += [(self._invent(), None) for _ in range(size - len(batch))]
            yield from self._run(batch)
            self._tick(self.examples)
            if self._goal.changed and self.examples - self._news >= QUIET_WHEN_SETTLED - _BATCH:
                settled = not self._focused or self._tally.least_exercised() >= WELL_EXERCISED
                self._quiet = QUIET_WHEN_SETTLED if settled else QUIET_INPUTS

    def sequels(self) -> Iterator[tuple[Term, Trial]]:
        """Yield inputs, and trials that differ when they come straight after that input.

        Each call of the search starts from the same state, which would hide a cache with the
        wrong key, or a default that is shared between calls.
        """
        deadline = self.afterthought()
        for turn in range(_SEQUELS if self._lasting else 0):
            if turn >= 10 and time.monotonic() > deadline:
                return
            earlier = case = self.dice.pick(self._lasting)
            places = _Entry(self._shape, earlier, 0, 0).places
            if places and turn % 5:
                self.dice.recent = {}
                case = self._change(earlier, places) if turn % 5 > 1 else self._invent()
            if case is not INVALID and self.pace.inspect(case) == []:
                trial = self._referee.twisted(case, self.pace.limit, Twist(earlier=earlier))
                if trial.mismatch and not trial.stuck:
                    yield earlier, trial

    def afterthought(self) -> float:
        """Return the time by which a check that follows the search should end."""
        now = time.monotonic()
        return min(now + max((now - self._began) / 5, 0.5), self._goal.deadline or math.inf)

    def representatives(self) -> list[Term]:
        """Return inputs that between them do all that was seen."""
        return [entry.case for entry in (*self._focused, *self._novel)]

    def wind_down(self) -> None:
        """Go on for only a little longer."""
        self._most = min(self._most or MOST_INPUTS, self.examples + QUIET_WHEN_SETTLED)
        deadline = min(self._goal.deadline or math.inf, time.monotonic() + SECONDS / 10)
        self._goal = Goal(deadline, self._goal.changed, self._goal.accepted)

    def _is_late(self) -> bool:
        return self._goal.deadline is not None and time.monotonic() > self._goal.deadline

    def _room(self, elapsed: float) -> int:
        if self._repeats > _REPEATS:
            return 0
        if self.waited > max(12.0, 6 * self._referee.options.timeout):
            self.ended = "too many inputs ran out of time"
            return 0
        if self.examples and self._is_late():
            self.ended, self.hurried = "its time was up", True
            return 0
        if self._most is not None:
            return max(self._most - self.examples, 0)
        if elapsed > SECONDS:
            self.ended = f"it had taken {SECONDS:g} s; max_examples lifts that bound"
            return 0
        return max(min(MOST_INPUTS, self._news + self._quiet) - self.examples, 0)

    def _opening(self) -> Iterator[Term]:
        domain, dice = self._domain, self.dice
        yield from domain.examples
        yield self._shape.simplest()
        yield from domain.seeds
        for _ in range(4):
            dice.plain, dice.recent = True, {}
            case = self._shape.draw(dice)
            yield case
            # Each default meets ordinary values: it is what most callers get.
            kept = zip(domain.parameters, case[2], strict=True)
            yield self._shape.mend(
                ("tuple", "", tuple(OMITTED if p.optional else v for p, v in kept))
            )

    def _invent(self) -> Term:
        dice, shape = self.dice, self._shape
        dice.recent = {}
        used_up = self._stale > 0.2 and dice.random() < min(2 * self._stale, 0.8)
        if used_up and (case := self._count_on()):
            return case
        dice.plain = dice.random() < 0.2
        roll = dice.random()
        if roll < 0.25 or not self._novel:
            return shape.draw(dice)
        pool = self._novel if roll < 0.55 else self._varied if roll < 0.8 else self._recent
        pool = self._focused if self._focused and roll < 0.45 else pool or self._novel
        # Of two, the one whose path is rarer: it is deeper in, or nearer to an edge.
        entry = min(dice.pick(pool), dice.pick(pool), key=lambda e: self._paths[e.path])
        if not entry.places:
            return shape.draw(dice)
        case = self._change(entry.case, entry.places)
        while case is not INVALID and dice.random() < 0.3:
            case = (
                self._change(case, entry.places)
                if entry.size < 100 and self._flat(entry)
                else shape.tweak(case, dice)
            )
        return case

    def _count_on(self) -> Term:
        """When most inventions are repeats, the likely numbers are used up: take all in turn."""
        places = self._novel[-1].places if self._novel else ()
        numbers = [spot for spot in places if type(spot.term) is int]
        if not numbers:
            return None
        self._counted += 1
        spot, turn = numbers[self._counted % len(numbers)], self._counted // len(numbers)
        value = spot.shape.align(turn - turn // 4 if turn % 4 else -turn // 4)
        case = replace(self._shape, self._novel[-1].case, spot.path, value)
        return None if case is INVALID else case

    @staticmethod
    def _flat(entry: _Entry) -> bool:
        return all(type(spot.term) is not tuple and len(spot.path) == 1 for spot in entry.places)

    def _change(self, case: Term, places: list[Spot]) -> Term:
        dice = self.dice
        # An argument first, so that a long list does not starve the number beside it.
        path, shape, term = dice.pick(places)
        if len(places) > 6 and dice.random() < 0.3:
            index = dice.between(0, len(case[2]) - 1)
            path, shape, term = (index,), self._shape.fields[index], case[2][index]
        other = dice.pick(places).term
        if type(other) is not tuple:
            dice.remember(other)
        roll, new = dice.random(), INVALID
        if roll < 0.1:  # Equal values, in any two places.
            new = shape.adopt(other)
        elif roll < 0.16 and (donor := dice.pick(self._novel)).places:
            new = shape.adopt(dice.pick(donor.places).term)
        if new is INVALID:
            dice.depth = (
                min(len(path) - 1, 3)
                if type(term) is tuple and term[0] != "list"
                else min(len(path) // 2, 3)
            )
            new = shape.tweak(term, dice)
            dice.depth = 0
            if roll > 0.93 and type(term) is not tuple:  # Equal values that change together.
                return replace_equal(self._shape, case, places[:64], term, new)
        return replace(self._shape, case, path, new)

    def _run(self, batch: list[tuple[Term, tuple[Task, int] | None]]) -> Iterator[Trial]:
        pace, tried = self.pace, self._tried
        wanted: dict[int, tuple[Term, bool]] = {}
        keys = []
        for case, task in batch:
            keys.append(key := hash(packed(case)))
            self._repeats += 1
            if case is INVALID or (key in tried and (task is None or tried[key] is not None)):
                continue
            given = not pace.caps and case in self._domain.examples
            if axes := [] if given else pace.inspect(case):
                yield from self._climb(case, axes)
            if axes is not None:
                wanted[key] = (case, task is not None or wanted.get(key, (0, False))[1])
        self._stale += (1 - len(wanted) / len(batch) - self._stale) / 4
        while wanted:
            listed = [(k, v) for k, v in wanted.items() if not pace.caps or self._affordable(v[0])]
            if self._most is not None:
                listed = listed[: max(self._most - self.examples, 0)]
            wanted = dict(listed)
            began = time.monotonic()
            trials = self._referee.run([entry for _, entry in listed], pace.limit)
            for (key, (_, detail)), trial in zip(listed, trials, strict=True):
                del wanted[key]
                cut_short = trial.stuck and pace.limit.cpu < self._referee.options.timeout
                if cut_short or (trial.seconds > _SLOW and pace.is_costly(trial, _SLOW)):
                    # A garbage collection can make any one call slow, so it takes two.
                    trial = self._again(trial.case, detail)
                self._record(key, trial, detail)
                if trial.stuck:
                    self.waited += time.monotonic() - began
                if trial.mismatch:
                    yield trial
                elif (trial.stuck or trial.seconds > _SLOW) and pace.is_costly(trial, _SLOW):
                    self.too_costly(trial)
                if trial.stuck:
                    break  # What is left may be as costly, and is now known to be.
            if not self._room(0):
                break
        for key, (_, task) in zip(keys, batch, strict=True):
            if task and (case := self._advance(task[0], tried.get(key))) is not INVALID:
                self._tasks[task[1]].appendleft((task[0], case))

    def _affordable(self, case: Term) -> bool:
        return self.pace.inspect(case) is not None or case in self._domain.examples

    def _climb(self, case: Term, axes: list[tuple[int, str]]) -> Iterator[Trial]:
        rung = self.pace.rung(case, axes)
        key = hash(packed(rung))
        if (
            key in self._tried
            or rung == case
            or not self._room(0)
            or self.pace.inspect(rung) is None
        ):
            return
        trial = self._referee.once(rung, self.pace.limit)
        self._record(key, trial, True)
        if trial.mismatch and not trial.stuck:
            yield trial
        # Twice, as a garbage collection can make any one call slow.
        elif self.pace.is_costly(trial, 0.002) and (
            trial.stuck or self.pace.is_costly(self._again(rung), 0.002)
        ):
            self.too_costly(trial, 0.002)
        else:
            self.pace.passed(axes)

    def _again(self, case: Term, detail: bool = True) -> Trial:
        return next(self._referee.run([(case, detail)], self.pace.limit))

    def too_costly(self, trial: Trial, floor: float = _SLOW) -> None:
        began = time.monotonic()
        self.pace.blame(trial, self._again, floor)
        self.waited += time.monotonic() - began

    def _record(self, key: int, trial: Trial, detail: bool) -> None:
        fresh = key not in self._tried
        self._tried[key] = gaps_of(trial) if detail else None
        if not fresh:
            return
        self._repeats = 0
        self.examples += 1
        self.pace.note(trial)
        self._tally.add(trial)
        old, new = trial.old, trial.new
        if (old.lasting or new.lasting) and len(self._lasting) < 500 and not trial.stuck:
            self._lasting.append(trial.case)
        normal = old.kind == new.kind == "returned"
        if trial.skipped:
            self.skipped[trial.skipped] += 1
        elif normal:
            self.returned += 1
            self.blind.update(old.blind)
            if len(self.samples) < 2 or self.returned == 20:
                self.samples[1:] = [trial]
        if old.kind == "raised" and len(self.errors) < 20:
            self.errors.setdefault(old.value, trial)
        if not (old.signals and new.signals) or trial.stuck:
            return
        mine, theirs = old.signals.features, new.signals.features
        # Without source there are no features, and kinds of outcome are all there is to go by.
        path = hash((mine, theirs, old.kind, old.where, b"" if mine else old.value[:8]))
        self._paths[path] += 1
        novel = not (mine <= self.features[0] and theirs <= self.features[1]) or not self._novel
        unusual = self._paths[path] == 1 or old.signals.closer or new.signals.closer
        if trial.skipped:
            if not novel:
                return
        elif not (novel or unusual or (normal and self.examples % 8 == 0)):
            return
        entry = _Entry(self._shape, trial.case, path, len(packed(trial.case)))
        if novel:
            self.features[0].update(mine)
            self.features[1].update(theirs)
            self._news = self.examples
            self._novel.append(entry)
            if (changed := self._goal.changed) and (mine & changed[0] or theirs & changed[1]):
                self._focused.append(entry)
            self.pace.distrust()
        elif entry.size > 4000:
            return
        elif unusual and len(self._varied) < 1000:
            self._varied.append(entry)
        else:
            self._recent.append(entry)
        if novel or unusual:
            self._plan(entry, trial, novel)
        if novel and normal and len(self._novel) < 100:
            self._add(sweep(self._shape, entry.case, entry.places), 1)

    def _plan(self, entry: _Entry, trial: Trial, novel: bool) -> None:
        """Set about turning the comparisons that this input met."""
        chosen: dict[Site, Comparison] = {}
        for site, seen in comparisons_of(trial):
            # The nearest miss: where it came out equal there is nothing left to solve.
            if site not in chosen or abs(seen.gap or math.inf) <= abs(chosen[site].gap or math.inf):
                chosen[site] = seen
        planned = set()
        for site, seen in chosen.items():
            self._learn(site, seen)
            if (what := packed(seen[1:4])) in planned:  # Both versions make this comparison.
                continue
            planned.add(what)
            unseen = unseen_outcomes(site[1], self.features[site[0]], seen.gap is not None)
            self._attempts[site] += 1
            if (unseen or seen.kind == "member") and self._attempts[site] <= (
                _ATTEMPTS if unseen else 1
            ):
                level = 0
            elif len(self._tasks[1]) < (300 if novel else 30):
                level = 1
            else:
                continue
            self._add(self._turn(entry, site, seen), level)

    def _learn(self, site: Site, seen: Comparison) -> None:
        """An operand that never changes is a constant that the code computes."""
        for side, operand in enumerate(seen[2:4]):
            earlier, times = self._operands.get((site, side), (operand, 0))
            self._operands[site, side] = earlier, times + 1 if earlier == operand else -math.inf
            if times == 2 and earlier == operand and type(operand) is not bool:
                self.hints.add(operand, 2)

    def _turn(self, entry: _Entry, site: Site, seen: Comparison) -> Task:
        self.dice.recent = {}
        for case in islice(substitute(self._shape, entry.case, entry.places, seen, self.dice), 48):
            gaps = yield case
            if gaps and gaps.get(site) == 0 and seen.gap:
                seen = seen._replace(gap=None)
        if seen.gap is not None:
            yield from descend(self._shape, entry.case, site, seen.gap, self.dice, seen[2:4])

    def _add(self, task: Task, level: int) -> None:
        self._tasks[level].append((task, _UNSTARTED))

    def _advance(self, task: Task, gaps: Gaps | None) -> Term:
        """Return a task's next input that needs running, or INVALID once it is done."""
        with suppress(StopIteration):
            case = task.send(gaps)
            while case is INVALID or (gaps := self._tried.get(hash(packed(case)))) is not None:
                case = task.send(None if case is INVALID else gaps)
            return case
        return INVALID
