"""A program that holds small disks in memory, mounted where only its own namespace sees them.

Its arguments are a size, a mode and the folders. It prints an empty line, or else why it cannot,
and waits for its input to end. The disks are gone with the last process that uses them.
"""

import ctypes
import os
import sys

NEW_MOUNTS, NEW_USERS = 0x20000, 0x10000000
KEEP_MOUNTS_INSIDE = 0x4000 | 0x80000  # MS_REC | MS_SLAVE


def main() -> str:
    libc = ctypes.CDLL(None, use_errno=True)
    size, mode, *folders = sys.argv[1:]
    uid, gid = os.getuid(), os.getgid()

    def mount(folder: str, flags: int, options: str) -> int:
        place, wide = os.fsencode(folder), ctypes.c_ulong(flags)
        return int(libc.mount(b"tmpfs", place, b"tmpfs", wide, options.encode()))

    if libc.unshare(NEW_MOUNTS):
        if libc.unshare(NEW_MOUNTS | NEW_USERS):
            return os.strerror(ctypes.get_errno())
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    options = f"size={size},mode={mode}"
    if mount("/", KEEP_MOUNTS_INSIDE, "") or any(mount(each, 0, options) for each in folders):
        return os.strerror(ctypes.get_errno())
    return ""


if __name__ == "__main__":
    try:
        problem = main()
    except OSError as error:
        problem = str(error.strerror)
    os.write(1, f"{problem}\n".encode())
    sys.stdin.read()
