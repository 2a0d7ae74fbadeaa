"""Puts the rule in force, in a worker for good or in the caller's process for a while."""

import errno
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

from ...core.errors import HarnessError
from . import unaudited
from .events import RULES, Judge, resolve
from .journal import TOUCHED, Journal
from .policy import Policy, within
from .terms import Acts, Allow, Code, Enforcement, Folders, Refusal, Refused

_NOTHING = Acts()
_READING = ("open", "os.listdir", "os.scandir", "sqlite3.read", "sqlite3.connect")
_UNSEEN = ("subprocess.Popen", "os.posix_spawn", "os.system", "os.fork", "sqlite3.connect")
_WATCHED = frozenset([*RULES, *_READING, *_UNSEEN])
_IMPORTING = "<frozen importlib._bootstrap"
_BASE_FOLDERS = ("CACHE_HOME", "CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR")


class _Thread(threading.local):
    boundary: "Boundary | None" = None  # Set while this thread runs compared code.
    declaring: "Boundary | None" = None
    judging = False


_thread = _Thread()
_started: "WeakKeyDictionary[threading.Thread, Boundary]" = WeakKeyDictionary()
_enclosures: list["Boundary"] = []
_confinement: "Boundary | None" = None
_lineage: list[int] = []  # This process, and those that it was forked from.


class Boundary:
    """The rule as it is in force in this process, and the record of what it has refused.

    Attributes:
        before_change: Called just before Python changes a private file, opens a database or runs
            a command.
    """

    def __init__(
        self, folders: Folders, allow: Allow, journal: Journal, enforcement: Enforcement
    ) -> None:
        self.folders, self.enforcement = folders, enforcement
        self._journal = journal
        self._judge = Judge(Policy(folders.all, allow), self._touch)
        self.before_change: Callable[[], object] | None = None
        self._judge.monitored = enforcement.holds_calls
        self._judge.commands_contained = self._judge.monitored and enforcement.kind == "kernel"
        self._stop = False
        self._databases: set[str] = set()
        if not _lineage:  # An audit hook cannot be removed, so there is only ever one.
            _lineage.append(os.getpid())
            os.register_at_fork(after_in_child=lambda: _lineage.append(os.getpid()))
            sys.addaudithook(_audit)

    def begin(self, *, stop: bool = True) -> None:
        """Compared code is about to run. A refusal raises `Refused`, or else `PermissionError`."""
        self._journal.skip()
        self._stop = stop
        _thread.boundary = self

    def end(self) -> Acts:
        """Return what was tried since `begin`, by this process and by those that it started."""
        _thread.boundary = None
        self._stop = False
        entries = self._journal.read()
        if not entries:
            return _NOTHING
        pid, refused, touched = os.getpid(), {}, set()
        for lineage, code, target in entries:
            if lineage and pid not in lineage:
                continue
            if code == TOUCHED:
                if within(target, self.folders.all):
                    touched.add(target)
            elif code != "write" or not target.startswith(tuple(self._databases)):
                refused[Refusal(cast(Code, code), target)] = True
        return Acts(tuple(refused), frozenset(touched))

    @contextmanager
    def declaring(self) -> Iterator[None]:
        """Run a side effect's own helper. What it uses, compared code may use from then on."""
        before, _thread.declaring = _thread.declaring, self
        try:
            yield
        finally:
            _thread.declaring = before

    def _note(self, code: str, target: str) -> None:
        self._journal.add((_lineage, code, target))

    def _touch(self, path: str) -> None:
        if self.before_change:
            self.before_change()
        self._note(TOUCHED, path)

    def _decide(self, event: str, args: tuple[Any, ...]) -> None:
        refusal = next(filter(None, self._verdicts(event, args)), None)
        if refusal is None:
            if event in _UNSEEN and self.before_change:
                self.before_change()
            if event == "subprocess.Popen":
                self._judge.children.append(sys._getframe(2).f_locals.get("self"))
        elif "/__pycache__" not in refusal.target or not _called_from(_IMPORTING, "/_pytest/"):
            self._note(*refusal)
            if self._stop:
                raise Refused(refusal)
            raise PermissionError(errno.EACCES, f"Ordeal refused {refusal}")

    def _verdicts(self, event: str, args: tuple[Any, ...]) -> list[Refusal | None]:
        try:
            return list(RULES[event](self._judge, *args)) if event in RULES else []
        except (TypeError, ValueError, IndexError, OverflowError):
            return []  # Python rejects such arguments itself, in its own words.

    def _declare(self, event: str, args: tuple[Any, ...]) -> None:
        if _called_from(_IMPORTING, "/linecache.py"):
            return
        wanted = list(filter(None, self._verdicts(event, args)))
        if event in _READING and isinstance(args[0], str | bytes | os.PathLike):
            real = resolve(args[0])
            if real and self._judge.policy.path(real, content=True):
                wanted.append(Refusal("write", real))
        for refusal in wanted:
            if key := refusal.advice.removeprefix("allow."):
                with suppress(ValueError):
                    self._judge.policy.widen(Allow(**{key: (refusal.target,)}))

    def _wrap(self, stack: ExitStack) -> None:
        def opening(path: str) -> None:
            if path and self._judge.commands_contained and self._judge.policy.path(path):
                self._databases.add(path)

        unaudited.wrap_databases(stack, _check, opening)
        if not self._judge.commands_contained:
            unaudited.wrap_functions(stack, _check, self._judge.children.append)


def _in_force() -> Boundary | None:
    found = _thread.boundary or _confinement
    return _started.get(threading.current_thread()) if _started and not found else found


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in _WATCHED or _thread.judging:
        return
    _thread.judging = True
    try:
        if _thread.declaring:
            _thread.declaring._declare(event, args)
        elif boundary := _in_force():
            boundary._decide(event, args)
    finally:
        _thread.judging = False


def _check(event: str, *args: object) -> None:
    _audit(event, args)


def _called_from(*places: str) -> bool:
    """Whether the nearest code outside this package and `os` is in one of these files."""
    frame = sys._getframe()
    passed = (os.path.dirname(__file__), "<frozen os>", os.__file__, threading.__file__)
    while frame.f_back and frame.f_code.co_filename.startswith(passed):
        frame = frame.f_back
    return any(place in frame.f_code.co_filename for place in places)


def _bind(work: Callable[..., Any]) -> Callable[..., Any]:
    if (boundary := _in_force()) is None:
        return work

    def bound(*args: Any, **kwargs: Any) -> Any:
        before, _thread.boundary = _thread.boundary, boundary
        try:
            return work(*args, **kwargs)
        finally:
            _thread.boundary = before

    return bound


def _adopt(thread: threading.Thread) -> None:
    """A pool's threads go on to serve the caller. The work that it is given is bound instead."""
    if (boundary := _in_force()) and not _called_from("/concurrent/futures/"):
        _started[thread] = boundary


def _move_in(folders: Folders, stack: ExitStack) -> None:
    """Point the environment at the private folders."""
    wanted: dict[str, str | None] = {f"XDG_{name}": None for name in _BASE_FOLDERS}
    wanted |= {"HOME": folders.home, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folders.temp)}

    def put(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    stack.callback(put, {name: os.environ.get(name) for name in wanted})
    stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
    put(wanted)
    tempfile.tempdir = folders.temp


def current() -> Boundary:
    """Return the boundary that `confine` or `enclosed` has put in force."""
    found = _enclosures[-1] if _enclosures else _confinement
    if found is None:
        raise HarnessError("Compared code may not run before it is contained.")
    return found


@contextmanager
def enclosed(allow: Allow) -> Iterator[Boundary]:
    """Contain what runs in this process between each `begin` and `end`."""
    with ExitStack() as stack:
        try:
            root = tempfile.mkdtemp(prefix="ordeal-call-")
            stack.callback(shutil.rmtree, root, ignore_errors=True)
            folders, journal = Folders.under(root), Journal(root)
        except OSError as error:
            raise HarnessError(f"There is nowhere to make a private folder: {error}") from None
        stack.callback(journal.close)
        boundary = Boundary(folders, allow, journal, Enforcement())
        boundary._judge.host = os.getpid()
        _move_in(folders, stack)
        boundary._wrap(stack)
        unaudited.wrap_later_work(stack, _bind, _adopt)
        unaudited.wrap_open_things(stack, _check)
        _enclosures.append(boundary)
        stack.callback(_enclosures.remove, boundary)
        stack.callback(setattr, _thread, "boundary", _thread.boundary)
        yield boundary


def learn(work: Callable[[], object]) -> Allow:
    """Run a side effect's helpers, and return the paths, commands and hosts that they used."""
    with closing(Journal(tempfile.gettempdir())) as journal, ExitStack() as stack:
        boundary = Boundary(Folders("", ""), Allow(), journal, Enforcement())
        unaudited.wrap_open_things(stack, _check)
        with boundary.declaring():
            work()
        return boundary._judge.policy.allow


def confine(folders: Folders, allow: Allow, also: Sequence[str] = (), at: str = "") -> Boundary:
    """Contain this process and all that it starts, for good. It must have only one thread.

    On Linux this forks and returns in the child. The process that called it waits, and ends as the
    child does. In a process that is already confined, it only moves the audit hooks to `folders`.

    Args:
        also: More folders that the kernel leaves writable, for such a later call.
        at: An empty folder in which the private folders appear under fixed names, so that two
            sides see the same paths. That needs a mount namespace: see `Boundary.folders`.
    """
    global _confinement
    if _confinement:
        journal, enforcement = _confinement._journal, _confinement.enforcement
    else:
        journal, enforcement = Journal(folders.temp), Enforcement()
        if sys.platform == "linux":
            from .kernel import enter

            folders, enforcement = enter(folders, allow, also, at, journal)
    boundary = Boundary(folders, allow, journal, enforcement)
    if boundary._judge.monitored:
        from .kernel.processes import serves

        boundary._judge.policy.serves = (
            _confinement._judge.policy.serves if _confinement else partial(serves, os.getppid())
        )
    for_good = ExitStack()
    _move_in(folders, for_good)
    boundary._wrap(for_good)
    _confinement = boundary
    return boundary
