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
        self._trials: Iterator[Trial] | None = None
        self._survey, self._lock = Survey(), threading.Lock()
        self._began, self._deadline = 0.0, math.inf
        self._done = self._total = 0
        self._background = 0.0
        self._first: list[Operation] = []
        self._shareable, self._paused = False, threading.Event()
        self._places: dict[int, float] = {}
        self.finished = not self._ops

    def steps(self, history: History) -> Iterator[Step]:
        """Yield one stack's steps: its start, and then whichever trials it is handed."""
        yield Step(0, 0, self._start)
        script = Script(history, self._ops, self._time_left)
        for op in self._config.workload.setup:
            yield from script.send(op, script.scenario.latest(op))
        if self._trials is None:
            self._begin(history)
        for op in self._first:
            if self._time_left() > 0:
                yield from script.perform(op)
        script.background = self._background = self._background or script.background
        while trial := self._next(history):
            script.log_in_again()
            told = time.monotonic()
            for step in trial.write(script):
                yield step
                if time.monotonic() - told > _SECONDS_OF_SILENCE:
                    told = time.monotonic()
                    self._tell(trial)
        self._places[id(history)] = math.inf
        if history.disturbances and (
            self.finished or self._config.keep_going or self._config.accept
        ):
            yield from recheck(script, everything=True)

    def place(self, history: History) -> float:
        """Return how far into the plan a stack had got."""
        return self._places.get(id(history), -1)

    def pause(self) -> None:
        """Hand out no more trials for now."""
        self._paused.set()

    def resume(self) -> None:
        self._paused.clear()

    def wants_another_stack(self) -> bool:
        """Wait until one more stack would be of use, and say whether that time came."""
        while not (self._paused.wait(0.05) or self.finished):
            # Most findings come early, and starting other stacks would only delay them.
            if self._shareable and time.monotonic() - self._began > _SECONDS_ALONE:
                return self._total - self._done >= _TRIALS_FOR_A_STACK
        return False

    def _begin(self, history: History) -> None:
        config = self._config
        self._began = time.monotonic()
        self._deadline = self._began + (config.max_time or math.inf)
        ground = Ground(config, self._ops, history.units, history.facts, Random(config.seed))
        cycles = [] if config.fault_probability == 0 else cells(ground)
        self._trials = self._budgeted(ground, cycles)
        if cycles:
            self._on_event(Event("explore", "trying each request with no fault"))
            chosen = {cycle.op for cycle in cycles[: config.steps]}
            # The first cycle's requests lead, so that they double as its control.
            # One that needs nothing may still count on the writes that stand before it.
            lead = cycles[0].op if cycles[0].op.needs else None
            self._first = sorted((o for o in self._ops if o in chosen), key=lambda o: o is not lead)

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _next(self, history: History) -> Trial | None:
        assert self._trials
        with self._lock:
            if self._paused.is_set():
                return None
            self._places[id(history)] = self._done
            useful = (trial for trial in self._trials if not _futile(trial, history))
            trial = next(useful, None) if self._time_left() > 0 else None
            if trial is None:
                self.finished = True
                return None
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
            while config.steps or self._done < MIN_STEPS // shares:
                faulty = cycles and random.random() < chance
                yield trial_of(random.choice(cycles)) if faulty else plain()

        trials = thinned()
        while self._done < budget and (trial := next(trials, None)):
            # Cycles that belong together are not cut in two.
            yield trial if trial.size <= budget - self._done else trial_of(random.choice(cycles))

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
