"""The one observer: runs a version on inputs, in this process, and says what it did."""

import contextvars
import decimal
import linecache
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from ..contain import Refused, current
from ..options import Options
from ..values.build import build, build_argument, clone
from ..values.names import Missing, Names
from ..values.terms import ATOMS, Term, packed, tag_of, walk
from . import closures, errors, labels
from .caller import Caller, Watched
from .effects import Effects, HelperFailed, helping
from .instrument import swapped
from .lazy import Described, Lazy
from .limits import Expired, Limit, Sandbox
from .observation import STUCK, Observation, Parameter, Request, reason, skipped
from .probe import PROBE, Reader, Signals
from .reasons import Reason
from .sharing import MUTABLE, shared_with
from .snapshot import Camera, TooLarge, error_term
from .subject import Subject, arrangement
from .surroundings import Seen, Surroundings
from .transfer import ship

FURTHER = 20  # How many times `max_items` are taken from an iterator that is followed further.
SLICE = 0.25  # Seconds after which a side answers with the observations that it has so far.
_LAST = (*STUCK, "failed")  # Outcomes that end a batch.
_BRIEF = 0.0002  # Seconds.
_STACK = 1000  # Frames that compared code may use, however deep its caller already is.
_OUR_PACKAGE = __name__.rsplit(".", 2)[0]


class Runner:
    """Runs calls in this process. It must be used inside its sandbox and a boundary.

    Args:
        parameters: The old version's, by which every input is laid out.
        keywords: What this version calls the parameters that it has renamed.
        relaid: The other side has classes of its own.
        remote: Observations will cross to another process.
    """

    def __init__(
        self,
        subject: Subject,
        parameters: Sequence[Parameter],
        names: Names,
        options: Options,
        sandbox: Sandbox,
        effects: Effects,
        *,
        keywords: Mapping[str, str] | None = None,
        relaid: bool = False,
        remote: bool = False,
    ) -> None:
        self._subject, self._parameters, self._names = subject, parameters, names
        self._options, self._sandbox, self._alarm = options, sandbox, sandbox.alarm
        self._caller, self._remote = Caller(subject, parameters, names, keywords or {}), remote
        viewed = frozenset(subject.reach.classes if relaid else ())
        self._camera = Camera(names, options.max_items, viewed)
        self._reader = Reader(names)
        boundary = self._boundary = current()
        self._around = Surroundings(subject, options, self._camera, boundary)
        self._full_layout = arrangement(parameters, [None] * len(parameters))
        self._outward = subject.reach.outward
        self._looking = Limit(10 * options.timeout, 10 * options.timeout)
        self._called = self._looked = False
        self._cpu = 0.0
        self._context = decimal.getcontext()
        self._effects = effects
        self._lazy = Lazy(self._camera, self._alarm, options)
        self._request: Request | None = None
        self.on_slow_call: Callable[[], object] = int

    def start(self, request: Request) -> None:
        self._request = request

    def renew(self) -> None:
        """State is put back after every call, and no more can be done within one process."""

    def finish(self) -> list[Observation]:
        assert self._request is not None
        request = self._request
        observations: list[Observation] = []
        with ExitStack() as stack:
            if not request.plain:
                stack.enter_context(swapped(self._subject.swaps))
            stack.enter_context(self._around.watched())
            self._camera.max_items = self._options.max_items * (
                FURTHER if request.twist.further else 1
            )
            if self._options.compare_output:
                handler = logging.StreamHandler(self._sandbox.stderr)
                logging.root.addHandler(handler)
                stack.callback(logging.root.removeHandler, handler)
            try:
                self._alarm.supervise(partial(self._run, request, observations))
            except Expired:
                return [*observations, self._stuck("timeout", request.limit)]
        return observations

    def _run(self, request: Request, observations: list[Observation]) -> None:
        depth, frame, limit = 0, sys._getframe(), sys.getrecursionlimit()
        while frame.f_back:
            depth, frame = depth + 1, frame.f_back
        # Probes take frames too. What overflows with them must also overflow without.
        sys.setrecursionlimit(depth + max(limit, _STACK) + (0 if request.plain else 8))
        end, self._cpu = time.monotonic() + SLICE, time.thread_time()
        try:
            for case, detail in request.cases:
                # In a context of its own, so that no context variable outlasts the call.
                seen = contextvars.copy_context().run(self._observe, case, detail, request)
                observations.append(seen)
                if seen.kind in _LAST or time.monotonic() > end:
                    break
        finally:
            sys.setrecursionlimit(limit)

    def _observe(self, case: Term, detail: bool, request: Request) -> Observation:
        around = self._around
        try:
            if self._options.side_effects:
                self._effects.restore()
        except HelperFailed as error:
            return reason("failed", str(error))
        decimal.setcontext(self._context.copy())
        try:
            if request.twist.variable:
                around.environment.assume(*request.twist.variable)
            if request.twist.earlier is not None:
                self._contained(request.twist.earlier, False, request)
            return self._contained(case, detail, request)
        finally:
            if not self._alarm.abandoned():
                if not self._looked:
                    around.state.changes()
                if around.state.has_imported():
                    around.state.rebase()
                around.restore()

    def _contained(self, case: Term, detail: bool, request: Request) -> Observation:
        self._called = self._looked = False
        self._boundary.begin()
        try:
            seen = self._bounded(case, detail, request)
        finally:
            acts = self._boundary.end()
        written = acts.touched or request.twist.earlier is not None
        if written and (files := self._around.files.changes(acts.touched)):
            after = (*seen.after, (labels.FILES, self._camera.freeze(files)))
            seen = seen._replace(after=after, lasting=(*seen.lasting, labels.FILES))
        if acts.refused:
            why = Reason("refused" if self._called else "refused_setup", str(acts.refused[0]))
            signals = None if request.plain else self._reader.read(False)
            return skipped(why)._replace(signals=signals)
        return seen

    def _bounded(self, case: Term, detail: bool, request: Request) -> Observation:
        try:
            try:
                return self._call(case, detail, request)
            finally:
                self._alarm.stop()
        except Expired:
            if self._alarm.abandoned():
                raise
            self._lazy.close()
            return self._stuck("timeout", request.limit)
        except MemoryError:
            return self._stuck("memory", request.limit)
        except (TooLarge, RecursionError):
            return skipped(Reason("too_large"))
        except HelperFailed as error:
            return reason("failed", str(error))
        except Refused as error:
            return skipped(Reason("refused", str(error)))
        except Exception as error:  # Looking at an object runs its code, which may do anything.
            return skipped(Reason("unreadable", f"{type(error).__name__}: {error}"[:200]))

    def _stuck(self, kind: str, limit: Limit) -> Observation:
        if kind == "memory":
            return reason(kind, f"needed over {self._options.max_memory_mb} MiB")
        signals = Signals(frozenset(f for f in PROBE.hits if f < 0), False, None)
        return reason(kind, f"no answer in {limit.cpu:g} s")._replace(signals=signals)

    def _call(self, case: Term, detail: bool, request: Request) -> Observation:
        options, terms, camera = self._options, case[2], self._camera
        function, owner = self._caller.fresh_target()
        PROBE.clear()
        self._alarm.start(request.limit)
        began = time.monotonic()
        memo: dict[Any, Any] = {}
        atoms = tuple not in map(type, terms)
        layout = self._full_layout if atoms else arrangement(self._parameters, terms)
        try:
            values: Any = (
                terms
                if atoms
                else {
                    index: build_argument(
                        self._parameters[index].name, terms[index], self._names, memo
                    )
                    for _, index in layout
                }
            )
        except (MemoryError, Expired, Refused, KeyboardInterrupt):
            raise
        except Missing as error:
            return skipped(Reason("missing", str(error)))
        except BaseException as error:
            return Observation("unbuilt", packed(error_term(error, self._names)))
        watched = [] if atoms and owner is None else self._caller.watched(layout, values, owner)
        before = self._before(watched, terms) if request.before else ()
        self._forget()
        self._called = True
        kind, where, deliberate = "returned", None, False
        try:
            result = self._caller.invoke(function, layout, values)
            if type(result) not in ATOMS and self._subject.kind != "constructor":
                result = self._lazy.settle(result, request.twist.interrupted)
        except (MemoryError, Expired, Refused, KeyboardInterrupt, TooLarge):
            raise
        except BaseException as error:
            kind, result = "raised", Described(error_term(error, self._names), None)
            where, deliberate = _origin(error)
            camera.errors[:] = [error]
        if self._alarm.abandoned():
            raise Expired
        seconds = self._seconds_since(began)
        # Looking at a large result takes time that is ours, not the call's.
        self._alarm.start(self._looking)
        if seconds > 0.005:
            self.on_slow_call()
        after: Seen = []
        aside: Seen = []
        self._printed(after, aside)
        if self._lazy.resumable:
            aside.append(("interrupted", b""))
        if type(result) in MUTABLE and (
            sharing := shared_with(result, watched, self._around.state)
        ):
            aside.append(("shared", packed(sharing)))
        raw = None
        if kind == "returned" and (options.normalize or options.compare):
            result, raw = self._normalized(result, after)
        value = packed(result.term) if type(result) is Described else camera.freeze(result)
        if camera.cut:
            aside.append(("cut_short", b""))
        blind = tuple(sorted(camera.blind)) if camera.blind else ()
        if (blind or camera.functions) and camera.is_opaque(value) and not options.compare:
            return skipped(Reason("opaque", type(result).__name__))
        tried: list[Any] = []
        untried: list[Any] = []
        if (camera.functions or type(result) is Described) and not options.compare:
            tried, untried = self._try_functions(result, case, after)
        signals = None if request.plain else self._reader.read(detail)
        if self._lazy.manner:
            after.append((labels.MANNER, packed(("note", self._lazy.manner, ()))))
        if camera.errors and not (kind == "returned" and options.compare):
            after += errors.described(list(camera.errors), camera)
        for label, _, held in watched:
            after.append((label, camera.freeze(held())))
        if options.side_effects:
            after += [(f"side effect {n}", camera.freeze(s)) for n, s in self._effects.states()]
        lasting = self._around.look(after)
        if self._around.environment.read:
            aside.append(("environment", packed(tuple(self._around.environment.read))))
        if PROBE.unseen:
            aside.append(("unseen", camera.freeze(PROBE.unseen)))
        if tried or untried:
            # Last, as no guard can repeat these calls.
            trials = closures.trials_near(request.constants, len(request.constants))
            further = camera.snapshot([closures.tried(f, trials) for f in tried])
            inside = closures.anatomy(untried, camera)
            aside.append(("closure", packed(("tuple", "", (further, *inside)))))
        else:
            self._looked = True
        return Observation(
            kind, value, tuple(after), before, where, deliberate, raw, blind, signals, seconds,
            tuple(aside), lasting,
        )  # fmt: skip

    def _seconds_since(self, began: float) -> float:
        """A short wait may be the machine's doing. A long one is the code's, asleep or blocked."""
        waited = time.monotonic() - began
        if not _BRIEF < waited <= SLICE:
            return waited
        # The CPU clock is dear to read, so this also counts any brief calls since its last reading.
        before, self._cpu = self._cpu, time.thread_time()
        return min(waited, self._cpu - before)

    def _forget(self) -> None:
        """Drop what was noticed before the call itself."""
        camera = self._camera
        self._sandbox.stdout.take(), self._sandbox.stderr.take()
        if self._outward:
            self._sandbox.spilt()
        self._around.forget()
        camera.functions.clear()
        camera.errors.clear()
        camera.cut = False
        self._lazy.manner, self._lazy.resumable = "", False

    def _try_functions(self, result: Any, case: Term, after: Seen) -> tuple[list[Any], list[Any]]:
        """Call the closures in a result. Return those that answered, and the other functions."""
        met = list(self._camera.functions)
        near = closures.within_reach(result.function if type(result) is Described else result)
        if not near:
            return [], met
        trials = [*closures.FIXED_TRIALS, *closures.trials_near(case[2], 3)]
        outcomes = [closures.tried(function, trials) for function in near]
        after.append((labels.FUNCTIONS, self._camera.freeze(outcomes)))
        if any(map(closures.is_wrapper, near)):
            after.append((labels.WRAPPER, packed(True)))
        tried = [f for f, seen in zip(near, outcomes, strict=True) if closures.answered(seen)]
        return tried, [f for f in (*near, *met) if not any(f is other for other in tried)]

    def _before(self, watched: Watched, terms: Sequence[Term]) -> tuple[tuple[str, bytes], ...]:
        """Look at second copies, as looking uses up iterators and may fill caches."""
        hits, log = set(PROBE.hits), list(PROBE.log)
        frozen = tuple(
            (label, self._camera.freeze(build(terms[index], self._names, {})))
            for label, index, _ in watched
            if index >= 0 and any(tag_of(part) == "call" for part in walk(terms[index]))
        )
        PROBE.hits.intersection_update(hits)
        PROBE.log[:] = log
        return frozen

    def _normalized(self, result: Any, after: list[tuple[str, bytes]]) -> tuple[Any, Any]:
        if type(result) is Described:
            if result.items is None:
                return result, None
            self._camera.functions.clear()  # The normalizer may drop them, or call them.
            self._camera.errors.clear()
            after.append(("end of the iterator", packed(result.term[2][1])))
            result = result.items
        if normalize := self._options.normalize:
            # On a copy: the result may be an argument, which is yet to be looked at.
            with suppress(Exception):
                result = clone(result, {})
            result = helping("normalizer", normalize, result)
        if not self._options.compare:
            return result, None
        if isinstance(result, Iterator):
            result = list(result)
        if not self._remote:
            return result, (result,)
        return result, helping("transfer of a result to the comparator", ship, result, self._names)

    def _printed(self, after: Seen, aside: Seen) -> None:
        sandbox = self._sandbox
        out, error = sandbox.stdout.take(), sandbox.stderr.take()
        if self._outward:
            out += sandbox.spilt()
        if self._options.compare_output:
            after += [("standard output", packed(out)), ("standard error", packed(error))]
        elif out or error:
            # With side effects declared, log records are let through, and they go there.
            aside.append(("output", packed((out, "" if self._options.side_effects else error))))

    def close(self) -> None:
        self._lazy.close()
        PROBE.clear()


def _origin(error: BaseException) -> tuple[tuple[str, int] | None, bool]:
    """Return the last place in compared code that an exception passed, and if it said `raise`."""
    where, trace = None, error.__traceback__
    while trace:
        if not str(trace.tb_frame.f_globals.get("__name__")).startswith(_OUR_PACKAGE):
            where = trace.tb_frame.f_code.co_filename, trace.tb_lineno or 0
        trace = trace.tb_next
    return where, where is not None and "raise " in linecache.getline(*where)
