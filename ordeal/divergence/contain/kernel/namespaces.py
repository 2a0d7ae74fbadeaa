"""Namespaces: a read-only view of the files, and processes and a network of its own."""

import fcntl
import os
import socket
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..policy import SHARED_MEMORY, within
from .libc import call

_MOUNTS, _NAMES, _IPC, _USERS, _PROCESSES, _NETWORK = (1 << n for n in (17, 26, 27, 28, 29, 30))
_BIND, _RECURSIVE, _PRIVATE = 1 << 12, 1 << 14, 1 << 18
_NO_SUID_DEVICES_OR_PROGRAMS = 0b1110
_MOUNT_SETATTR, _HERE, _ALL_BELOW, _READ_ONLY = 442, -100, 0x8000, 1
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def unshare(*, network: bool) -> bool:
    """The next child is the first process of the new namespaces. Return whether users are new."""
    kinds = _MOUNTS | _NAMES | _IPC | _PROCESSES | (_NETWORK if network else 0)
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", kinds)  # Root needs no user namespace, and would lose its files in one.
        mapped = False
    except OSError:
        call("unshare", kinds | _USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        mapped = True
    if network:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return mapped


def mount(writable: Iterable[str], shown_at: Mapping[str, str]) -> None:
    """In that first process. `shown_at` maps places, all in one folder, to what appears there."""
    places = {path: path for path in writable if os.path.exists(path)}
    here = os.getcwd()
    call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    call("mount", b"proc", b"/proc", b"proc", _NO_SUID_DEVICES_OR_PROGRAMS, None)
    for folder in {os.path.dirname(place) for place in shown_at}:
        call("mount", b"tmpfs", os.fsencode(folder), b"tmpfs", 0, None)
    for place in shown_at:
        os.mkdir(place)
    _set_attributes("/", _ALL_BELOW, _READ_ONLY, 0)
    for place, source in (places | dict(shown_at)).items():
        if place != os.sep:
            call("mount", os.fsencode(source), os.fsencode(place), None, _BIND | _RECURSIVE, None)
        with suppress(PermissionError):  # It was read-only before we came.
            _set_attributes(place, 0, 0, _READ_ONLY)
    if os.path.isdir(SHARED_MEMORY) and not any(within(p, [SHARED_MEMORY]) for p in places):
        call("mount", b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", 0, None)
    os.chdir(here)  # The old working directory is on the read-only mount underneath.


def _set_attributes(path: str, flags: int, add: int, remove: int) -> None:
    attributes = struct.pack("4Q", add, remove, 0, 0)
    call("syscall", _MOUNT_SETATTR, _HERE, os.fsencode(path), flags, attributes, len(attributes))
