"""Landlock: no change to files outside some folders, and no signal or trace outside the domain.

It does not cover a file's mode, owner or times, nor UDP or named unix sockets. The monitor does.
"""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress

from .libc import call

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_REMOVE_OR_MAKE = sum(1 << bit for bit in range(4, 13))
_CONNECT_TCP = 1 << 1
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def version() -> int:
    """Return 0 if there is none. Version 1 forbids every move between folders, so is no use."""
    with suppress(OSError):
        found = call("syscall", _CREATE, None, 0, 1)
        return found if found > 1 else 0
    return 0


def restrict(writable: Iterable[str], *, refuse_tcp: bool) -> bool:
    """Return whether it is now in force."""
    abi = version()
    if not abi:
        return False
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    on_folders = on_files | _REMOVE_OR_MAKE | _REFER
    network = _CONNECT_TCP if refuse_tcp and abi >= 4 else 0
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= 6 else 0
    handled = struct.pack("3Q", on_folders, network, scopes)
    try:
        rules = call("syscall", _CREATE, handled, len(handled), 0)
    except OSError:
        return False
    try:
        for path in filter(os.path.exists, writable):
            place = os.open(path, os.O_PATH)
            try:
                rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, place)
                call("syscall", _ADD_RULE, rules, 1, rule, 0)
            finally:
                os.close(place)
        call("syscall", _RESTRICT, rules, 0)
    except OSError:
        return False
    finally:
        os.close(rules)
    return True
