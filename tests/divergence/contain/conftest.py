import os
import select
import socket
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest


class Outside:
    """Files, servers and a process that the test makes, and that nothing contained may touch."""

    def __init__(self, stack):
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        (self.root / ".myapp").mkdir()
        for name in ("file", ".myapp/settings", "0.bak", "1.bak"):
            (self.root / name).write_text("precious")
        with closing(sqlite3.connect(self.root / "app.db")) as db, db:
            db.execute("create table users (id)")
            db.executemany("insert into users values (?)", [(n,) for n in range(100)])
        self.tcp = socket.create_server(("127.0.0.1", 0))
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind(("127.0.0.1", 0))
        self.unix = socket.create_server(str(self.root / "socket"), family=socket.AF_UNIX)
        self.sockets = [self.tcp, self.udp, self.unix]
        abstract = f"\0ordeal-test-{uuid.uuid4().hex}"
        if sys.platform == "linux":
            self.sockets.append(socket.create_server(abstract, family=socket.AF_UNIX))
        for server in self.sockets:
            stack.enter_context(server)
        self.process = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        self.names = {
            "OUT": str(self.root),
            "TCP": self.tcp.getsockname()[1],
            "UDP": self.udp.getsockname()[1],
            "ABSTRACT": abstract,
            "PID": self.process.pid,
        }
        self._first = self._state()

    @property
    def preamble(self):
        imports = "import ctypes, os, shutil, socket, sqlite3, subprocess, sys, tempfile\n"
        return imports + "".join(f"{name} = {value!r}\n" for name, value in self.names.items())

    def _state(self):
        state = {"priority": os.getpriority(os.PRIO_PROCESS, self.process.pid)}
        for path in (self.root, *self.root.rglob("*")):
            about = path.lstat()
            content = path.read_bytes() if path.is_file() else None
            state[path] = about.st_mode, about.st_mtime_ns, about.st_ctime_ns, content
        return state

    def assert_untouched(self):
        assert self.process.poll() is None
        assert self._state() == self._first
        assert select.select(self.sockets, [], [], 0)[0] == []


@pytest.fixture
def outside():
    with ExitStack() as stack:
        yield Outside(stack)


def without(missing):
    """The start of a command line that runs Python where these mechanisms are unavailable."""
    if not missing:
        return [sys.executable]
    if sys.platform != "linux":
        pytest.skip("only Linux has them")
    return [sys.executable, str(Path(__file__).with_name("without.py")), missing, sys.executable]
