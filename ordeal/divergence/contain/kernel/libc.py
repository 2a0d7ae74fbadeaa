"""The few C calls that Python's `os` lacks. A worker may have nothing but the standard library."""

import ctypes
import os
import struct

_LIBC = ctypes.CDLL(None, use_errno=True)

SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 36, 38


def call(name: str, *args: object) -> int:
    """Call a function of the C library, and raise `OSError` if it fails."""
    given = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_LIBC, name)(*given)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def drop_capabilities(*, keep_files: bool) -> None:
    """Root keeps its say over other users' files, which the other rules bound, and no more."""
    chown, override, owner = 1 << 0, 1 << 1, 1 << 3
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    held = ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept = struct.unpack_from("I", held, 4)[0] & (chown | override | owner) if keep_files else 0
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
