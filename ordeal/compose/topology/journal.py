"""The lock on a stack, and the record of what to undo if its run is killed outright."""

import os
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from ...core.errors import HarnessError
from ...core.files import state_dir, write_atomic
from ...core.hashing import sha256_hex

R = TypeVar("R", bound=msgspec.Struct)


class Journal(Generic[R]):
    """Holds a stack's lock from its making until `close()`. The kernel frees it if we die.

    `key` tells the stack from all others on this machine, and `title` names it to a person.
    """

    def __init__(self, key: str, title: str, kind: type[R]) -> None:
        import filelock

        self._kind = kind
        self._path = state_dir("stacks") / f"{sha256_hex(key)[:24]}.json"
        self._lock = filelock.FileLock(self._path.with_suffix(".lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise HarnessError(
                f"Another run is using {title}, and each would take the other's faults for bugs. "
                "Wait for it to end, or stop it."
            ) from None
        except OSError as error:
            raise HarnessError(f"{self._lock.lock_file}: {error.strerror}") from None

    def left_behind(self) -> R | None:
        """Return the record of an earlier run that did not clean up."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=self._kind)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise HarnessError(
                f"{self._path}: the undo journal of an earlier run cannot be read: {error}. "
                "Check the stack for paused, stopped or disconnected services, then delete it."
            ) from None

    def write(self, record: R) -> None:
        write_atomic(self._path, msgspec.json.encode(record))

    def erase(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)

    def close(self) -> None:
        self._lock.release()
