"""Running a command in a container."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from docker.errors import APIError, DockerException

from ..protocol import MAX_OUTPUT_BYTES, Executed
from ..tasks import Cancelled, wait_until
from .engine import Engine


def execute(
    engine: Engine,
    container: str,
    command: Sequence[str],
    timeout: float,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Executed:
    """Raise ConnectionRefusedError if the container does not run.

    The engine cannot end a command, so one whose time has run out goes on unheard.
    """
    api, deadline = engine.api, time.monotonic() + timeout
    try:
        run = api.exec_create(container, list(command), **options)
        stream = api.exec_start(run, stream=True, demux=True)
    except APIError as error:
        if engine.status(container) != "running":
            raise ConnectionRefusedError("it is not running") from None
        return Executed(126, b"", str(error.explanation).encode())
    printed, ended = (bytearray(), bytearray()), threading.Event()

    def read() -> None:
        with suppress(Exception):  # Closing the stream under it raises whatever it may.
            for pieces in stream:
                for kept, piece in zip(printed, pieces, strict=True):
                    kept += (piece or b"")[: MAX_OUTPUT_BYTES - len(kept)]
        ended.set()

    threading.Thread(target=read, name="ordeal-exec", daemon=True).start()
    try:
        while not ended.wait(max(0, min(0.05, deadline - time.monotonic()))):
            if cancel and cancel.is_set():
                raise Cancelled
            if time.monotonic() >= deadline:
                return Executed(None, *map(bytes, printed))
    finally:
        with suppress(OSError, DockerException):
            stream.close()
    # Podman gives exit code 0 to a command that is still running.
    over = wait_until(lambda: not api.exec_inspect(run)["Running"], deadline + 1 - time.monotonic())
    return Executed(api.exec_inspect(run)["ExitCode"] if over else None, *map(bytes, printed))
