"""A seccomp filter that holds each system call that could act outside until the monitor answers."""

import ctypes
import errno
import os
import struct
from typing import NamedTuple

from ..events import WRITING
from .libc import call


class Call(NamedTuple):
    """A system call, by its numbers on x86-64 and on ARM64.

    Attributes:
        act: The monitor's method that judges it.
        arguments: Which of the call's arguments that method takes. None is the working directory.
        only_if: An argument, and bits of which one must be set in it for the call to be held.
    """

    numbers: tuple[int, int | None]
    act: str
    arguments: tuple[int | None, ...] = ()
    only_if: tuple[int, int] | None = None


_ANY = 0xFFFFFFFF
CALLS = {
    "open": Call((2, None), "open", (None, 0), (1, WRITING)),
    "creat": Call((85, None), "open", (None, 0)),
    "openat": Call((257, 56), "open", (0, 1), (2, WRITING)),
    "mkdir": Call((83, None), "make", (None, 0)),
    "mkdirat": Call((258, 34), "make", (0, 1)),
    "mknod": Call((133, None), "make", (None, 0)),
    "mknodat": Call((259, 33), "make", (0, 1)),
    "symlink": Call((88, None), "make", (None, 1)),
    "symlinkat": Call((266, 36), "make", (1, 2)),
    "rmdir": Call((84, None), "entry", (None, 0)),
    "unlink": Call((87, None), "entry", (None, 0)),
    "unlinkat": Call((263, 35), "entry", (0, 1)),
    "rename": Call((82, None), "move", (None, 0, None, 1)),
    "renameat": Call((264, 38), "move", (0, 1, 2, 3)),
    "renameat2": Call((316, 276), "move", (0, 1, 2, 3)),
    "link": Call((86, None), "move", (None, 0, None, 1)),
    "linkat": Call((265, 37), "move", (0, 1, 2, 3)),
    "truncate": Call((76, 45), "file", (None, 0)),
    "chmod": Call((90, None), "file", (None, 0)),
    "fchmod": Call((91, 52), "file", (0,)),
    "fchmodat": Call((268, 53), "file", (0, 1)),
    "fchmodat2": Call((452, 452), "file", (0, 1, 3)),
    "chown": Call((92, None), "file", (None, 0)),
    "fchown": Call((93, 55), "file", (0,)),
    "lchown": Call((94, None), "entry", (None, 0)),
    "fchownat": Call((260, 54), "file", (0, 1, 4)),
    "utime": Call((132, None), "file", (None, 0)),
    "utimes": Call((235, None), "file", (None, 0)),
    "futimesat": Call((261, None), "file", (0, 1)),
    "utimensat": Call((280, 88), "file", (0, 1, 3)),
    "setxattr": Call((188, 5), "file", (None, 0)),
    "lsetxattr": Call((189, 6), "entry", (None, 0)),
    "fsetxattr": Call((190, 7), "file", (0,)),
    "setxattrat": Call((463, 463), "file", (0, 1, 2)),
    "removexattr": Call((197, 14), "file", (None, 0)),
    "lremovexattr": Call((198, 15), "entry", (None, 0)),
    "fremovexattr": Call((199, 16), "file", (0,)),
    "removexattrat": Call((466, 466), "file", (0, 1, 2)),
    "bind": Call((49, 200), "bind", (1, 2)),
    "connect": Call((42, 203), "reach", (1, 2)),
    "sendto": Call((44, 206), "reach", (4, 5), (5, _ANY)),
    "sendmsg": Call((46, 211), "messages", (1,)),
    "sendmmsg": Call((307, 269), "messages", (1, 2)),
    "kill": Call((62, 129), "signal", (0,), (1, _ANY)),
    "tkill": Call((200, 130), "process", (0,)),
    "tgkill": Call((234, 131), "process", (0,)),
    "rt_sigqueueinfo": Call((129, 138), "process", (0,)),
    "rt_tgsigqueueinfo": Call((297, 240), "process", (0,)),
    "pidfd_send_signal": Call((424, 424), "process_by_descriptor", (0,)),
    "ptrace": Call((101, 117), "process", (1,)),
    "process_vm_writev": Call((311, 271), "process", (0,)),
    "prlimit": Call((302, 261), "process", (0,), (0, _ANY)),
    "setpriority": Call((141, 140), "priority", (0, 1)),
    "sched_setscheduler": Call((144, 119), "process", (0,), (0, _ANY)),
    "sched_setaffinity": Call((203, 122), "process", (0,), (0, _ANY)),
    "shmat": Call((30, 196), "shared"),
    "shmctl": Call((31, 195), "shared"),
    "semop": Call((65, 193), "shared"),
    "semtimedop": Call((220, 192), "shared"),
    "semctl": Call((66, 191), "shared"),
    "msgsnd": Call((69, 189), "shared"),
    "msgrcv": Call((70, 188), "shared"),
    "msgctl": Call((71, 187), "shared"),
    "mq_open": Call((240, 180), "shared"),
    "mq_unlink": Call((241, 181), "shared"),
    "add_key": Call((248, 217), "never"),
}
# io_uring_setup and openat2 hide their work from a filter. Callers fall back when they are missing.
_MISSING = (425, 437)

# For each machine: its column in `Call.numbers`, its audit architecture, and seccomp's own number.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_MACHINE = _MACHINES.get(os.uname().machine) if struct.calcsize("P") == 8 else None

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _HOLD, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NEW_LISTENER, _WAIT_THROUGH_SIGNALS = 1 << 3, 1 << 5


def by_number() -> dict[int | None, str]:
    assert _MACHINE
    return {entry.numbers[_MACHINE[0]]: name for name, entry in CALLS.items()}


def _program(architecture: int) -> bytes:
    def step(code: int, value: int, skip_if: int = 0, skip_unless: int = 0) -> bytes:
        return struct.pack("HBBI", code, skip_if, skip_unless, value)

    missing, hold, allow = (step(_RETURN, r) for r in (_FAIL | errno.ENOSYS, _HOLD, _ALLOW))
    steps = [step(_LOAD, 4), step(_IF_EQUAL, architecture, 1), missing, step(_LOAD, 0)]
    bodies: dict[int | None, list[bytes]] = {number: [missing] for number in _MISSING}
    for number, name in by_number().items():
        bodies[number] = [hold]
        if condition := CALLS[name].only_if:
            argument = step(_LOAD, 16 + 8 * condition[0])
            bodies[number] = [argument, step(_IF_ANY_BIT, condition[1], 0, 1), hold, allow]
    for number, body in bodies.items():
        if number is not None:
            steps += [step(_IF_EQUAL, number, 0, len(body)), *body]
    return b"".join([*steps, allow])


def install() -> int | None:
    """Return the descriptor on which held calls arrive, or None if this kernel cannot do that."""
    release = tuple(int("0" + part) for part in os.uname().release.split("-")[0].split(".")[:2])
    if _MACHINE is None or release < (5, 5):  # Before that, a held call cannot be let through.
        return None
    _, architecture, seccomp = _MACHINE
    code = _program(architecture)
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    for flags in (_NEW_LISTENER | _WAIT_THROUGH_SIGNALS, _NEW_LISTENER):
        try:
            return call("syscall", seccomp, 1, flags, program)
        except OSError:
            continue
    return None
