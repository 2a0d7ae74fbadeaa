"""The processes of one copy."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ....core.secrets import secrets_in
from ..addresses import LOOPBACK, Address, require_unused
from ..probe import Probe, server_among
from ..protocol import Disruption, Executed, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..relations import transitive
from ..spec import Process, StackSpec
from ..tasks import in_parallel, wait_until
from ..watch import Watch
from . import commands, ports
from .child import GRACE_SECONDS, Child
from .disks import Disks
from .home import Home, delete
from .memory import SharedMemory

_INHERITED = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
_WORTH_SAVING_SECONDS = 0.5


class RunningProcesses:
    """Call `open`, and `close` whatever happens."""

    _ports: ports.Ports
    _home: Home
    _scratch: Path
    _placeholders: commands.Placeholders
    _watch: Watch

    def __init__(self, spec: StackSpec, proxies: Proxies) -> None:
        self._spec, self._proxies = spec, proxies
        self._held = ExitStack()
        self._children: dict[str, Child] = {}
        self._probes = {name: Probe() for name in spec.processes}
        self._changing = {name: threading.Lock() for name in spec.processes}
        self._faults: dict[str, Disruption] = {}
        self._finished: set[str] = set()
        self._jobs: set[str] = set()
        self._listened: dict[str, set[int]] = {name: set() for name in spec.processes}
        self._calm = True
        self._memory = SharedMemory()
        self._disks: Disks | None = None
        self._disk_of: dict[str, Path] = {}
        self._checkpoint: Path | None = None
        self._tried_checkpoint = False
        self.shares = False

    def open(self) -> str | None:
        """Start everything. Return what was done about an earlier run, if anything."""
        spec = self._spec
        self._ports = ports.Ports(spec)
        self._held.callback(self._ports.release)
        home = self._home = Home(spec)
        self._held.callback(home.close)
        note = home.heal()
        require_unused(map(self._follow, (spec.endpoint, *spec.entries)))
        home.open()
        self._scratch = home.folder("scratch")
        self._placeholders = commands.Placeholders(self._scratch, self._ports)
        if "disk_full" in spec.disruptions:
            self._disk_of = {
                name: self._scratch if uses_scratch(spec.processes[name]) else home.folder("tmp")
                for name in spec.services
            }
            self._disks = Disks(list({*self._disk_of.values()}), home.mode, spec.root)
            self._held.callback(self._disks.close)
        self._watch = Watch(spec.root, [spec.root / path for path in spec.outputs])
        self._held.callback(self._proxies.close)
        for link in spec.links:
            listen, upstream = map(self._ports.follow, ports.ends_of(link, spec))
            self._proxies.start(link.name, listen, partial(_same, upstream))
        self._make_children()
        self._start()
        return note

    def _follow(self, address: Address) -> Address:
        return self._ports.follow(ports.local(address, self._spec))

    def _make_children(self) -> None:
        self._children = {name: self._child(name) for name in self._spec.processes}
        self._faults, self._finished, self._calm = {}, set(), True

    def _start(self) -> None:
        for name, child in self._children.items():
            self._probes[name].forget()
            if not child.members():
                child.start()

    def _child(self, name: str) -> Child:
        process, fill = self._spec.processes[name], self._placeholders.fill
        try:
            command = [*map(fill, process.command)]
            own = {key: fill(value) for key, value in process.env.items()}
            self._check_of(process)
        except ConfigError as error:
            raise ConfigError(f"compose.processes.{name}: {error}") from None
        if self._disk_of.get(name, self._scratch) != self._scratch:
            own = {"TMPDIR": str(self._disk_of[name]), **own}
        env = {**os.environ, **_INHERITED, **own}
        self._placeholders.secrets.update(secrets_in(env))
        log = self._home.path / f"{list(self._spec.processes).index(name) + 1}.log"
        log.unlink(missing_ok=True)
        kept = log if self._spec.keep_running else None
        return Child(name, self._inside(command), env, self._spec.root, self._home.track, kept)

    def _inside(self, command: Sequence[str]) -> list[str]:
        return [*(self._disks.prefix if self._disks else ()), *command]

    def _check_of(self, process: Process) -> list[str]:
        words = process.ready if isinstance(process.ready, tuple) else ()
        return [self._placeholders.fill(word) for word in words]

    def _reach(self, folder: Path) -> Path:
        return self._disks.reach(folder) if self._disks else folder

    def reset(self) -> None:
        spec = self._spec
        self.look()
        self._end_all()
        for folder in {self._scratch, *self._disk_of.values()}:
            if self._disks:
                self._disks.free(folder)
            self._empty(folder)
        self._proxies.restart()
        listening = {ports.ends_of(link, spec)[0][1] for link in spec.links}
        require_unused([] if spec.endpoint[1] in listening else [self._follow(spec.endpoint)])
        self._make_children()
        if self._checkpoint:
            _copy(self._checkpoint, self._reach(self._scratch))
        elif not self._tried_checkpoint:
            self._tried_checkpoint = True
            self._save_databases()
        self._start()

    def _empty(self, folder: Path) -> None:
        place = self._reach(folder)
        try:
            if place.is_symlink():  # What it leads to is not ours to empty.
                place.unlink()
            place.mkdir(exist_ok=True)
            place.chmod(self._home.mode)
            # The folder itself must stay: removing it from here would unmount a disk that is on it.
            for each in place.iterdir():
                if each.is_dir() and not each.is_symlink():
                    each.chmod(0o700)
                    delete(each)
                else:
                    each.unlink()
            os.chown(place, os.getuid(), os.getgid())
            left = os.listdir(place)
        except OSError as error:
            raise HarnessError(f"{folder}: cannot be made afresh: {error.strerror}") from None
        if left:
            raise HarnessError(f"{folder / left[0]}: cannot be removed, so a reset would keep it.")

    def _save_databases(self) -> None:
        """Start the databases alone and save what they set up, so that later resets need not.

        Every other process still starts for the first time after each reset.
        """
        spec, began = self._spec, time.monotonic()
        databases = [
            self._children[name]
            for name in spec.services
            if (server := self._probes[name].server) and server.durable
        ]
        if not databases or self._watch.written():
            return
        for child in databases:
            self._probes[child.name].forget()
            child.start()

        def is_set_up(child: Child) -> bool:
            return child.exit_code() is not None or bool(self._accepts(child))

        def is_bare(child: Child) -> bool:  # A script beside it may not have done its work.
            programs = child.programs()
            return bool(programs) and all(server_among([each]) for each in programs)

        up = all(wait_until(partial(is_set_up, c), spec.startup_timeout) for c in databases)
        if up and all(map(is_bare, databases)) and time.monotonic() - began > _WORTH_SAVING_SECONDS:
            self._end(databases, GRACE_SECONDS)
            if not any(child.exit_code() for child in databases):
                self._checkpoint = self._home.folder("saved")
                _copy(self._reach(self._scratch), self._checkpoint)
            self._make_children()

    def _end(self, children: Sequence[Child], grace: float) -> None:
        in_parallel(lambda child: child.end(grace=grace, before=self._memory.note), children)

    def _end_all(self) -> None:
        # What lives only in the scratch folder is about to be deleted, so it needs no farewell.
        lasting = bool(self._children) and (self._watch.blind or self._watch.written())
        self._proxies.heal()
        self._end(list(self._children.values()), GRACE_SECONDS if lasting else 0.0)
        self._memory.remove()

    def close(self, *, keep: bool) -> str | None:
        with self._held:
            if not hasattr(self, "_home"):
                return None
            if not keep:
                self._end_all()
                self._home.remove()
                return None
            for name in list(self._faults):
                self.restore(Unit(name))
            groups = ", ".join(map(str, self._home.keep()))
            links = " The links are gone." if self._spec.links else ""
            return (
                f"Left running until the next run: process groups {groups}, with logs and scratch "
                f"in {self._home.path}.{links}"
            )

    def _unit(self, unit: Unit) -> Child:
        require_known(unit.service, self._spec)
        if unit.replica != 1:
            raise ConfigError(f"{unit.service!r} is one process: it has no replica {unit.replica}.")
        return self._children[unit.service]

    def state(self, unit: Unit, *, health: bool = False) -> UnitState:
        child = self._unit(unit)
        name, code = child.name, child.exit_code()
        if code == 0 and (self._calm or name not in self._spec.services):
            self._finished.add(name)
        if code is not None and name in self._finished and name not in self._faults:
            self._jobs.add(name)
            return UnitState("finished", exit_code=code)
        folder = self._disk_of.get(name)
        full = bool(self._disks and folder and self._disks.is_full(folder))
        if code is not None or child.paused():
            healthy = False if health else None
            return UnitState("paused" if code is None else "exited", healthy, code, full)
        return UnitState("running", self._ready(child) if health else None, disk_full=full)

    def _ready(self, child: Child) -> bool | None:
        process = self._spec.processes[child.name]
        if check := self._check_of(process):
            done = self._run(child, check, self._spec.startup_timeout)
            if done.code in (126, 127):
                why = done.stderr.decode(errors="replace").strip()[-200:]
                raise ConfigError(f"compose.processes.{child.name}.ready cannot be run: {why}")
            probe = self._probes[child.name]
            probe.server = probe.server or server_among(child.programs())
            return done.code == 0
        if port := ports.ready_port(child.name, process):
            self._probes[child.name].serves = {self._ports[port]}
        return self._accepts(child)

    def _accepts(self, child: Child) -> bool | None:
        known = child.ports_as_before()
        if known and not self._probes[child.name].server and self._accepts_on(child, known):
            return True
        return self._accepts_on(child, child.ports())

    def _accepts_on(self, child: Child, places: dict[int, str]) -> bool | None:
        self._listened[child.name] |= places.keys()
        probe = self._probes[child.name]
        for port in probe.serves - places.keys():  # Such as `docker run` leaves to another.
            if _is_open((LOOPBACK, port)):
                places[port] = LOOPBACK
        return probe.ready(places, child.programs, lambda port: (places[port], port))

    def _run(self, child: Child, command: Sequence[str], timeout: float) -> Executed:
        folder, track = self._spec.root, self._home.track
        return commands.run(self._inside(command), child.env, folder, timeout, track)

    def exec(self, unit: Unit, command: Sequence[str], timeout: float) -> Executed:
        if (child := self._unit(unit)).exit_code() is not None:
            raise ConnectionRefusedError(f"{unit} is not running")
        return self._run(child, [*map(self._placeholders.fill_ours, command)], timeout)

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        child, name = self._unit(unit), unit.service
        if name not in self._spec.services:
            raise ConfigError(f"{name!r} is not in compose.services, so it is left alone.")
        require_possible(how)
        if how == "disk_full":
            self._check_can_fill(name)
        for other in self._children if self._calm else ():
            self.state(Unit(other))
        self._calm = False
        with self._changing[name]:
            if child.exit_code() is not None:
                return
            if name not in self._faults:
                self._probes[name].remember(listening := child.ports())
                self._listened[name] |= listening.keys()
            self._faults[name] = how
            if how == "disk_full" and self._disks:
                self._disks.fill(self._disk_of[name])
            elif how == "pause":
                child.pause()
            else:
                child.end(grace=GRACE_SECONDS if how == "stop" else 0.0, before=self._memory.note)

    def _check_can_fill(self, name: str) -> None:
        if not self._disks:
            raise ConfigError("The stack was started without the fault 'disk_full' in its faults.")
        if self._disk_of[name] != self._scratch and self._watch.written():
            raise ConfigError(
                f"The fault 'disk_full' fills {{scratch}}, but {name!r} does not use that, and "
                "files were written in the config's folder. Keep its data in {scratch}."
            )

    def restore(self, unit: Unit) -> None:
        child, name = self._unit(unit), unit.service
        with self._changing[name]:
            if not (how := self._faults.get(name)):
                return
            if self._disks and (folder := self._disk_of.get(name)):
                filled = (
                    self._disk_of[n]
                    for n, f in list(self._faults.items())
                    if f == "disk_full" and n != name
                )
                if folder not in filled:
                    self._disks.free(folder)
            if child.exit_code() is None:
                child.resume()
            else:
                child.start()
            del self._faults[name]
        if how == "disk_full" and self._disk_of[name] == self._scratch:
            self._revive_neighbours()

    def _revive_neighbours(self) -> None:
        """Start those that died because they share the disk that was full."""
        for name, child in self._children.items():
            with self._changing[name]:
                shares = uses_scratch(self._spec.processes[name]) and name not in self._faults
                if shares and self.state(Unit(name)).phase == "exited":
                    child.start()

    def address(self, host: str, port: int) -> Address | None:
        if host in self._children and self._children[host].exit_code() is not None:
            return None
        return self._follow((host, port))

    def timed_logs(self, service: str, lines: int) -> list[tuple[float, str]]:
        child = self._children.get(service)
        return child.logs(lines) if child else []

    def look(self) -> bool:
        """Note who listens where. Return whether every port that we know of is open."""
        for name, child in self._children.items():
            self._listened[name] |= child.ports().keys()
            probe = self._probes[name]
            probe.server = probe.server or server_among(child.programs())
        every = {port for own in self._listened.values() for port in own}
        fixed = {port for port in every - self._ports.stand_ins if port < 32768}
        self.shares = self.shares or bool(fixed) or self._watch.written()
        proxied = {self._ports[ports.ends_of(link, self._spec)[0][1]] for link in self._spec.links}
        return self._ports.stand_ins <= every | proxied

    def facts(self) -> StackFacts:
        spec = self._spec
        self.look()
        owners = {port: name for name, own in self._listened.items() for port in own}
        for name, process in spec.processes.items():
            if port := ports.ready_port(name, process):
                owners[self._ports[port]] = name
        texts = {name: self._ports.fill(ports.text_of(p)) for name, p in spec.processes.items()}

        def naming(port: int) -> list[str]:
            return [name for name in texts if re.search(rf"(?<![\w.]){port}\b", texts[name])]

        callers, upstreams = {}, {}
        direct: dict[str, list[str]] = {name: [] for name in texts}
        for port, owner in owners.items():
            direct[owner] += naming(port)
        for link in spec.links:
            listen, upstream = (self._ports[port] for _, port in ports.ends_of(link, spec))
            if behind := owners.get(upstream) or next(iter(naming(upstream)), None):
                upstreams[link.name] = behind
                direct[behind] += naming(listen)
            others = [name for name in texts if name != behind and name not in self._jobs]
            callers[link.name] = tuple([n for n in others if n in naming(listen)] or others)
        host, port = spec.endpoint
        serving = {*owners.values(), *(n for n, probe in self._probes.items() if probe.server)}
        return StackFacts(
            lasting=("files written in the config's folder",) if self._watch.written() else (),
            secrets=tuple(sorted(self._placeholders.secrets)),
            entry=host if host in self._children else owners.get(self._ports[port]),
            servers=tuple(name for name in texts if name in serving),
            jobs=tuple(sorted(self._jobs)),
            dependants=transitive(direct),
            callers=callers,
            upstreams=upstreams,
            private=spec.fresh_volumes,
        )


def uses_scratch(process: Process) -> bool:
    return "{scratch}" in ports.text_of(process)


def require_known(name: str, spec: StackSpec) -> None:
    if name not in spec.processes:
        raise ConfigError(
            f"{name!r} is not one of compose.processes. {did_you_mean(name, spec.processes)}"
        )


def require_possible(how: str) -> None:
    remedies = {"partition": "Use 'pause', or 'link_hang' on a link", "readdress": "Use 'stop'"}
    if how in remedies:
        raise ConfigError(
            f"The fault {how!r} needs Docker: local processes share one network and one address. "
            f"{remedies[how]}."
        )


def _same(address: Address) -> Address:
    return address


def _is_open(address: Address) -> bool:
    try:
        require_unused([address])
    except HarnessError:
        return True
    return False


def _copy(source: Path, target: Path) -> None:
    """Copy a folder's content with its owners, which the standard library does not keep."""
    done = subprocess.run(["cp", "-pPR", f"{source}/.", target], capture_output=True, text=True)
    if done.returncode:
        raise HarnessError(f"A database's first state could not be copied: {done.stderr[-300:]}")
