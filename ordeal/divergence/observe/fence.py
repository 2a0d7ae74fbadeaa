"""Keeps a made-up input from choosing a file to change, a command to run or a host to call.

The search will try "", "..", "/" and every path that the code mentions. Passing those to a function
that deletes its argument must not cost anyone their files. This is a seat belt for trusted code,
not a defence against hostile code.
"""

import os
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

from ..values.terms import Term, walk

# Code that names none of these, and uses no third-party module, cannot reach the outside.
OUTWARD = frozenset(
    [
        *("open", "os", "io", "shutil", "pathlib", "Path", "subprocess", "socket", "urllib"),
        *("http", "tempfile", "sqlite3", "shelve", "dbm", "smtplib", "ftplib", "zipfile"),
        *("tarfile", "gzip", "bz2", "lzma", "codecs", "asyncio", "logging", "eval", "exec"),
        *("webbrowser", "posix", "_io", "_socket", "unlink", "write_text", "write_bytes", "rmdir"),
        *("mkdir", "touch", "rename", "chmod"),
    ]
)

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_REMOVING = frozenset(["os.remove", "os.rmdir", "os.rename", "shutil.rmtree", "shutil.move"])
_FILES = _REMOVING | {
    *("open", "os.mkdir", "os.chmod", "os.chown", "os.truncate", "os.link", "os.symlink"),
    *("os.utime", "sqlite3.connect", "tempfile.mkdtemp", "tempfile.mkstemp"),
}
_COMMANDS = frozenset(["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"])
_PEERS = frozenset(
    [
        *("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"),
        *("socket.gethostbyname", "socket.gethostbyaddr", "os.kill", "os.killpg"),
        "webbrowser.open",
    ]
)
_WATCHED = _FILES | _COMMANDS | _PEERS


class Refused(BaseException):
    """Stops the call. Its argument says what it was about to do."""


class Fence:
    """While `case` is set, refuses outward acts whose target comes from that input.

    Attributes:
        refused: What was last refused, in case the code swallowed the exception.
    """

    def __init__(self) -> None:
        self.case: Term | None = None
        self.refused = ""
        self._threads: set[int | None] = set()
        self._created: set[str] = set()
        self._fixed: set[str] = set()  # Targets used by a call whose input did not name them.

    def forget(self) -> None:
        self._created.clear()
        self._fixed.clear()

    def watch(self, case: Term) -> None:
        self.case, self.refused = case, ""
        # Threads that were there before belong to the caller, not to the compared code.
        self._threads = {thread.ident for thread in threading.enumerate()}
        self._threads.discard(threading.get_ident())

    def __call__(self, event: str, args: tuple[Any, ...]) -> None:
        if self.case is None or event not in _WATCHED or threading.get_ident() in self._threads:
            return
        if event == "open" and not args[2] & _WRITING:
            return
        given = [part for part in walk(self.case) if type(part) in (str, bytes, int)]
        texts = [os.fsdecode(part) for part in given if type(part) is not int]
        if event in _FILES:
            chosen, what = self._chose_file(event, args, given, texts), "a file to change"
        else:
            targets = _flat(args[:1] if event.startswith("os.") else args[:3])
            words = " ".join(map(_text, _flat(args[:3] if event in _PEERS else args[:2])))
            if event in _COMMANDS:
                chosen, what = any(text and text in words for text in texts), "a command to run"
            else:
                chosen = any(_names_peer(target, given, texts) for target in targets)
                what = "a process to signal" if event.startswith("os.") else "a host to call"
            chosen = self._unless_fixed(f"{words} {[t for t in targets if type(t) is int]}", chosen)
        if chosen:
            self.refused = what
            raise Refused(what)

    def _unless_fixed(self, target: str, chosen: bool) -> bool:
        if not chosen:
            self._fixed.add(target)
        return target not in self._fixed

    def _chose_file(
        self, event: str, args: tuple[Any, ...], given: list[Term], texts: list[str]
    ) -> bool:
        if type(args[0]) is int:
            return args[0] in given
        if event in ("os.remove", "os.rmdir") and args[1] not in (-1, None):
            return False  # Inside a tree whose removal was allowed.
        for path in filter(None, map(_text, args[: 1 if event == "open" else 2])):
            real = os.path.realpath(path)
            ours = not self._created.isdisjoint(map(str, (real, *Path(real).parents)))
            if ours or path == ":memory:" or real == os.devnull or "__pycache__" in path:
                continue
            exists = os.path.lexists(real)
            if exists and event in _REMOVING and given:
                return True  # There is no telling how the name was derived, and no undoing it.
            names = [
                *texts,
                *(str(n) for n in given if exists and type(n) is int and abs(n) < 10**40),
            ]
            named = not event.startswith("tempfile") and any(
                n and _shapes(path, real, n) for n in names
            )
            if self._unless_fixed(real, named):
                return True
            if not exists:
                self._created.add(real)
        return False


def _shapes(path: str, real: str, text: str) -> bool:
    """Whether `text` leads the path or names one of its last parts."""
    with_folders = os.sep in text or text in (".", "..")
    if path.startswith(text) or (with_folders and real == os.path.realpath(text.replace("\0", ""))):
        return True
    parts = path.split(os.sep)
    if with_folders and len(text) > 1:
        return text in path
    return text in parts[-2:] or parts[-1].partition(".")[0].endswith(text)


def _names_peer(target: object, given: list[Term], texts: list[str]) -> bool:
    if isinstance(target, str | bytes):
        host = os.fsdecode(target).lower()
        return any(text and (text.lower() in host or host in text.lower()) for text in texts)
    return type(target) is int and (target in given or str(target) in texts)


def _flat(args: Any) -> list[Any]:
    if isinstance(args, list | tuple):
        return [part for item in args for part in _flat(item)]
    return [args]


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else ""


@cache
def fence() -> Fence:
    """Return the process's fence. An audit hook cannot be removed, so there is only ever one."""
    made = Fence()
    sys.addaudithook(made.__call__)
    return made
