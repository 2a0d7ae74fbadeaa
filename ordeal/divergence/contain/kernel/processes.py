"""Who descends from whom, and who holds which socket, as /proc tells it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def status(process: int) -> list[bytes]:
    """The fields after the name: state, parent, group and so on. Empty if it has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def lineage(process: int, root: int) -> list[int]:
    """Return a process and its ancestors below `root`, or nothing if it is not below it."""
    found = []
    while process != root:
        if not (fields := status(process)):
            return []
        found.append(process)
        process = int(fields[1])
    return found


def everyone() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for process in everyone():
        if fields := status(process):
            children.setdefault(int(fields[1]), []).append(process)
    found = list(children.get(root, ()))
    for process in found:
        found += children.get(process, ())
    return found


def serves(root: int, wanted: int | str) -> bool:
    """Whether a process below `root` has bound this port, or this abstract name."""
    sockets = {f"socket:[{inode}]" for inode in _bound_to(wanted)}
    for process in descendants(root) if sockets else ():
        with suppress(OSError):
            for name in os.listdir(f"/proc/{process}/fd"):
                with suppress(OSError):
                    if os.readlink(f"/proc/{process}/fd/{name}") in sockets:
                        return True
    return False


def _bound_to(wanted: int | str) -> Iterator[str]:
    for table in ("unix",) if isinstance(wanted, str) else ("tcp", "tcp6", "udp", "udp6"):
        with suppress(OSError):
            for line in Path(f"/proc/self/net/{table}").read_bytes().splitlines()[1:]:
                fields = os.fsdecode(line).split(None, 7 if table == "unix" else -1)
                if table == "unix":
                    if fields[7:] == [wanted]:
                        yield fields[6]
                elif fields[1].endswith(f":{wanted:04X}"):
                    yield fields[9]
