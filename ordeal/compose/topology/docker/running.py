"""What a private and an adopted stack have in common: containers to watch, break and mend."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ....core.events import Event
from ....core.secrets import secrets_in
from ..addresses import Address
from ..protocol import Disruption, Executed, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import StackSpec
from ..tasks import in_parallel
from . import health, hooks, network
from .command import Compose
from .engine import Engine, doing, published_at, variables_of
from .execute import execute
from .helpers import Helpers
from .links import Wiring
from .member import Member
from .model import Data, Model
from .routes import Route, callers_of
from .startup import Startup


class RunningStack(ABC):
    """Call `prepare`, `create` and `start` in turn, and `close` whatever happens.

    Attributes:
        news: Notes for the user, to be taken away by the caller.
    """

    _model: Model
    _compose: Compose
    _helpers: Helpers
    _wiring: Wiring

    def __init__(self, spec: StackSpec, proxies: Proxies, cancel: threading.Event) -> None:
        self._spec, self._proxies, self._cancel = spec, proxies, cancel
        self._engine = Engine()
        self._members: list[Member] = []
        self._routes: list[Route] = []
        self._entries: dict[Address, tuple[str, int]] = {}
        self._facts = StackFacts()
        self._calm = True
        self.news: list[Event] = []

    @abstractmethod
    def prepare(self, compose: Compose, model: Model) -> str:
        """Heal, and look for reasons not to start. Say what is about to take the time."""

    @abstractmethod
    def create(self) -> None:
        """Build the images, and make the containers that are missing."""

    @abstractmethod
    def reset(self) -> None:
        """Replace our containers, and start the stack."""

    @abstractmethod
    def _release(self, *, keep: bool) -> None:
        """Undo every fault and, unless the stack is kept, remove what we made."""

    @abstractmethod
    def _record(self, member: Member, found: Data | None) -> None:
        """Take note of a fault that is about to begin or, without `found`, has ended."""

    def _note(self, message: str | None) -> None:
        if message:
            self.news.append(Event("stack", message, level="note"))

    @property
    def _entry(self) -> str | None:
        return self._entries.get(self._spec.endpoint, (None,))[0]

    def _wire(self) -> None:
        """Start the links, and note what will not change about the stack."""
        members, model = self._members, self._model
        self._wiring = Wiring(self._helpers, model, members, self._proxies)
        self._wiring.connect(self._routes)
        behind = {route.link: route.service.name for route in self._routes if route.service}
        dialled = [*self._entries.values()]
        dialled += [(behind[r.link], r.upstream[1]) for r in self._routes if r.link in behind]
        for member in members:
            health.introduce(member)
            member.probe.serves = {port for name, port in dialled if name == member.unit.service}
        secrets = {*self._compose.secrets}
        secrets.update(*(secrets_in(variables_of(each.found["Config"])) for each in members))
        lasting = {name for name, _ in dialled} | {
            m.unit.service for m in members if m.probe.server
        }
        self._facts = StackFacts(
            images={member.unit.service: member.found["Image"] for member in members},
            secrets=tuple(sorted(secrets - model.services.keys())),
            entry=self._entry,
            servers=tuple(
                name
                for name, each in model.services.items()
                if (each.meant_to_last or name in lasting) and name not in model.jobs
            ),
            dependants=model.dependants_with(
                {r.name: behind[r.link] for r in self._routes if r.link in behind}
            ),
            callers={route.link: callers_of(route, model) for route in self._routes},
            upstreams=behind,
        )

    def _startup(self, members: Sequence[Member]) -> Startup:
        timeout = self._spec.startup_timeout
        return Startup(self._engine, self._compose, self._model, members, timeout, self._cancel)

    def start(self) -> None:
        self._calm = True
        self._startup(self._members).run()
        self._wiring.forget()

    def _recreate(self) -> None:
        """Make our containers again from their blueprints, on the networks that we have."""

        def create(member: Member) -> None:
            assert member.blueprint
            member.id = member.blueprint.create(self._engine)
            member.finished, member.fault, member.endpoints, member.left = False, None, {}, {}
            member.probe.forget()

        ours = {member: member.blueprint for member in self._members if member.blueprint}
        in_parallel(create, (member for member, plan in ours.items() if plan.stands_alone))
        for member, plan in ours.items():
            if not plan.stands_alone:
                create(member)
        self._wiring.forget()

    def close(self, *, keep: bool) -> None:
        self._proxies.heal()
        for container in self._compose.abandoned if hasattr(self, "_compose") else ():
            with suppress(HarnessError), doing("remove what a failed build left"):
                self._engine.api.remove_container(container, v=True)
        try:
            self._release(keep=keep)
        finally:
            self._proxies.close()
            self._engine.close()
        if keep and self._routes:
            gone = "The links ended with this run: calls through them fail until the next."
            self.news.append(Event("stack", gone, level="warning"))

    def states(self, with_health: bool) -> dict[Unit, UnitState]:
        listed = {each["Id"]: each for each in self._engine.containers(self._model.name)}
        states = {
            member.unit: self._state(member, listed.get(member.id)) for member in self._members
        }
        if with_health:
            limit, cancel = self._spec.startup_timeout, threading.Event()
            verdicts = in_parallel(
                lambda member: health.ready(self._engine, member, limit, cancel),
                self._members,
                cancel=cancel,
            )
            for member, verdict in zip(self._members, verdicts, strict=True):
                states[member.unit] = replace(states[member.unit], healthy=verdict)
        return states

    def ready(self, unit: Unit) -> bool | None:
        member = self._member(unit)
        self._state(member, None)  # A job that has just finished is not down.
        return health.ready(self._engine, member, self._spec.startup_timeout)

    def _state(self, member: Member, listed: Data | None) -> UnitState:
        # One listing serves for most. It has no exit codes, and can lag just behind a change.
        if listed and listed["State"] == "running" and not member.fault:
            joined = listed["NetworkSettings"]["Networks"]
            if joined or member.service.network_mode:
                return UnitState("running")
        found = self._engine.find(member.id)
        if not found or found["State"]["Status"] == "removing":
            raise HarnessError(f"The container of {member.unit} was removed, and not by this run.")
        status, code = found["State"]["Status"], found["State"]["ExitCode"]
        if status == "running":
            shared = found["HostConfig"]["NetworkMode"].startswith("container:")
            return UnitState("running" if shared or network.endpoints_of(found) else "isolated")
        if status == "paused":
            return UnitState("paused")
        if status == "restarting":
            return UnitState("restarting", exit_code=code)
        name = member.unit.service
        serves = name == self._entry or member.service.meant_to_last
        # Once faults have begun, a service that we may disrupt can also exit with 0 by giving up.
        in_doubt = member.fault or (name in self._spec.services and not self._calm)
        if status == "exited" and code == 0 and not serves and not in_doubt:
            member.finished = True
        return UnitState("finished" if member.finished else "exited", exit_code=code)

    def _member(self, unit: Unit) -> Member:
        for member in self._members:
            if member.unit == unit:
                return member
        units = [member.unit for member in self._members]
        raise ConfigError(f"There is no {str(unit)!r} in the stack. {did_you_mean(unit, units)}")

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        member = self._member(unit)
        if unit.service not in self._spec.services:
            raise ConfigError(f"{unit.service!r} is not in compose.services, so it is left alone.")
        self._check_possible(member, how)
        if self._calm:
            self.states(False)
            self._calm = False
        with member.changing:
            found = self._engine.inspect(member.id)
            if not found["State"]["Running"]:
                return
            if not (member.fault or found["State"]["Paused"] or health.check_of(member)):
                member.probe.remember(health.listening(self._engine, found) or ())
            member.fault = how
            if how == "partition":
                member.endpoints = network.endpoints_of(found) | member.endpoints
            self._record(member, found)
            self._break(member, how, found)
            self._wiring.forget()

    @abstractmethod
    def _check_possible(self, member: Member, how: Disruption) -> None:
        """Refuse a disruption that this kind of stack cannot give it."""

    def _break(self, member: Member, how: Disruption, found: Data) -> None:
        if how == "partition":
            network.cut(self._engine, member.id)
        elif how == "kill":
            self._engine.kill(member.id)
        elif how == "pause":
            self._engine.pause(member.id)
        else:
            hooks.run_hooks(self._engine, member, "pre_stop")
            self._engine.stop(member.id)

    def restore(self, unit: Unit) -> None:
        member = self._member(unit)
        with member.changing:
            if member.fault:
                self._mend(member)
                member.fault, member.endpoints = None, {}
                self._wiring.forget()
                self._record(member, None)

    def _mend(self, member: Member) -> None:
        if member.endpoints:
            with doing(f"reconnect {member.unit}"):
                if network.rejoin(self._helpers, member.id, member.endpoints):
                    moved = f"{member.unit} came back from the partition with another IP address."
                    self.news.append(Event("stack", moved, level="warning"))
        # One that exited while it was cut off did so by itself, and that is for the caller to see.
        if member.fault != "partition" or self._engine.status(member.id) == "paused":
            self._revive(member)

    def _revive(self, member: Member) -> None:
        was_down = self._engine.status(member.id) not in ("running", "paused")
        self._engine.start(member.id, str(member.unit))
        if was_down:
            hooks.run_hooks(self._engine, member, "post_start")

    def exec(self, unit: Unit, command: Sequence[str], timeout: float) -> Executed:
        return execute(self._engine, self._member(unit).id, command, timeout)

    def address(self, host: str, port: int) -> Address | None:
        if not (place := self._place(host, port)):
            return host, port
        service, target = place
        for member in self._members:
            found = self._engine.find(member.id) if member.unit.service == service else None
            if not found or found["State"]["Status"] not in ("running", "paused"):
                continue
            if member.service.network_mode == "host":
                return self._engine.host, target
            if address := published_at(self._engine, found, target):
                return address
        return None

    def _place(self, host: str, port: int) -> tuple[str, int] | None:
        """Return the service and the port of its own that an address stands for."""
        service = self._model.service_called(host)
        return (service, port) if service else None

    def timed_logs(self, service: str, count: int) -> list[tuple[float, str]]:
        replicas = [member for member in self._members if member.unit.service == service]
        lines = [
            (time, f"[{member.unit.replica}] {text}" if len(replicas) > 1 else text)
            for member in replicas
            for time, text in self._engine.logs(member.id, count)
        ]
        return sorted(lines, key=lambda line: line[0])[-count:]

    def facts(self) -> StackFacts:
        jobs = {*self._model.jobs, *(m.unit.service for m in self._members if m.finished)}
        return replace(self._facts, jobs=tuple(sorted(jobs)))
