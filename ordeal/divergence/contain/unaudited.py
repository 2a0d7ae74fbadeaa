"""Raises audit events where Python raises none, by wrapping the standard library for a while.

That covers a few functions, work that is handed to another thread or to the exit, and the files,
sockets and databases that the caller had open before the comparison began.
"""

import atexit
import fcntl
import gc
import io
import os
import signal
import socket
import stat
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial, wraps
from importlib import import_module
from threading import Thread
from typing import Any

from .events import WRITING, database_path, descriptor_path, resolve

Check = Callable[..., None]  # Takes an audit event's name and arguments, and raises to refuse.
Bind = Callable[[Callable[..., Any]], Callable[..., Any]]

_ABSENT = object()


def _wrap(stack: ExitStack, owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Have `around(original, *args, **kwargs)` stand in for an attribute, if there is one."""
    if (original := getattr(owner, name, None)) is None:
        return
    own = vars(owner).get(name, _ABSENT)

    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    setattr(owner, name, wrapper)
    if own is _ABSENT:
        stack.callback(delattr, owner, name)
    else:
        stack.callback(setattr, owner, name, own)
    if original in os.supports_dir_fd if owner is os else False:
        os.supports_dir_fd.add(wrapper)
        stack.callback(os.supports_dir_fd.discard, wrapper)


def _before(stack: ExitStack, owner: Any, name: str, first: Callable[..., object]) -> None:
    def around(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        with suppress(TypeError):  # The original words a wrong call better.
            first(*args, **kwargs)
        return original(*args, **kwargs)

    _wrap(stack, owner, name, around)


def wrap_functions(stack: ExitStack, check: Check, started: Callable[[int], object]) -> None:
    """For where the kernel does not see these calls."""

    def made(path: Any, *rest: Any, dir_fd: int | None = None, **more: Any) -> None:
        check("os.mknod", path, dir_fd)

    def opened(original: Any, /, path: Any, flags: int, *rest: Any, **more: Any) -> Any:
        if more.get("dir_fd") is not None and flags & WRITING:  # The event leaves the folder out.
            path = resolve(path, more.pop("dir_fd"), follow=False)
        return original(path, flags, *rest, **more)

    def forked(original: Any) -> Any:
        if pid := original():
            started(pid)
        return pid

    def opened_dbm(path: Any, flag: str = "r", *rest: Any) -> None:
        if not flag.startswith("r"):
            check("sqlite3.connect", path)

    _before(stack, os, "mkfifo", made)
    _before(stack, os, "mknod", made)
    _before(stack, os, "setpriority", lambda which, who, value: check("os.kill", who or -1, 1))
    _before(stack, signal, "pidfd_send_signal", lambda *args: check("os.kill", -1, 1))
    _before(stack, signal, "raise_signal", lambda number: check("os.kill", os.getpid(), number))
    _wrap(stack, os, "open", opened)
    _wrap(stack, os, "fork", forked)
    spawning = import_module("_posixsubprocess")  # `multiprocessing` calls it directly.
    _before(stack, spawning, "fork_exec", lambda words, *_: check("os.posix_spawn", None, words))
    for name in ("dbm.gnu", "dbm.ndbm"):
        with suppress(ImportError):
            _before(stack, import_module(name), "open", opened_dbm)


def wrap_later_work(stack: ExitStack, bind: Bind, adopt: Callable[[Thread], object]) -> None:
    """Work keeps the rule when it is done by a new thread, by a pool, or at exit."""
    from concurrent.futures import ThreadPoolExecutor

    def submit(original: Any, pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(pool, bind(work), *args, **kwargs)

    def register(original: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        # `weakref.finalize` registers once, for the caller's finalizers too.
        shared = getattr(work, "__module__", None) in sys.stdlib_module_names and not args
        original(work if shared else bind(work), *args, **kwargs)
        return work

    _before(stack, Thread, "start", adopt)
    _wrap(stack, ThreadPoolExecutor, "submit", submit)
    _wrap(stack, atexit, "register", register)


def wrap_databases(stack: ExitStack, check: Check, opening: Callable[[str], object]) -> None:
    """SQLite opens files in C: those that are attached, and one that it may only get to read."""
    with suppress(ImportError):
        import sqlite3

        def connect(original: Any, /, database: Any, *args: Any, **kwargs: Any) -> Any:
            connection = original(database, *args, **kwargs)
            path = database_path(database)
            opening(path)
            with suppress(sqlite3.Error, AttributeError):
                connection.set_authorizer(partial(_authorize, check, path))
            return connection

        _wrap(stack, sqlite3, "connect", connect)
        _wrap(stack, sqlite3.dbapi2, "connect", connect)


def _authorize(check: Check, path: str, action: int, first: Any, second: Any, *rest: Any) -> int:
    import sqlite3 as sql

    reads = (sql.SQLITE_SELECT, sql.SQLITE_READ, sql.SQLITE_FUNCTION, sql.SQLITE_RECURSIVE)
    control = (sql.SQLITE_TRANSACTION, sql.SQLITE_SAVEPOINT, sql.SQLITE_DETACH)
    # Of the settings that a pragma can change, only these are kept in the file.
    stored = ("user_version", "application_id", "schema_version", "journal_mode")
    try:
        if action == sql.SQLITE_ATTACH:
            # A name that is a parameter is not known yet. An empty one is a VACUUM.
            check("sqlite3.change", os.sep if first is None else database_path(first or path))
        elif action in reads or (action == sql.SQLITE_PRAGMA and not (second and first in stored)):
            check("sqlite3.read", path)
        elif action not in control:
            check("sqlite3.change", path)
    except BaseException:
        return sql.SQLITE_DENY
    return sql.SQLITE_OK


def wrap_open_things(stack: ExitStack, check: Check) -> None:
    """Guard the sockets, files and databases that were opened before there was a rule."""
    files, peers = set(), set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISSOCK(status.st_mode):
                peers.add(status.st_ino)
            elif descriptor > 2 and stat.S_ISREG(status.st_mode) and _is_writable(descriptor):
                files.add(descriptor)

    def sending(own: socket.socket, *rest: Any, **more: Any) -> None:
        address = None
        with suppress(OSError):
            address = own.getpeername() if os.fstat(own.fileno()).st_ino in peers else None
        if address:
            check("socket.connect", own, address)

    secure = getattr(sys.modules.get("ssl"), "SSLSocket", None)
    for name in ("send", "sendall", "sendmsg", "sendfile") if peers else ():
        _before(stack, socket.socket, name, sending)
    for name in ("send", "write") if peers and secure else ():
        _before(stack, secure, name, sending)
    if files := {descriptor for descriptor in files if descriptor_path(descriptor)}:
        _wrap_files(stack, check, files)


def _is_writable(descriptor: int) -> bool:

    return bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR))


def _wrap_files(stack: ExitStack, check: Check, files: set[int]) -> None:
    def writing(descriptor: int, *rest: Any, **more: Any) -> None:
        if descriptor in files:
            check("open", descriptor_path(descriptor), None, os.O_WRONLY)

    for name in ("write", "pwrite", "writev"):
        _before(stack, os, name, writing)
    streams = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)
    sqlite = sys.modules.get("sqlite3")
    kinds = (*streams, sqlite.Connection) if sqlite else streams
    for thing in [thing for thing in gc.get_objects() if issubclass(type(thing), kinds)]:
        with suppress(Exception):  # It is closed, or belongs to another thread.
            if not isinstance(thing, streams):
                path = thing.execute("PRAGMA database_list").fetchone()[2]
                thing.set_authorizer(partial(_authorize, check, resolve(path)))
                stack.callback(_release, thing)
            elif thing.fileno() in files:
                for name in ("write", "writelines", "truncate"):
                    _before(stack, thing, name, partial(writing, thing.fileno()))


def _release(connection: Any) -> None:
    with suppress(Exception):
        connection.set_authorizer(None)
