"""Runs a command as a container might: `python without.py namespaces,landlock COMMAND...`."""

import ctypes
import errno
import os
import struct
import sys

NUMBERS = {
    "namespaces": {"x86_64": 272, "aarch64": 97}.get(os.uname().machine),
    "landlock": 444,
    "seccomp": {"x86_64": 317, "aarch64": 277}.get(os.uname().machine),
}

steps = [(0x20, 0, 0, 0)]
for name in filter(None, sys.argv[1].split(",")):
    steps += [(0x15, 0, 1, NUMBERS[name]), (0x06, 0, 0, 0x50000 | errno.EPERM)]
steps.append((0x06, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
assert prctl(22, ctypes.c_long(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
