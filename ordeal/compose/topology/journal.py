"""The record of what to undo if a run is killed outright."""

import os
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from ...core.errors import HarnessError
from ...core.files import state_dir, write_atomic
from ...core.hashing import sha256_hex

R = TypeVar("R", bound=msgspec.Struct)


class Journal(Generic[R]):
    """`key` tells the stack from all others on this machine. The caller holds its lock."""

    def __init__(self, key: str, kind: type[R]) -> None:
        self._kind = kind
        self._path = state_dir("stacks") / f"{sha256_hex(key)[:24]}.json"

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
