"""Runs one program in this process, and says what it did."""

import __future__

import ast
import builtins
import inspect
import os
import random
import signal
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...contain import Acts, Boundary
from ...observe.environment import Environment
from ...observe.limits import Output, memory_cap
from ...observe.probe import Reader
from ...observe.source import nested_code
from ...values.names import Names
from ..layout import is_test_file
from ..runs import NOWHERE, Key, Run, Setup, Task
from .absent import Absent
from .glance import Glance
from .record import RECORDER, Expired, Recorder, recorded
from .suite import Suite
from .watch import Watch

_FILE, _MODULE = "<witness>", "witness"
_LARGEST_FILE = 100_000
_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", Reader.__module__)


class Performer:
    def __init__(
        self, setup: Setup, checkout: str, boundary: Boundary, watch: Watch, absent: Absent
    ) -> None:
        self._absent = absent
        self._setup, self._checkout, self._boundary, self._watch = setup, checkout, boundary, watch
        folders = boundary.folders
        aliases = {checkout: "<checkout>", folders.home: "<home>"}
        self._glance = Glance(setup.max_items, aliases, folders.temp, self._is_ours)
        self._reader = Reader(Names())
        self._ours: dict[Any, bool] = {}
        self._recorder: Recorder | None = None
        self._for_good = ExitStack()
        self._listen_for_warnings()

    def limit_memory(self) -> None:
        self._for_good.enter_context(memory_cap(self._setup.max_memory_mb << 20))

    def _is_ours(self, name: Any) -> bool:
        if name not in self._ours and name in sys.modules:
            module = sys.modules[name]
            path = os.path.relpath(getattr(module, "__file__", None) or os.sep, self._checkout)
            self._ours[name] = not path.startswith("..") and not is_test_file(path)
        return self._ours.get(name, False)

    def _listen_for_warnings(self) -> None:
        """Whatever the filters say, and whoever catches them."""
        plain: Any = warnings.warn

        def warn(
            message: Any, category: Any = None, stacklevel: int = 1, *a: Any, **k: Any
        ) -> None:
            if self._recorder and self._is_ours(sys._getframe(1).f_globals.get("__name__")):
                kind = type(message) if isinstance(message, Warning) else category or UserWarning
                if isinstance(kind, type) and not issubclass(kind, ResourceWarning):
                    self._recorder.warned(kind, str(message))
            plain(message, category, max(stacklevel, 1) + 1, *a, **k)

        warnings.warn = warn

    def perform(self, task: Task, suite: Suite, upcoming: str) -> Run:
        purpose = task.purpose
        recorder = Recorder(self._glance, self._is_ours, purpose == "replay", purpose == "study")
        vars(builtins)[RECORDER] = self._recorder = recorder
        self._watch.on_entry, self._watch.on_return = recorder.entered, recorder.returned
        self._watch.clear()
        self._watch.texts = recorder.facts.texts if recorder.facts else None
        random.seed(task.seed)
        self._absent.used, suite.printed = "", ""
        environment = _Reads(self._is_ours)
        began, why = time.process_time(), ""
        waited = time.monotonic()
        self._boundary.begin(stop=False)
        try:
            with _at_most(task.limit), environment.watched(frozenset()):
                if task.program.form == "test":
                    why = self._in_test(task, suite, upcoming)
                else:
                    suite.printed = _on_its_own(task.program.source)
        except (SyntaxError, ValueError, RecursionError) as error:
            why = f"{type(error).__name__}: {error}"
        except BaseException as error:
            recorder.cut_short = error
        finally:
            acts = self._boundary.end()
            os.chdir(self._checkout)
            environment.restore()
        waited = time.monotonic() - waited
        # A short wait may be the machine's doing. A long one is the code's.
        seconds = waited if waited > 0.25 else time.process_time() - began
        if isinstance(recorder.cut_short, Expired | MemoryError) or waited > task.limit:
            return Run("stuck", "ran out of time or memory", seconds=seconds)
        lines = self._watch.lines()
        if acts.refused:
            return Run("refused", str(acts.refused[0]), lines=lines, seconds=seconds)
        if self._absent.used and purpose != "scout":
            return Run("skipped", f"{self._absent.used} is not installed", seconds=seconds)
        began_body = recorder.current != NOWHERE or (not task.program.source and not why)
        if purpose != "scout" and (recorder.cut_short or not began_body):
            return Run("skipped", why or repr(recorder.cut_short), lines=lines, seconds=seconds)
        self._read_files(acts, recorder)
        if suite.printed:
            recorder.events[Key("printed")] = [self._glance.take(suite.printed)]
        if environment.read:
            recorder.events[Key("environment")] = [self._glance.take(environment.read)]
        signals = self._reader.read(purpose == "study")
        comparisons = signals.comparisons if purpose == "study" else None
        return Run(
            "ran",
            why,
            recorder.events,
            signals.features,
            lines,
            comparisons or (),
            recorder.facts,
            seconds,
            self._watch.variables,
            self._watch.unfinished(),
            self._watch.arms(),
        )

    def _in_test(self, task: Task, suite: Suite, upcoming: str) -> str:
        test, source = task.program.test, task.program.source
        if (function := suite.function(test)) is None:
            return "there is no such test"
        with ExitStack() as stack:
            if source:
                stack.callback(setattr, function, "__code__", function.__code__)
                function.__code__ = _as_body(source, function.__code__)
            return suite.run(test, upcoming)

    def _read_files(self, acts: Acts, recorder: Recorder) -> None:
        contents = []
        for path in map(Path, acts.touched):
            with suppress(OSError):
                if path.is_file() and path.suffix != ".pyc" and path.stat().st_size < _LARGEST_FILE:
                    contents.append(self._glance.take([str(path), path.read_bytes()]))
        if contents:
            recorder.events[Key("files")] = sorted(contents)


class _Reads(Environment):
    """Leaves out what tests read."""

    def __init__(self, is_ours: Callable[[Any], bool]) -> None:
        super().__init__()
        self._is_ours = is_ours

    def on_read(self, name: str, frame: Any) -> None:
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        if self._is_ours(frame.f_globals.get("__name__")):
            self.read.add(name)


def _on_its_own(source: str) -> str:
    """Return what it prints."""
    code = _as_module(source)
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    with ExitStack() as stack:
        stack.callback(_undo_patches, vars(module))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        printed = stack.enter_context(redirect_stdout(Output(1)))
        stack.enter_context(redirect_stderr(Output(2)))
        with suppress(Exception, SystemExit):  # It has been recorded.
            if code.co_flags & inspect.CO_COROUTINE:
                import asyncio

                asyncio.run(eval(code, vars(module)))
            else:
                exec(code, vars(module))
    return printed.take()


def _undo_patches(namespace: dict[str, Any]) -> None:
    """Do what the test's own teardown would have done."""
    for value in list(namespace.values()):
        if type(value).__name__ == "MonkeyPatch":
            value.undo()
    if mock := sys.modules.get("unittest.mock"):
        mock.patch.stopall()


@contextmanager
def _at_most(seconds: float) -> Iterator[None]:
    def expire(number: int, frame: object) -> None:
        raise Expired

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _compiled(statements: list[ast.stmt], flags: int = 0) -> types.CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(ast.Module(statements, []), _FILE, "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]


def _statements(source: str) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return recorded(source)


def _as_module(source: str) -> types.CodeType:
    return _compiled(_statements(source), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


@lru_cache(maxsize=16)
def _as_body(source: str, original: types.CodeType) -> types.CodeType:
    """Compile statements as a function that takes the same arguments and has the same closure."""
    names, star, stars = inspect.getargs(original)
    positional, named = names[: original.co_argcount], names[original.co_argcount :]
    middle = [f"*{star or ''}"] if star or named else []
    parameters = ", ".join([*positional, *middle, *named, *([f"**{stars}"] if stars else [])])
    outer = ", ".join(name for name in original.co_freevars if name != "__class__")
    owner = ["_", *original.co_qualname.split(".")][-2].strip("<>")
    keyword = "async def" if original.co_flags & inspect.CO_COROUTINE else "def"
    frame: Any = ast.parse(
        f"def outer({outer}):\n class {owner}:\n  {keyword} body({parameters}):\n"
        f"   if 0: [{', '.join(original.co_freevars)}]"
    ).body[0]
    # The class is only for `super()` and private names. Its own name must still mean the real one.
    frame.body[0].body[0].body += _statements(source)
    if owner not in original.co_freevars:
        frame.body.insert(0, ast.copy_location(ast.Global([owner]), frame))
    flags = original.co_flags & __future__.annotations.compiler_flag
    code = next(c for c in nested_code(_compiled([frame], flags)) if c.co_name == "body")
    return code.replace(co_name=original.co_name)
