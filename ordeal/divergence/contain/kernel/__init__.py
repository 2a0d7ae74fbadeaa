"""Has Linux enforce the rule, with whichever of namespaces, Landlock and seccomp it offers.

One process becomes three. The first only waits, so that whoever started it can still wait for it or
kill it. The second is the monitor, and the first process of the namespaces. The third goes on as
the worker. When the first or the third ends, the monitor ends all that the worker started.
"""

import gc
import os
import resource
import select
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from ..journal import Journal
from ..policy import DEVICES, SHARED_MEMORY, Policy
from ..terms import LANDLOCK, NAMESPACES, SECCOMP, Allow, Enforcement, Folders
from . import landlock, libc, namespaces, processes, seccomp
from .monitor import Monitor


def enter(
    folders: Folders, allow: Allow, also: Sequence[str], at: str, journal: Journal
) -> tuple[Folders, Enforcement]:
    """Return in the worker, with the folders as it sees them."""
    private = [*folders.all, *map(os.path.realpath, also)]
    writable = [*private, *map(_folder_for, allow.paths)]
    at = at and os.path.realpath(at)
    shown = Folders(f"{at}/home", f"{at}/tmp", folders.checkout and f"{at}/checkout")
    shown_at = dict(zip(shown.all, folders.all, strict=True)) if at else {}
    own_network = not allow.hosts

    def try_namespaces() -> None:
        namespaces.unshare(network=own_network)
        if not _succeeds(lambda: namespaces.mount(writable, shown_at)):
            raise OSError

    # There is no way back from half a set-up, and some systems refuse only its later steps.
    isolated = _succeeds(try_namespaces)
    mapped = isolated and namespaces.unshare(network=own_network)
    waiter, to_waiter = socket.socketpair()
    if monitor := os.fork():
        _or_exit(lambda: _wait(monitor, waiter))
    waiter.close()
    if isolated:
        namespaces.mount(writable, shown_at)
        folders = shown if at else folders
        private += shown_at
    libc.prctl(libc.SET_CHILD_SUBREAPER, 1)
    from_worker, to_monitor = socket.socketpair()
    if worker := os.fork():
        policy = Policy(private, allow)
        _or_exit(lambda: _watch(worker, from_worker, to_waiter, policy, journal, isolated))
    to_waiter.close()
    from_worker.close()
    libc.prctl(libc.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    libc.prctl(libc.SET_NO_NEW_PRIVILEGES, 1)
    libc.drop_capabilities(keep_files=not mapped)
    with to_monitor:
        monitored = _hand_over_filter(to_monitor)
    unguarded = own_network and not isolated and not monitored
    locked = landlock.restrict([*writable, *private, *DEVICES, SHARED_MEMORY], refuse_tcp=unguarded)
    used = {LANDLOCK: locked, NAMESPACES: isolated, SECCOMP: monitored}
    return folders, Enforcement(tuple(name for name in used if used[name]))


def _folder_for(path: str) -> str:
    """Making or replacing a file changes its folder. The monitor narrows that to the file."""
    path = os.path.realpath(path)
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _succeeds(work: Callable[[], object]) -> bool:
    if not (child := os.fork()):
        _or_exit(work)
    return os.waitpid(child, 0)[1] == 0


def _or_exit(work: Callable[[], object]) -> NoReturn:
    """Do all that is left for this process to do, and never return to the caller's code."""
    status = 1
    try:
        work()
        status = 0
    finally:
        os._exit(status)


def _close_all_but(*kept: int) -> None:
    """Whoever talks to the worker must see its sockets close when it ends."""
    gc.disable()  # A collected object would close its number again.
    # Not by listing /proc/self/fd: the monitor may have mounted a /proc that lacks this process.
    edges = [2, *sorted(kept), os.sysconf("SC_OPEN_MAX")]
    for below, above in pairwise(edges):
        os.closerange(below + 1, above)


def _hand_over_filter(monitor: socket.socket) -> bool:
    """Sending a descriptor is a call that the filter holds, so a helper thread does not have it."""

    if monitor.recv(1) != b"y":
        return False
    listeners: list[int] = []
    installed = threading.Event()

    def send() -> None:
        installed.wait()
        socket.send_fds(monitor, [b"."], listeners)

    helper = threading.Thread(target=send)
    helper.start()
    if (listener := seccomp.install()) is not None:
        listeners.append(listener)
    installed.set()
    helper.join()
    for listener in listeners:
        os.close(listener)
    return bool(listeners)


def _wait(monitor: int, link: socket.socket) -> None:
    """End as the worker ended."""
    _close_all_but(link.fileno())
    code = int(link.recv(16) or 1)
    os.waitpid(monitor, 0)
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code & 0xFF)


def _watch(
    worker: int,
    link: socket.socket,
    waiter: socket.socket,
    policy: Policy,
    journal: Journal,
    isolated: bool,
) -> None:
    os.setpgid(0, 0)  # To outlive a kill of the worker's group, and clear up after it.
    _close_all_but(link.fileno(), waiter.fileno(), journal.descriptor)
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    try:
        link.send(b"y" if _can_read(worker) else b"n")
        listeners = socket.recv_fds(link, 1, 1)[1]
        monitors = {n: Monitor(n, worker, policy, journal, isolated) for n in listeners}
        poll = select.poll()
        for descriptor in (woken, waiter.fileno(), *listeners):
            poll.register(descriptor, select.POLLIN)
        os.write(wake, b".")  # It may have ended already.
        while True:
            for descriptor, events in poll.poll():
                if descriptor == waiter.fileno():
                    return
                if descriptor == woken:
                    os.read(woken, 4096)
                    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                        if ended[0] == worker:
                            waiter.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))
                            return
                elif events & select.POLLIN:
                    monitors[descriptor].answer()
                else:
                    poll.unregister(descriptor)
    finally:
        _end_descendants()


def _can_read(worker: int) -> bool:
    try:
        os.close(os.open(f"/proc/{worker}/mem", os.O_RDONLY))
    except OSError:
        return False
    return True


def _end_descendants() -> None:
    with suppress(ChildProcessError):
        while True:
            for process in processes.descendants(os.getpid()):
                with suppress(OSError):
                    os.kill(process, signal.SIGKILL)
            os.wait()
