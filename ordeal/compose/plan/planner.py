"""The order in which an exploration tries things, and the steps for each stack that it uses.

The order depends on the config, the seed and the calls that the app was seen to make.
"""

import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from random import Random
from zlib import crc32

from ...core.events import Event, OnEvent
from ..config import MAX_STEPS, ComposeConfig
from ..faults import FAULTS
from ..history.entries import History
from ..history.steps import Start, Step
from ..workload.operations import Operation
from .cells import cells
from .crashes import crashes
from .cycle import Cycle, trial_of
from .drains import drains, rolling_restarts
from .ground import Ground
from .late_replies import late_replies
from .queue import Queue, Seat
from .races import races
from .recheck import recheck
from .repeats import repeats
from .script import Script, Steps, Trial
from .survey import Survey
from .unprobed import unprobed
from .waits import waits
from .window_writes import overlapping_faults, window_writes

MIN_STEPS = 50
_FILL_FAULT_PROBABILITY = 0.2
_RACES_FIRST = 6
_SECONDS_ALONE = 2.0
_SECONDS_OF_SILENCE = 3.0
_TRIALS_FOR_A_STACK = 4


class Plan:
    """Hands out trials, each once, to whichever stack asks. Nothing is planned before it is needed.

    Args:
        start: How each stack is started.
        without: Operations to leave out, with all that depends on them.
        share: Which of how many parts of the plan to run. Trials are dealt by their names, so that
            machines which see different calls still leave none out.
    """

    _asking: History

    def __init__(
        self,
        config: ComposeConfig,
        on_event: OnEvent,
        start: Start,
        without: Collection[str] = (),
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self._config, self._on_event, self._start = config, on_event, start
        self._ops, self._share = _usable(config, without), share
        self._queue: Queue | None = None
        self._survey, self._lock = Survey(), threading.Lock()
        self._began, self._deadline = 0.0, math.inf
        self._planned = self._done = self._total = 0
        self._background = self._seconds_to_start = 0.0
        self._first: list[Operation] = []
        self._shareable = self._broken = False
        self.finished = not self._ops

    def steps(self, history: History, seat: Seat | None = None) -> Iterator[Step]:
        """Yield one stack's steps: its start, and then whichever trials it is handed."""
        seat, config = seat or Seat(), self._config
        yield Step(0, 0, self._start)
        seat.place = -1
        script = Script(history, self._ops, self._time_left)
        for op in config.workload.setup:
            yield from script.send(op, script.scenario.latest(op))
        if self._queue is None:
            self._begin(history)
        for op in self._first:
            if self._time_left() > 0:
                yield from script.perform(op)
        script.background = self._background = self._background or script.background
        while trial := self._next(history, seat):
            script.log_in_again()
            told = time.monotonic()
            for step in trial.write(script):
                yield step
                if time.monotonic() - told > _SECONDS_OF_SILENCE and not seat.dismissed:
                    told = time.monotonic()
                    self._tell(trial)
        if history.disturbances and (self._goes_on or not self._broken):
            seat.place = math.inf
            yield from recheck(script, everything=True)

    @property
    def _goes_on(self) -> bool:
        """Whether a failure may leave the rest of the plan still to be done."""
        return self._config.keep_going or bool(self._config.accept)

    def stop_after(self, seat: Seat) -> None:
        """Hand out nothing that comes after this stack's trial, since that has failed."""
        with self._lock:
            self._broken = True
            if self._queue and seat.place is not None:
                self._queue.cut = min(self._queue.cut, seat.place)

    def resume(self) -> None:
        self._broken = False
        if self._queue:
            self._queue.cut = math.inf

    @property
    def is_worth_sharing(self) -> bool:
        """Whether another stack that started now would still find enough to do."""
        left = self._total - self._done
        if not self._shareable or self._broken or self.finished or left < _TRIALS_FOR_A_STACK:
            return False
        pace = (time.monotonic() - self._began) / max(self._done, 1)
        return left > self._done or min(left * pace, self._time_left()) > 2 * self._seconds_to_start

    @property
    def is_opening(self) -> bool:
        """Most findings come early, and work on other stacks would only delay them."""
        return not self._shareable or time.monotonic() - self._began < _SECONDS_ALONE

    def can_do_without(self, seat: Seat) -> bool:
        """Whether a stack's work can no longer change the result. Once so, it stays so."""
        with self._lock:
            if seat.place is None:
                over = self._broken or self.finished
                late = self._shareable and not self.is_worth_sharing
                seat.dismissed |= bool(seat.number) and (over or late)
            elif self._queue and not self._goes_on:
                seat.dismissed |= seat.place > self._queue.cut
        return seat.dismissed

    def _begin(self, history: History) -> None:
        config = self._config
        self._began = time.monotonic()
        self._deadline = self._began + (config.max_time or math.inf)
        ground = Ground(config, self._ops, history.units, history.facts, Random(config.seed))
        cycles = [] if config.fault_probability == 0 else cells(ground)
        self._seconds_to_start = history.ended[0].at
        self._queue = Queue(self._budgeted(ground, cycles))
        if cycles:
            self._on_event(Event("explore", "trying each request with no fault"))
            chosen = {cycle.op for cycle in cycles[: config.steps]}
            # The first cycle's requests lead, so that they double as its control.
            # One that needs nothing may still count on the writes that stand before it.
            lead = cycles[0].op if cycles[0].op.needs else None
            self._first = sorted((o for o in self._ops if o in chosen), key=lambda o: o is not lead)

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _next(self, history: History, seat: Seat) -> Trial | None:
        assert self._queue
        with self._lock:
            if seat.dismissed:
                return None
            seat.settled, self._asking = len(history.steps), history
            # Long waits overlap the rest of the plan, unless its time may run out first.
            spare = seat.number % 2 == 1 and not self._config.max_time
            entry = self._queue.take(slow_first=spare) if self._time_left() > 0 else None
            if entry is None:
                self.finished = self._queue.is_drained or self._time_left() <= 0
                return None
            seat.place, trial = entry
            self._tell(trial)
            self._done += trial.size
            return trial

    def _tell(self, trial: Trial) -> None:
        self._on_event(Event("explore", trial.about, self._done, max(self._total, self._done + 1)))

    def _budgeted(self, ground: Ground, cycles: Sequence[Cycle]) -> Iterator[Trial]:
        """Yield the plan, thinned by `fault_probability`, and cut or filled to its length."""
        config, random = self._config, ground.random
        budget, probability = config.steps or MAX_STEPS, config.fault_probability
        unsent = list(reversed(self._ops))
        self._total = config.steps or MIN_STEPS

        def plain() -> Trial:
            op = unsent.pop() if unsent else random.choice(self._ops)
            return Trial(op.name, partial(_alone, op))

        def thinned() -> Iterator[Trial]:
            if not cycles:
                yield from (plain() for _ in self._ops)
            mine, shares = self._share
            for trial in self._hunt(ground, cycles):
                if trial.size and crc32(trial.about.encode(errors="replace")) % shares != mine:
                    continue
                while cycles and probability and trial.size and random.random() >= probability:
                    yield plain()
                yield trial
            chance = _FILL_FAULT_PROBABILITY if probability is None else probability
            while config.steps or self._planned < MIN_STEPS // shares:
                faulty = cycles and random.random() < chance
                yield trial_of(random.choice(cycles)) if faulty else plain()

        trials = thinned()
        while self._planned < budget and (trial := next(trials, None)):
            if trial.size > budget - self._planned:  # Cycles that belong together are not cut.
                trial = trial_of(random.choice(cycles))
            if not _futile(trial, self._asking):
                self._planned += trial.size
                yield trial
        self._total = self._planned

    def _hunt(self, ground: Ground, cycles: Sequence[Cycle]) -> Iterator[Trial]:
        config, survey = self._config, self._survey
        later: list[Trial] = []
        if cycles:
            tactics = (window_writes, repeats, overlapping_faults)
            overlapping = (late_replies, rolling_restarts) if config.clients > 1 else ()
            later = [t for tactic in (*tactics, *overlapping, waits) for t in tactic(ground)]
        alone = list(unprobed(ground)) if cycles else []
        self._count(len(cycles) + sum(trial.size for trial in (*alone, *later)))
        # Under a budget the cells go first. Otherwise races do, since they are cheap.
        first = len(cycles) if config.steps or config.max_time else 0
        yield from map(trial_of, cycles[: first if config.steps else 0])
        surveyed: list[Trial] = []
        if (config.clients > 1 and ground.writes) or config.drain:
            yield Trial("listing each request's calls", survey.write, 0)
            found = [races(ground, survey)] if config.clients > 1 else []
            if cycles:
                found += [drains(ground, survey)]
                found += [crashes(ground, survey)] if config.clients > 1 else []
            surveyed = list(islice(chain(*found), config.steps))
            self._count(len(cycles) + sum(trial.size for trial in (*alone, *later, *surveyed)))
        # From here on, no trial depends on another.
        self._shareable = bool(cycles or surveyed) and not config.steps
        # On a large app the races and the cells add up, so every fault is tried once before most.
        once = max(first, len(ground.reaching)) if config.steps else len(ground.reaching)
        opening = map(trial_of, cycles[first if config.steps else 0 : once])
        rest = map(trial_of, cycles[once:])
        if first:
            yield from chain(opening, alone, rest, surveyed, later)
        else:
            early, others = surveyed[:_RACES_FIRST], surveyed[_RACES_FIRST:]
            yield from chain(early, opening, alone, others, rest, later)

    def _count(self, trials: int) -> None:
        self._total = self._config.steps or max(trials, MIN_STEPS)


def _futile(trial: Trial, history: History) -> bool:
    target = trial.target
    if not (target and target.service and FAULTS[target.fault].protocols):
        return False
    return history.config.rules_out(target, history.protocol(target.service))


def _alone(op: Operation, script: Script) -> Steps:
    yield from script.perform(op)


def _usable(config: ComposeConfig, without: Collection[str]) -> list[Operation]:
    workload, usable = config.workload, []
    known = {*config.initial_state, *(name for op in workload.setup for name in op.gives)}
    if not any(op.name in without for op in workload.setup):
        for op in workload.flow:
            if op.name not in without and known.issuperset(op.needs):
                usable.append(op)
                known.update(op.gives)
    return usable
