"""The process topology."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from msgspec import Struct

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ....core.events import Event, OnEvent
from ... import templates
from ..addresses import LOOPBACK, Address, is_loopback, link_ends, require_unused
from ..environment import secrets_in
from ..journal import Journal
from ..protocol import Disruption, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import Link, Process, StackSpec
from ..tasks import in_parallel, to_the_end, wait_until
from ..watch import Watch
from .child import GRACE_SECONDS, Child, all_gone, family, signal_family

if TYPE_CHECKING:
    from ....net.link import LinkProxy

# Shorter values from `${NAME}` are ports and switches, unless their name says otherwise.
_SECRET_LENGTH = 12


class Record(Struct):
    """A run's folder, and its process groups with the times at which their leaders began."""

    home: str
    groups: dict[int, float] = {}
    kept: bool = False
    version: int = 1


class ProcessTopology:
    """Runs each service as a process group, in the config's folder."""

    def __init__(self, spec: StackSpec, on_event: OnEvent) -> None:
        self._spec, self._on_event = spec, on_event
        self._children: dict[str, Child] = {}
        self._disrupted: set[str] = set()
        self._finished: set[str] = set()
        self._calm = True
        self._secrets: set[str] = set()
        self._proxies = Proxies()
        self._journal: Journal[Record] | None = None
        self._record: Record | None = None
        self._writing = threading.Lock()
        self._reaper: subprocess.Popen[bytes] | None = None
        self._watch: Watch | None = None
        self._started = False

    def up(self) -> None:
        if self._started:
            return
        self._check()
        try:
            if note := to_the_end(self._claim):
                self._on_event(Event("stack", note, level="note"))
            to_the_end(self._open)
        except BaseException:
            self.down()
            raise
        self._started = True

    def _check(self) -> None:
        spec = self._spec
        if os.name != "posix":
            raise ConfigError("compose.processes needs process groups. On Windows, use WSL.")
        if "partition" in spec.disruptions:
            raise ConfigError(
                "The fault 'partition' needs Docker: local processes share one network, so none "
                "can be cut from it. Use 'pause', or 'link_hang' on a link."
            )
        for name in spec.services:
            self._known(name, spec.processes)
        for name, process in spec.processes.items():
            if not process.command:
                raise ConfigError(f"compose.processes.{name}.command is empty.")
        if not spec.root.is_dir():
            raise ConfigError(f"{spec.root}: there is no such folder to start the processes in.")
        for link in spec.links:
            self._ends(link)

    def _ends(self, link: Link) -> tuple[Address, Address]:
        listen, upstream = (self._local(end) for end in link_ends(link))
        for key, (host, port) in (("listen", listen), ("upstream", upstream)):
            if not is_loopback(host):
                raise ConfigError(
                    f"link {link.name!r}: {key} names {host!r}, but local processes reach each "
                    f"other on loopback. Use '{LOOPBACK}:{port}'."
                )
        if listen == upstream:
            raise ConfigError(
                f"link {link.name!r}: listen and upstream are the same. With local processes, "
                "give listen a port of its own and have the callers dial that."
            )
        return listen, upstream

    def _local(self, address: Address) -> Address:
        return (LOOPBACK, address[1]) if address[0] in self._spec.processes else address

    def _claim(self) -> str | None:
        """Take the lock, and clear away what an earlier run left."""
        port = self._spec.endpoint[1]
        key = f"processes {os.path.realpath(self._spec.root)} {port}"
        self._journal = Journal(key, f"these processes, on port {port}", Record)
        if not (old := self._journal.left_behind()):
            return None
        for group, began in old.groups.items():
            if _began(group) == began:  # Otherwise the id has passed to someone else.
                members = family(group)
                if old.kept:
                    signal_family(group, members, signal.SIGTERM)
                    wait_until(partial(all_gone, members), GRACE_SECONDS)
                signal_family(group, members, signal.SIGKILL)
                wait_until(partial(all_gone, members), GRACE_SECONDS)
        _delete(old.home)
        self._journal.erase()
        if old.kept:
            return "Replaced the processes that an earlier run kept running."
        return "An earlier run was killed. Healed: its processes and scratch folder are gone."

    def _open(self) -> None:
        spec = self._spec
        require_unused([self._local(spec.endpoint)])
        try:
            self._record = Record(tempfile.mkdtemp(prefix="ordeal-stack-"))
            self._reaper = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    Path(__file__).with_name("reaper.py"),
                    self._record.home,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise HarnessError(f"The processes cannot be set up: {error}") from None
        self._save()
        self._watch = Watch(spec.root, [spec.root / path for path in spec.outputs])
        for link in spec.links:
            listen, upstream = self._ends(link)
            self._proxies.start(link.name, listen, partial(_same, upstream))
        self._start()

    def _start(self) -> None:
        assert self._record
        home = Path(self._record.home)
        try:
            (home / "scratch").mkdir()
        except OSError as error:
            raise HarnessError(f"{home / 'scratch'}: cannot be made afresh: {error}") from None
        self._children = {
            name: self._child(name, process, home) for name, process in self._spec.processes.items()
        }
        self._disrupted, self._finished, self._calm = set(), set(), True
        for child in self._children.values():
            child.start()

    def _child(self, name: str, process: Process, home: Path) -> Child:
        given = {"python": sys.executable, "scratch": str(home / "scratch")}

        def lookup(part: templates.Part) -> str:
            if part.kind == "state":  # Other braces belong to the command, as in awk '{print}'.
                return given.get(part.text, f"{{{part.text}}}")
            value = templates.from_environment(part)
            if len(value) >= _SECRET_LENGTH and value != part.default and value[0] != "/":
                self._secrets.add(value)
            return value

        try:
            command = [templates.fill_text(word, lookup) for word in process.command]
            own = {key: templates.fill_text(value, lookup) for key, value in process.env.items()}
        except ConfigError as error:
            raise ConfigError(f"compose.processes.{name}: {error}") from None
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1", **own}
        self._secrets.update(secrets_in(env))
        log = home / f"{list(self._spec.processes).index(name) + 1}.log"
        log.unlink(missing_ok=True)
        keep = self._spec.keep_running
        return Child(name, command, env, self._spec.root, self._track, log if keep else None)

    def _track(self, group: int) -> None:
        """Tell the reaper of a group, and the journal too, in case the reaper dies with us."""
        assert self._record and self._reaper and self._reaper.stdin
        with self._writing:
            with suppress(OSError):
                self._reaper.stdin.write(b"%+d\n" % group)
            if group < 0:
                self._record.groups.pop(-group, None)
            elif began := _began(group):
                self._record.groups[group] = began
                self._save()

    def _save(self) -> None:
        assert self._journal and self._record
        self._journal.write(self._record)

    def reset(self) -> None:
        def renew() -> None:
            assert self._record
            self._end_all()
            _delete(Path(self._record.home, "scratch"))
            self._proxies.restart()
            endpoint = self._local(self._spec.endpoint)
            if all(self._ends(link)[0][1] != endpoint[1] for link in self._spec.links):
                require_unused([endpoint])
            self._start()

        if not self._started:
            raise HarnessError("The stack is not up.")
        to_the_end(renew)

    def _end_all(self) -> None:
        # What lives only in the scratch folder is about to be deleted, so it needs no farewell.
        lasting = self._watch and (self._watch.blind or self._watch.written())
        self._proxies.heal()
        grace = GRACE_SECONDS if lasting else 0.0
        in_parallel(lambda child: child.end(grace=grace), self._children.values())

    def down(self) -> None:
        if note := to_the_end(self._close):
            self._on_event(Event("stack", note, level="note"))

    def _close(self) -> str | None:
        keep, self._started = self._started and self._spec.keep_running, False
        try:
            if not (self._record and self._journal):
                return None
            if keep:
                return self._keep(self._record)
            self._end_all()
            _delete(self._record.home)
            self._journal.erase()
            return None
        finally:
            self._proxies.close()
            if self._reaper:
                self._reaper.communicate(b"0\n")  # A forked child may hold the pipe open.
            if self._journal:
                self._journal.close()
            self._journal = self._record = self._reaper = None

    def _keep(self, record: Record) -> str:
        for name in list(self._disrupted):
            self._mend(self._children[name])
        record.kept = True
        self._save()
        groups = list(record.groups)
        for group in groups:
            self._track(-group)
        self._children = {}
        return (
            f"Left running until the next run: process groups {', '.join(map(str, groups))}, with "
            f"logs and scratch in {record.home}.{' The links are gone.' * bool(self._spec.links)}"
        )

    def states(self, *, health: bool = False) -> Mapping[Unit, UnitState]:
        return {Unit(name): self._state(child) for name, child in self._children.items()}

    def _state(self, child: Child) -> UnitState:
        name, code = child.name, child.exit_code()
        if code is None:
            return UnitState("paused" if child.paused() else "running")
        if code == 0 and (self._calm or name not in self._spec.services):
            self._finished.add(name)
        done = name in self._finished and name not in self._disrupted
        return UnitState("finished" if done else "exited", exit_code=code)

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        child = self._unit(unit)
        if unit.service not in self._spec.services:
            raise ConfigError(f"{unit.service!r} is not in compose.services, so it is left alone.")
        if how == "partition":
            raise ConfigError("The fault 'partition' needs Docker.")
        self.states()
        self._calm = False
        if child.exit_code() is not None:
            return
        self._disrupted.add(child.name)
        grace = GRACE_SECONDS if how == "stop" else 0.0
        to_the_end(child.pause if how == "pause" else partial(child.end, grace=grace))

    def restore(self, unit: Unit) -> None:
        if unit.service in self._disrupted and self._started:
            to_the_end(partial(self._mend, self._unit(unit)))

    def _mend(self, child: Child) -> None:
        if child.exit_code() is None:
            child.resume()
        else:
            child.start()
        self._disrupted.discard(child.name)

    def _unit(self, unit: Unit) -> Child:
        self._known(unit.service, self._children)
        if unit.replica != 1:
            raise ConfigError(f"{unit.service!r} is one process: it has no replica {unit.replica}.")
        return self._children[unit.service]

    @staticmethod
    def _known(name: str, names: Mapping[str, object]) -> None:
        if name not in names:
            raise ConfigError(
                f"{name!r} is not one of compose.processes. {did_you_mean(name, names)}"
            )

    def address(self, host: str, port: int) -> Address | None:
        if host in self._children and self._children[host].exit_code() is not None:
            return None
        return self._local((host, port))

    def link(self, name: str) -> "LinkProxy":
        return self._proxies.get(name)

    def logs(self, service: str, lines: int) -> Sequence[str]:
        return self._children[service].logs(lines) if service in self._children else []

    def facts(self) -> StackFacts:
        host, port = self._spec.endpoint
        ports = {name: child.ports() for name, child in self._children.items()}
        holders = (name for name in ports if port in ports[name])
        written = self._watch and self._watch.written()
        return StackFacts(
            lasting=("files written in the config's folder",) if written else (),
            secrets=tuple(sorted(self._secrets)),
            entry=host if host in self._children else next(holders, None),
            servers=tuple(name for name in ports if ports[name]),
        )


def _same(address: Address) -> Address:
    return address


def _began(pid: int) -> float | None:
    """Return when a process began, in seconds after boot: the wall clock can be stepped."""
    try:
        return round(psutil.Process(pid).create_time() - psutil.boot_time(), 2)
    except psutil.Error:
        return None


def _delete(folder: str | Path) -> None:
    """Remove a folder of ours, with any parts that a service made read-only."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
