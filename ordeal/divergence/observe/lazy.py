"""Results that put their work off: coroutines, iterators and closures."""

import inspect
import io
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..options import Options
from ..values.terms import ATOMS, Term, node
from .closures import FIXED_TRIALS, is_closure, tried
from .limits import Alarm, Expired, Limit
from .snapshot import Camera

_WIND_DOWN = 0.25  # Seconds that cancelled tasks are given.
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
    """

    def __init__(self, camera: Camera, alarm: Alarm, options: Options) -> None:
        self._camera, self._alarm, self._options = camera, alarm, options
        self._loop: Any = None
        self.manner = ""

    def settle(self, result: Any) -> Any:
        """Do the work that a lazy result puts off: await it, drain it or call it."""
        if type(result) in _EAGER:
            return result
        if inspect.isawaitable(result):
            self.manner = "await"
            result = self._event_loop().run_until_complete(result)
        if isinstance(result, AsyncIterator):
            self.manner = f"{self.manner}, then async for" if self.manner else "async for"
            result = self._synchronous(result)
        if isinstance(result, Iterator) and not isinstance(result, io.IOBase):
            kept: list[Any] | None = (
                [] if self._options.normalize or self._options.compare else None
            )
            return Described(self._camera.drain(result, kept), kept)
        if is_closure(result) and not self._options.compare:
            outcomes = self._camera.snapshot(tried(result, FIXED_TRIALS))
            return Described(node("object", [("kw", "", (outcomes,))], "function"), None, result)
        return result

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
