"""A copy's folder, and making sure that neither it nor a process outlives the run."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from ....core.errors import HarnessError
from ..journal import Journal
from ..owner import began
from ..spec import StackSpec
from ..tasks import wait_until
from .child import GRACE_SECONDS, all_gone, family, signal_family
from .locks import try_lock


class Record(Struct):
    """A run's folder, and its process groups with the times at which their leaders began."""

    home: str
    groups: dict[int, float] = {}
    kept: bool = False
    version: int = 1


class Home:
    """Call `heal`, then `open`, and `close` whatever happens.

    Attributes:
        mode: For folders that services write. Under root, one may go on as another user.
    """

    path: Path

    def __init__(self, spec: StackSpec) -> None:
        stack = f"processes {os.path.realpath(spec.root)} {spec.endpoint[1]}"
        # Each copy takes the first journal that no living run has.
        keys = itertools.chain([stack], (f"{stack} {number}" for number in itertools.count(2)))
        key, self._release = next((key, held) for key in keys if (held := try_lock(key)))
        self._journal = Journal(key, Record)
        self._record: Record | None = None
        self._reaper: subprocess.Popen[bytes] | None = None
        self._writing = threading.Lock()
        self.mode = 0o1777 if os.getuid() == 0 else 0o700

    def heal(self) -> str | None:
        """Clear away what an earlier run left, and say so."""
        if not (old := self._journal.left_behind()):
            return None
        for group, since in old.groups.items():
            if began(group) == since:  # Otherwise the id has passed to someone else.
                members = family(group)
                if old.kept:
                    signal_family(group, members, signal.SIGTERM)
                    wait_until(partial(all_gone, members), GRACE_SECONDS)
                signal_family(group, members, signal.SIGKILL)
                wait_until(partial(all_gone, members), GRACE_SECONDS)
        delete(old.home)
        self._journal.erase()
        if old.kept:
            return "Replaced the processes that an earlier run kept running."
        return "An earlier run was killed. Healed: its processes and scratch folder are gone."

    def open(self) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix="ordeal-stack-"))
            self._record = Record(str(self.path))
            if os.getuid() == 0:
                self.path.chmod(0o711)
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("reaper.py"), self.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise HarnessError(f"The processes cannot be set up: {error}") from None
        self._journal.write(self._record)

    def folder(self, name: str) -> Path:
        """Make a folder for services to write, whose name other users cannot guess."""
        path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.path))
        path.chmod(self.mode)
        return path

    def track(self, group: int) -> None:
        """Tell the reaper of a group, and the journal too, in case the reaper dies with us."""
        with self._writing:
            if not (self._record and self._reaper and self._reaper.stdin):
                return
            with suppress(OSError):
                self._reaper.stdin.write(b"%+d\n" % group)
            if group < 0:
                self._record.groups.pop(-group, None)
            elif since := began(group):
                self._record.groups[group] = since
                self._journal.write(self._record)

    def keep(self) -> list[int]:
        """Leave the processes and the folder to the next run. Return the process groups."""
        assert self._record
        self._record.kept = True
        self._journal.write(self._record)
        groups = list(self._record.groups)
        for group in groups:
            self.track(-group)
        return groups

    def remove(self) -> None:
        if self._record:
            delete(self.path)
            self._journal.erase()

    def close(self) -> None:
        with self._writing:
            reaper, self._reaper = self._reaper, None
        if reaper:
            reaper.communicate(b"0\n")  # A forked child may hold the pipe open.
        self._release()


def delete(folder: str | Path) -> None:
    """Remove a folder of ours, with any parts that a service made read-only."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
