"""Shrinking a trace on real stacks, and watching the best candidate while the work goes on."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from ..core.errors import ConfigError
from ..core.events import Event
from .attempts import is_about_time, play_again
from .history.actions import Restore, Start
from .history.steps import Step
from .history.trace import Trace, failing_part
from .history.v2 import Healing
from .perform.harness import Harness
from .shrink.shrinker import Candidate, Screen, Shrunk, shrink, way

_WIDTH = 4  # Candidates at once. Those after one that fails are wasted.


class Watcher:
    """Leaves the latest candidate that failed on its stack, to see whether it comes right."""

    def __init__(self) -> None:
        self._seen: Trace | None = None
        self._whole: Future[Trace] = Future()
        self._stop = threading.Event()

    def play(self, perform: Callable[..., Trace], wanted: object) -> Trace:
        """Return as soon as the verdict is in. `wanted` is the way of failing to watch."""
        verdict, whole, stop = Future[Trace](), Future[Trace](), threading.Event()

        def work() -> None:
            try:
                whole.set_result(
                    perform(watch="always", on_failure=verdict.set_result, unwanted=stop.is_set)
                )
            except BaseException as error:
                whole.set_exception(error)

        threading.Thread(target=work, name="ordeal-run").start()
        wait([verdict, whole], return_when=FIRST_COMPLETED)
        trace = (verdict if verdict.done() else whole).result()
        if way(trace) == wanted:
            self._stop, stop = stop, self._stop
            self._seen, self._whole = trace, whole
        stop.set()
        return trace

    def watches(self, trace: Trace) -> bool:
        return self._seen is not None and self._seen.actions is trace.actions

    @property
    def is_busy(self) -> bool:
        return not self._whole.done()

    def healing(self) -> Healing | None:
        """Wait for the end of the watch."""
        return self._whole.result().healing

    def close(self) -> None:
        self._stop.set()


class _StateLasts(Exception):
    pass


def shrink_on(harness: Harness, trace: Trace, watcher: Watcher | None = None) -> tuple[Shrunk, str]:
    """Return what came of shrinking, and any remark on it."""
    trace = failing_part(trace)
    assert trace.failure
    patience = None
    if trace.failure.kind == "readiness_timeout":
        # A recovery that takes five times the slowest one seen is taken as stuck. The replays that
        # follow wait in full.
        before = trace.actions[: trace.failure.action_index]
        slowest = max((a.seconds for a in before if isinstance(a, Start | Restore)), default=0)
        patience = min(max(5 * slowest, 3.0), harness.config.startup_timeout)
    tries = 0

    def play(steps: Sequence[Step], rounds: int, watcher: Watcher | None = watcher) -> Trace | None:
        nonlocal tries
        tries += 1
        harness.emit(Event("shrink", f"try {tries}: {len(steps) - 1} actions"))
        if not is_about_time(trace):  # The next stacks may start while this one is at work.
            harness.pool.expect(1 + harness.config.replay_attempts)
        try:
            perform = partial(play_again, harness, trace, steps, rounds, patience=patience)
            result = watcher.play(perform, way(trace)) if watcher else perform()
        except ConfigError:
            if tries == 1 and not harness.has_started:
                raise
            return None  # It lacks a step that it needs, such as a login.
        if lasting := result.stack.outliving:
            raise _StateLasts(lasting)
        return result

    def unwatched(candidate: Candidate) -> Trace | None:
        return play(*candidate, watcher=None)

    try:
        if harness.has_started and (lasting := trace.stack.outliving):
            raise _StateLasts(lasting)
        screen = Screen(partial(harness.each, unwatched), min(harness.pool.size, _WIDTH))
        shrunk = shrink(trace, play, harness.config.shrink_seconds, screen)
    except _StateLasts as state:
        return Shrunk(None, False, True), (
            f"Not shrunk: {state} outlives a reset, so a shorter trace might fail only on old "
            "damage. A private copy has no such state: see fresh_volumes."
        )
    note = ""
    if not shrunk.finished:
        note = "Shrinking ran out of budget, so a shorter trace may exist. See shrink_seconds."
    elif shrunk.trace is None:
        note = "Not shrunk: the failure did not come back while shrinking."
    return shrunk._replace(first_try=shrunk.first_try and patience is None), note
