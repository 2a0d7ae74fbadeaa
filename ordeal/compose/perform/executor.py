"""Performing steps on a stack and recording facts. Nothing here decides whether a promise broke."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ...core.errors import HarnessError
from ..faults import FAULTS, Fault, Landing
from ..history.entries import Casualty, Entry, History, Recovered
from ..history.steps import Call, Check, Event, Hold, Inject, Release, Restore, Step
from ..topology import Topology, Unit
from .caller import Caller
from .clock import Clock
from .readiness import Obstacle, Readiness

if TYPE_CHECKING:
    from ...net.link import Hold as Catch

_POLL_SECONDS = 0.001


class Executor:
    """Performs the steps after `Start`. `patience` is the time allowed for each recovery."""

    def __init__(
        self,
        history: History,
        stack: Topology,
        caller: Caller,
        readiness: Readiness,
        clock: Clock,
        patience: float,
    ) -> None:
        self._history, self._stack, self._caller = history, stack, caller
        self._readiness, self._clock, self._patience = readiness, clock, patience
        self._faults: dict[int, tuple[Fault, Unit]] = {}
        self._tampered = False
        self._hold: tuple[int, Catch] | None = None
        self._threads: list[threading.Thread] = []
        self._errors: list[BaseException] = []
        # Clients that begin one after another wait at the gate, and so begin together.
        self._gate, self._stop = threading.Event(), threading.Event()

    def perform(self, step: Step) -> None:
        """Begin a step. If it is client 0's, also see it to its end."""
        self._history.add(step)
        if step.after or not step.client or not isinstance(step.do, Call):
            self._gate.set()
        for event in step.after:
            self._await(event)
        self._clock.sleep(0)
        if not step.client:
            self._do(step)
            return
        if self._gate.is_set():
            self._gate = threading.Event()
        thread = threading.Thread(
            target=self._in_background, args=(step, self._gate), name="ordeal-client", daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def look(self, id: int) -> bool:
        """Record, under a step, any service that has ended by itself. Say whether one has."""
        return self._note(id, self._readiness.casualty(down=self._down())) is not None

    def close(self) -> None:
        """Take out whatever is still in place."""
        self._stop.set()
        self._gate.set()
        with ExitStack() as undoing:
            if self._hold:
                undoing.callback(self._hold[1].discard)
            while self._faults:
                undoing.callback(self._faults.popitem()[1][0].undo, self._stack)

    def _in_background(self, step: Step, gate: threading.Event) -> None:
        gate.wait()
        try:
            self._do(step)
        except BaseException as error:
            self._errors.append(error)

    def _do(self, step: Step) -> None:
        match step.do:
            case Call():
                at_client = any(fault.scope == "client" for fault, _ in [*self._faults.values()])
                self._caller.perform(step, self._tamper if at_client else None, self._stop)
            case Inject():
                self._inject(step.id, step.do)
            case Restore():
                self._restore(step.id, step.do)
            case Hold(link, label, occurrence, reply):
                self._begin(step.id)
                self._hold = step.id, self._stack.link(link).hold(label, occurrence, reply=reply)
            case Release(discard):
                self._release(step.id, discard)
            case Check(ready, rest):
                self._check(step.id, ready, rest)

    def _inject(self, id: int, do: Inject) -> None:
        self._clock.sleep(do.wait)
        unit = Unit(do.target.service or "", do.replica)
        fault = FAULTS[do.target.fault].at(unit, self._history.config.delay_seconds)
        if fault.scope == "service" and unit not in self._history.units:
            raise HarnessError(f"Replica {unit.replica} of {unit.service} is not running.")
        self._begin(id)
        self._faults[id], self._tampered = (fault, unit), False
        self._end(id, fault.inject(self._stack))

    def _tamper(self, body: bytes) -> bytes:
        for fault, _ in self._faults.values():
            if (changed := fault.tamper(body)) is not None:
                body, self._tampered = changed, True
        return body

    def _restore(self, id: int, do: Restore) -> None:
        history, injection = self._history, self._history.injection(id)
        self._wait(lambda: injection in history.ended, None)
        in_place, seen = history.ended[injection].at, history.ended[injection].value
        assert isinstance(seen, Landing)
        self._clock.sleep(in_place + do.held - self._clock.now())
        fault, unit = self._faults[injection]
        landing = Landing(True) if self._tampered else fault.confirm(self._stack, seen)
        held = self._clock.now() - in_place
        self._begin(id)
        del self._faults[injection]
        fault.undo(self._stack)
        if fault.replaces and self._readiness.checked is not None:
            self._readiness.checked.add(unit)  # It may have begun to listen since the start.
        obstacle: Obstacle = None
        if do.probe and not self._faults and fault.scope != "client":
            obstacle = self._readiness.wait(self._patience)
        elif fault.scope == "service":
            obstacle = self._readiness.wait_alone(unit, self._patience, self._down())
        self._note(id, obstacle)
        self._end(id, Recovered(landing, held, obstacle if isinstance(obstacle, str) else None))
        if not obstacle:
            self._clock.sleep(do.rest)

    def _release(self, id: int, discard: bool) -> None:
        assert self._hold
        self._caught()
        (held, catch), self._hold = self._hold, None
        self._begin(id)
        if discard:
            catch.discard()
        else:
            catch.release()
        if held not in self._history.ended:
            self._end(held, Landing(False))
        self._end(id, None)

    def _check(self, id: int, ready: bool, rest: float) -> None:
        self._begin(id)
        self._stop.set()
        while self._threads:
            self._threads[-1].join(0.05)
            if not self._threads[-1].is_alive():
                self._threads.pop()
            self._clock.sleep(0)
        self._stop = threading.Event()
        self._raise_errors()
        obstacle = self._readiness.wait(self._patience) if ready else None
        self._note(id, obstacle)
        self._clock.sleep(rest)
        self._end(id, Recovered(obstacle=obstacle if isinstance(obstacle, str) else None))

    def _await(self, event: Event) -> None:
        if event.what == "ended":
            self._wait(lambda: event.step in self._history.ended, event.patience)
        else:  # A client that has ended will make no more calls.
            self._wait(
                lambda: self._caught() or event.step + 1 in self._history.ended, event.patience
            )
        if event.what == "ended" or self._caught():
            self._clock.sleep(event.delay)

    def _caught(self) -> bool:
        if not (self._hold and self._hold[1].reached.is_set()):
            return False
        if self._hold[0] not in self._history.ended:
            self._end(self._hold[0], Landing(True))
        return True

    def _wait(self, done: Callable[[], bool], patience: float | None) -> None:
        began = self._clock.now()
        while not done() and (patience is None or self._clock.now() - began < patience):
            self._raise_errors()
            self._clock.sleep(_POLL_SECONDS + (self._clock.now() - began) / 100)

    def _raise_errors(self) -> None:
        if self._errors:
            raise self._errors[0]

    def _down(self) -> list[Unit]:
        return [unit for fault, unit in self._faults.values() if fault.scope == "service"]

    def _note(self, id: int, obstacle: Obstacle) -> Obstacle:
        if isinstance(obstacle, Casualty):
            self._history.record(Entry(id, self._clock.now(), "fail", obstacle))
        return obstacle

    def _begin(self, id: int) -> None:
        self._history.record(Entry(id, self._clock.now(), "invoke"))

    def _end(self, id: int, value: Landing | Recovered | None) -> None:
        self._history.record(Entry(id, self._clock.now(), "ok", value))
