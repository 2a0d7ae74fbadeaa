"""Running shares of a job on an executor, such as a Dask cluster's."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, as_completed
from contextlib import suppress
from typing import TypeVar

from .events import Event, OnEvent

T = TypeVar("T")
R = TypeVar("R")


def finished_shares(
    executor: Executor,
    work: Callable[[T], R],
    shares: Sequence[T],
    on_event: OnEvent,
    seconds: float | None = None,
) -> Iterator[tuple[int, R]]:
    """Yield the place and the result of each share that the executor finishes in time."""

    def lost(error: BaseException) -> None:
        told = f"The executor lost a share ({type(error).__name__}), which is run here."
        on_event(Event("share", told, level="warning"))

    # A Dask client is not an executor, but has one.
    executor = getattr(executor, "get_executor", lambda: executor)()
    places: dict[Future[R], int] = {}
    try:
        try:
            for place, share in enumerate(shares):
                places[executor.submit(work, share)] = place
        except Exception as error:
            lost(error)
        on_event(Event("share", "waiting for the executor", 0, len(shares)))
        with suppress(TimeoutError):
            for done, future in enumerate(as_completed(places, seconds), 1):
                try:
                    result = future.result()
                except (Exception, CancelledError) as error:
                    lost(error)
                    continue
                on_event(Event("share", "waiting for the executor", done, len(shares)))
                yield places[future], result
    finally:
        for future in places:
            future.cancel()


def share_out(
    executor: Executor, work: Callable[[T], R], shares: Sequence[T], on_event: OnEvent
) -> list[R]:
    """Return each share's result, in order. One that the executor loses is then done here."""
    results = dict(finished_shares(executor, work, shares, on_event))
    return [results[at] if at in results else work(share) for at, share in enumerate(shares)]
