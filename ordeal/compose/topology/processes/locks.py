"""Locks that every run on this machine sees, whatever its user or HOME, and that die with it."""

import os
import socket
import sys
from collections.abc import Callable

from ....core.errors import HarnessError
from ....core.hashing import sha256_hex

Release = Callable[[], object]


def try_lock(key: str) -> Release | None:
    """Return what releases the lock, or None if another run has it."""
    name = f"ordeal-{sha256_hex(key)[:24]}"
    if sys.platform == "linux":
        # An abstract socket needs no file, and is seen by exactly those who share our ports.
        held = socket.socket(socket.AF_UNIX)
        try:
            held.bind(f"\0{name}")
        except OSError:
            held.close()
            return None
        return held.close
    return _lock_file(f"/tmp/{name}.lock")


def _lock_file(path: str) -> Release | None:
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return lambda: os.close(descriptor)
