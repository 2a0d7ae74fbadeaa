"""The one observer: runs a version on inputs, in this process, and says what it did."""

import decimal
import linecache
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from ..options import Options
from ..values.build import build, capture, clone
from ..values.names import Missing, Names
from ..values.terms import ATOMS, Term, node, packed, tag_of, walk
from .effects import Effects, HelperFailed, helping
from .fence import Refused, fence
from .instrument import swapped
from .lazy import Described, Lazy
from .limits import Expired, Limit, Sandbox
from .observation import STUCK, Observation, Parameter, Request, reason
from .probe import PROBE, Reader, Signals
from .snapshot import Camera, TooLarge, error_term
from .subject import Subject, arrangement
from .transfer import ship

SLICE = 0.25  # Seconds after which a side answers with the observations that it has so far.
_STACK = 1000  # Frames that compared code may use, however deep its caller already is.
_OUR_PACKAGE = __name__.rsplit(".", 2)[0]


class Runner:
    """Runs calls in this process. It must be used inside its sandbox.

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
        self._keywords, self._remote = keywords or {}, remote
        viewed = frozenset(subject.reach.classes if relaid else ())
        self._camera = Camera(names, options.max_items, viewed)
        self._reader = Reader(names)
        self._fence = fence() if subject.reach.outward else None
        if self._fence:
            self._fence.forget()
        self._trusted = {packed(t) for t in self._given_values()}
        self._context = decimal.getcontext()
        self._effects = effects
        self._owner: Term = None
        self._lazy = Lazy(self._camera, self._alarm, options)
        self._request: Request | None = None
        self.on_slow_call: Callable[[], object] = int

    def _given_values(self) -> Iterator[Term]:
        for example in self._options.examples if self._fence else ():
            yield from capture(example.values(), Names())

    def start(self, request: Request) -> None:
        self._request = request

    def renew(self) -> None:
        """A process cannot forget."""

    def finish(self) -> list[Observation]:
        assert self._request is not None
        request = self._request
        observations: list[Observation] = []
        with ExitStack() as stack:
            if not request.plain:
                stack.enter_context(swapped(self._subject.swaps))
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
        end = time.monotonic() + SLICE
        try:
            for case, detail in request.cases:
                observations.append(self._observe(case, detail, request))
                if observations[-1].kind in (*STUCK, "failed") or time.monotonic() > end:
                    break
        finally:
            sys.setrecursionlimit(limit)
            decimal.setcontext(self._context)

    def _observe(self, case: Term, detail: bool, request: Request) -> Observation:
        try:
            try:
                seen = self._call(case, detail, request)
            finally:
                self._alarm.stop()
                if self._fence:
                    self._fence.case = None
        except Expired:
            if self._alarm.abandoned():
                raise
            self._lazy.close()
            seen = self._stuck("timeout", request.limit)
        except MemoryError:
            seen = self._stuck("memory", request.limit)
        except (TooLarge, RecursionError):
            seen = reason("skipped", "the result was too large or too deeply nested to compare")
        except HelperFailed as error:
            seen = reason("failed", str(error))
        except Refused:
            seen = reason("skipped", "")
        if self._fence and self._fence.refused:
            return reason("skipped", f"a made-up input chose {self._fence.refused}")
        return seen

    def _stuck(self, kind: str, limit: Limit) -> Observation:
        if kind == "memory":
            return reason(kind, f"needed over {self._options.max_memory_mb} MiB")
        signals = Signals(frozenset(f for f in PROBE.hits if f < 0), False, None)
        return reason(kind, f"no answer in {limit.cpu:g} s")._replace(signals=signals)

    def _call(self, case: Term, detail: bool, request: Request) -> Observation:
        options, terms = self._options, case[2]
        self._effects.restore()
        function, owner = self._fresh_target()
        decimal.setcontext(self._context.copy())
        if self._fence:
            made_up = (t for t in terms if tag_of(t) != "drawn" and packed(t) not in self._trusted)
            self._fence.watch(node("tuple", made_up))
        PROBE.clear()
        self._alarm.start(request.limit)
        began = time.thread_time(), time.monotonic()
        memo: dict[Any, Any] = {}
        layout = arrangement(self._parameters, terms)
        try:
            values = {index: build(terms[index], self._names, memo) for _, index in layout}
        except (MemoryError, Expired, Refused, KeyboardInterrupt):
            raise
        except Missing as error:
            return reason("skipped", f"on one side, {error}")
        except BaseException as error:
            return Observation("unbuilt", packed(error_term(error, self._names)))
        watched = self._watched(layout, values, owner)
        before = self._before(watched, terms) if request.before else ()
        self._sandbox.stdout.take(), self._sandbox.stderr.take()
        kind, where, deliberate = "returned", None, False
        try:
            result = self._invoke(function, layout, values)
            if self._subject.kind != "constructor":
                result = self._lazy.settle(result)
        except (MemoryError, Expired, Refused, KeyboardInterrupt, TooLarge):
            raise
        except BaseException as error:
            kind, result = "raised", Described(error_term(error, self._names), None)
            where, deliberate = _origin(error)
        if self._alarm.abandoned():
            raise Expired
        # A short wait may be the machine's doing. A long one is the code's, asleep or blocked.
        waited = time.monotonic() - began[1]
        seconds = waited if waited > SLICE else time.thread_time() - began[0]
        # Looking at a large result takes time that is ours, not the call's.
        self._alarm.start(Limit(10 * options.timeout, 10 * options.timeout))
        if seconds > 0.005:
            self.on_slow_call()
        signals = None if request.plain else self._reader.read(detail)
        after = self._printed() if options.compare_output else []
        raw = None
        if kind == "returned" and (options.normalize or options.compare):
            result, raw = self._normalized(result, after)
        value = packed(result.term) if type(result) is Described else self._camera.freeze(result)
        blind = tuple(sorted(self._camera.blind))
        if blind and self._camera.is_opaque(value) and not options.compare:
            return reason("skipped", f"nothing can be seen of a {type(result).__name__} result")
        after += [(label, self._camera.freeze(held())) for label, _, held in watched]
        after += [(f"side effect {n}", self._camera.freeze(s)) for n, s in self._effects.states()]
        return Observation(
            kind, value, tuple(after), before, where, deliberate, raw, blind, signals, seconds
        )

    def _fresh_target(self) -> tuple[Any, Any]:
        """Return the callable and its object, which is a copy: the user's own is never touched."""
        target, owner = self._subject.target, self._subject.owner
        if owner is None:
            return target, None
        try:
            if self._owner is None:
                (self._owner,) = capture([owner], self._names)
            twin = build(self._owner, Names(self._names.known), {})
            if twin is owner:
                twin = clone(owner, {})
        except Exception as error:
            raise HelperFailed(
                f"its {type(owner).__name__} object cannot be copied ({error}). Give the class a "
                "__deepcopy__, or compare functions that make their own object"
            ) from None
        while isinstance(target, partial) and target is not owner:
            target = target.func
        if target is owner:
            return twin, twin
        plain = getattr(target, "__func__", None)
        return (partial(plain, twin) if plain else getattr(twin, target.__name__)), twin

    def _watched(
        self, layout: list[tuple[str, int]], values: dict[int, Any], owner: Any
    ) -> list[tuple[str, int, Any]]:
        watched: list[tuple[str, int, Any]] = [
            (
                "state" if how == "self" else f"argument {self._parameters[index].name}",
                index,
                partial(values.get, index),
            )
            for how, index in layout
            if type(values[index]) not in ATOMS
        ]
        if isinstance(owner, partial):
            held = (owner.args, owner.keywords, getattr(owner.func, "__self__", None))
            watched.append(("state", -1, lambda: held))
        elif owner is not None:
            watched.append(("state", -1, lambda: owner))
        return watched

    def _before(
        self, watched: list[tuple[str, int, Any]], terms: Sequence[Term]
    ) -> tuple[tuple[str, bytes], ...]:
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

    def _invoke(self, function: Any, layout: list[tuple[str, int]], values: dict[int, Any]) -> Any:
        args, kwargs = [], {}
        for how, index in layout:
            if how == "positional":
                args.append(values[index])
            elif how == "keyword":
                name = self._parameters[index].name
                kwargs[self._keywords.get(name, name)] = values[index]
            elif how == "star":
                args.extend(values[index])
            elif how == "stars":
                kwargs.update(values[index])
            else:
                function = getattr(values[index], self._subject.attribute)
        return function if self._subject.kind == "property" else function(*args, **kwargs)

    def _normalized(self, result: Any, after: list[tuple[str, bytes]]) -> tuple[Any, Any]:
        if type(result) is Described:
            if result.items is None:
                return result, None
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

    def _printed(self) -> list[tuple[str, bytes]]:
        streams = {"standard output": self._sandbox.stdout, "standard error": self._sandbox.stderr}
        return [(label, packed(stream.take())) for label, stream in streams.items()]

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
