"""Results that put their work off: coroutines, iterators and closures."""

import inspect
import io
from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import PurePath
from types import GeneratorType
from typing import Any, NamedTuple

from ..options import Options
from ..values.doubles import StandIn
from ..values.terms import ATOMS, Term, node
from .closures import FIXED_TRIALS, is_closure, tried
from .limits import Alarm, Expired, Limit
from .snapshot import Camera
from .source import listens

_STRAGGLING = 0.005  # Seconds that tasks are given once the coroutine that made them has ended.
_WIND_DOWN = 0.25  # Seconds that cancelled tasks are given.
_OWN_ENDS = (io.IOBase, PurePath, StandIn)  # Context managers that are not the project's work.
_EAGER = ATOMS | {list, dict, tuple, set}


class Described(NamedTuple):
    """A result that is already a term. `items` are an iterator's, if they are needed."""

    term: Term
    items: list[Any] | None
    function: Any = None


class Lazy:
    """Keeps one event loop for all of a side's calls.

    Attributes:
        manner: What a caller had to do for the last result, if it was asynchronous.
        resumable: The last result was a generator or a context manager.
    """

    def __init__(self, camera: Camera, alarm: Alarm, options: Options) -> None:
        self._camera, self._alarm, self._options = camera, alarm, options
        self._loop: Any = None
        self.manner = ""
        self.resumable = False

    def settle(self, result: Any, interrupted: bool = False) -> Any:
        """Do the work that a lazy result puts off: await it, drain it or call it."""
        if type(result) in _EAGER:
            return result
        if inspect.isawaitable(result):
            self.manner = "await"
            result = self._event_loop().run_until_complete(result)
            self._finish_tasks()
        if isinstance(result, AsyncIterator):
            self.manner = f"{self.manner}, then async for" if self.manner else "async for"
            result = self._synchronous(result)
        elif isinstance(result, GeneratorType):
            self.resumable = True
            result = _interrupt(result) if interrupted else result
        elif isinstance(result, AbstractContextManager) and not isinstance(result, _OWN_ENDS):
            self.resumable = True
            result = _raise_inside(result) if interrupted else result
        if isinstance(result, Iterator) and not isinstance(result, io.IOBase):
            kept: list[Any] | None = (
                [] if self._options.normalize or self._options.compare else None
            )
            return Described(self._camera.drain(result, kept), kept)
        if is_closure(result) and not self._options.compare:
            outcomes = self._camera.snapshot(tried(result, FIXED_TRIALS))
            return Described(node("object", [("kw", "", (outcomes,))], "function"), None, result)
        return result

    def _finish_tasks(self) -> None:
        """What a coroutine left running is its own doing, and must not happen in the next call."""
        import asyncio

        if tasks := asyncio.all_tasks(self._loop):
            self.manner = "await, which leaves tasks running"
            _, late = self._loop.run_until_complete(asyncio.wait(tasks, timeout=_STRAGGLING))
            for task in late:
                task.cancel()
            if late:
                self._loop.run_until_complete(asyncio.wait(late, timeout=_WIND_DOWN))

    def _event_loop(self) -> Any:
        if self._loop is None:
            import asyncio

            self._loop = asyncio.new_event_loop()
        return self._loop

    def _synchronous(self, stream: AsyncIterator[Any]) -> Iterator[Any]:
        with suppress(StopAsyncIteration):
            while True:
                yield self._event_loop().run_until_complete(anext(stream))

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop is None:
            return
        import asyncio

        loop.set_exception_handler(lambda *_: None)
        with suppress(Exception, Expired):
            self._alarm.start(Limit(_WIND_DOWN, _WIND_DOWN))
            try:
                tasks = asyncio.all_tasks(loop)
                for task in tasks:
                    task.cancel()
                if tasks:
                    loop.run_until_complete(asyncio.wait(tasks, timeout=_WIND_DOWN))
                loop.run_until_complete(loop.shutdown_asyncgens())
            finally:
                self._alarm.stop()
        with suppress(RuntimeError):
            loop.close()


def _interrupt(generator: Generator[Any, Any, Any]) -> Iterator[Any]:
    """Do what a consumer may: answer a generator that listens, and give up half way."""
    with suppress(StopIteration):
        yield next(generator)
        if listens(generator):
            yield generator.send(3)
        generator.close()


def _raise_inside(manager: AbstractContextManager[Any]) -> Iterator[Any]:
    with manager as entered:
        yield entered
        raise RuntimeError("from the body")
