"""Running shares of a job on an executor, such as a Dask cluster's."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future
from typing import TypeVar

from .events import Event, OnEvent

T = TypeVar("T")
R = TypeVar("R")


def share_out(
    executor: Executor, work: Callable[[T], R], shares: Sequence[T], on_event: OnEvent
) -> list[R]:
    """Return each share's result, in order. One that the executor loses is then done here."""
    # A Dask client is not an executor, but has one.
    executor = getattr(executor, "get_executor", lambda: executor)()
    futures: list[Future[R]] = []
    results: dict[int, R] = {}
    try:
        futures += (executor.submit(work, share) for share in shares)
        for place, future in enumerate(futures):
            on_event(Event("share", "waiting for the executor", place, len(shares)))
            try:
                results[place] = future.result()
            except (Exception, CancelledError) as error:
                lost = f"The executor lost a share ({type(error).__name__}), which is run here."
                on_event(Event("share", lost, level="warning"))
    finally:
        for future in futures:
            future.cancel()
    return [results[at] if at in results else work(share) for at, share in enumerate(shares)]
