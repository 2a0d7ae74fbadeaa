"""The containers of one run."""

import threading
from contextlib import suppress
from dataclasses import replace

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ....core.events import Event
from ..addresses import Address, as_ip
from ..environment import secrets_in
from ..protocol import Disruption, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import StackSpec
from ..tasks import in_parallel
from . import checks, health, network
from .claim import Claim
from .command import Compose
from .drift import drift
from .engine import Engine, doing, variables_of
from .lasting import Lasting
from .links import Route, Wiring, plan_route
from .member import Member, members_of
from .model import Data, Model
from .startup import Startup
from .undo import Undoing


class RunningStack:
    """Call `prepare`, `create` and `start` in turn, and `close` whatever happens.

    Attributes:
        news: Notes for the user, to be taken away by the caller.
    """

    _model: Model
    _lasting: Lasting
    _wiring: Wiring

    def __init__(
        self, spec: StackSpec, compose: Compose, proxies: Proxies, cancel: threading.Event
    ) -> None:
        self._spec, self._compose, self._proxies, self._cancel = spec, compose, proxies, cancel
        self._engine = Engine()
        self._claim = Claim(self._engine, compose.project.name)
        self._members: list[Member] = []
        self._missing: list[str] = []
        self._routes: list[Route] = []
        self._facts = StackFacts()
        self._entry: str | None = None
        self._calm = True
        self.news: list[Event] = []

    def _note(self, message: str | None) -> None:
        if message:
            self.news.append(Event("stack", message, level="note"))

    def prepare(self, model: Model) -> None:
        """Heal, then look for reasons not to start."""
        spec, engine, project = self._spec, self._engine, self._compose.project
        self._note(self._claim.heal())
        checks.check_services(spec, self._compose, model)
        if spec.fresh_volumes:
            model = model.private(project)
            checks.check_isolated(engine, project, model)
            self._compose.replace(model)
        self._model = model
        existing = [] if spec.fresh_volumes else members_of(engine, model)
        checks.check_same_folder(project, existing)
        checks.check_sidecars(spec, existing)
        self._entry = checks.find_entry(spec, self._compose, model, existing)
        self._routes = [plan_route(link, model, existing) for link in spec.links]
        self._claim.begin(model, private=spec.fresh_volumes)
        there = {member.unit.service for member in existing}
        self._missing = [name for name in model.services if name not in there]
        checks.check_names_free(engine, model, self._missing)
        checks.check_endpoint_free(engine, spec, model, self._entry, existing)

    def _to_build(self, build: bool) -> list[str]:
        return [name for name, each in self._model.services.items() if "build" in each.data] * build

    def plan(self, *, build: bool) -> str:
        """Say what is about to take the time."""
        if built := self._to_build(build):
            return f"building {', '.join(built)}"
        return f"starting {', '.join(self._missing)}" if self._missing else "using your containers"

    def create(self, *, build: bool) -> None:
        spec, engine, model = self._spec, self._engine, self._model
        built = self._to_build(build)
        at_once = set(built) <= set(self._missing)
        if not at_once:  # Only a fresh image shows whether the user's container is out of date.
            self._compose.build(built)
        if self._missing:
            self._compose.create(model, self._missing, build=at_once and bool(built))
        members = self._members = self._claim.enrol(model, {*spec.services, self._entry or ""})
        self._wiring = Wiring(engine, model, members, self._proxies)
        self._wiring.connect(self._routes)
        for note in self._wiring.notes:
            self._note(note)
        assert self._claim.record
        outputs = [spec.root / path for path in spec.outputs]
        self._lasting = Lasting(engine, model, members, outputs, self._claim.record)
        adopted = [member for member in members if member.adopted]
        secrets = {*self._compose.project.secrets}
        secrets.update(*(secrets_in(variables_of(each.found["Config"])) for each in members))
        # A password such as `postgres` that is also a service's name cannot be hidden, and blanking
        # that name in every report would only give it away.
        self._facts = StackFacts(
            adopted=tuple(dict.fromkeys(member.unit.service for member in adopted)),
            stale=tuple(drift(engine, self._compose, model, adopted)),
            images={member.unit.service: member.found["Image"] for member in members},
            secrets=tuple(sorted(secrets - model.services.keys())),
            entry=self._entry,
            servers=tuple(name for name, each in model.services.items() if each.meant_to_last),
        )
        if any(member.blueprint and member.blueprint.amended for member in members):
            self._renew()

    def start(self) -> None:
        self._calm = True
        timeout = self._spec.startup_timeout
        Startup(
            self._engine, self._compose, self._model, self._members, timeout, self._cancel
        ).run()
        self._wiring.forget()

    def reset(self) -> None:
        for member in self._members:
            if member.adopted:
                self.restore(member.unit)
        self._proxies.heal()
        self._renew()
        self._proxies.restart()
        self.start()

    def _renew(self) -> None:
        """Replace our containers, on the networks that we have."""
        record, api = self._claim.record, self._engine.api
        assert record
        undoing = Undoing(self._engine, record)
        undoing.remove_containers()
        undoing.check()
        for volume in self._engine.volumes(record.project) if record.private else ():
            api.remove_volume(volume["Name"])
            api.create_volume(volume["Name"], labels=volume["Labels"])

        def create(member: Member) -> None:
            assert member.blueprint
            record.duties.pop(member.id, None)
            member.id = member.blueprint.create(self._engine)
            member.finished = member.disrupted = False

        ours = {member: member.blueprint for member in self._members if member.blueprint}
        in_parallel(create, (member for member, plan in ours.items() if plan.stands_alone))
        for member, plan in ours.items():
            if not plan.stands_alone:
                create(member)
        self._wiring.forget()

    def close(self, *, keep: bool) -> None:
        self._proxies.heal()
        for container in self._compose.abandoned:
            with suppress(HarnessError), doing("remove what a failed build left"):
                self._engine.api.remove_container(container, v=True)
        try:
            self._claim.release(keep=keep)
        finally:
            self._proxies.close()
            self._engine.close()
        if keep and not all(member.adopted for member in self._members):
            volumes = " --volumes" * self._spec.fresh_volumes
            self._note(
                f"Left running. Remove it with: docker compose -p {self._model.name} down{volumes}"
            )
            if self._routes:
                gone = "The links ended with this run: calls through them fail until the next."
                self.news.append(Event("stack", gone, level="warning"))

    def states(self, with_health: bool) -> dict[Unit, UnitState]:
        listed = {each["Id"]: each for each in self._engine.containers(self._model.name)}
        states = {
            member.unit: self._state(member, listed.get(member.id)) for member in self._members
        }
        checked = [
            member
            for member in (self._members if with_health else ())
            if states[member.unit].phase in ("running", "isolated") and health.check_of(member)
        ]
        limit, cancel = self._spec.startup_timeout, threading.Event()
        verdicts = in_parallel(
            lambda member: health.passes(self._engine, member, limit, cancel),
            checked,
            cancel=cancel,
        )
        for member, verdict in zip(checked, verdicts, strict=True):
            states[member.unit] = replace(states[member.unit], healthy=verdict)
        return states

    def _state(self, member: Member, listed: Data | None) -> UnitState:
        # One listing serves for most. It has no exit codes, and can lag just behind a change.
        if listed and listed["State"] == "running" and not member.disrupted:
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
        in_doubt = member.disrupted or (name in self._spec.services and not self._calm)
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
        engine, member = self._engine, self._member(unit)
        if unit.service not in self._spec.services:
            raise ConfigError(f"{unit.service!r} is not in compose.services, so it is left alone.")
        if self._calm:
            self.states(False)
            self._calm = False
        found = engine.inspect(member.id)
        if not found["State"]["Running"]:
            return
        duty = self._claim.duty(member)
        duty.fault, duty.started, member.disrupted = how, found["State"]["StartedAt"], True
        if how == "partition":
            duty.endpoints = network.endpoints_of(found) | duty.endpoints
        self._claim.save()
        actions = {"kill": engine.kill, "stop": engine.stop, "pause": engine.pause}
        if how == "partition":
            network.cut(engine, member.id)
        else:
            actions[how](member.id)
        self._wiring.forget()

    def restore(self, unit: Unit) -> None:
        member = self._member(unit)
        if not member.disrupted or not self._claim.record:
            return
        duty = self._claim.duty(member)
        if duty.endpoints:
            with doing(f"reconnect {unit}"):
                if network.rejoin(self._engine, member.id, duty.endpoints, self._claim.record.run):
                    moved = f"{unit} came back from the partition with another IP address."
                    self.news.append(Event("stack", moved, level="warning"))
        # One that exited while it was cut off did so by itself, and that is for the caller to see.
        if duty.fault != "partition" or self._engine.status(member.id) == "paused":
            self._engine.start(member.id, str(unit))
        duty.fault, duty.endpoints, member.disrupted = None, {}, False
        self._wiring.forget()
        self._claim.save()

    def address(self, host: str, port: int) -> Address | None:
        if not (service := self._model.service_called(host)):
            return host, port
        for member in self._members:
            found = self._engine.find(member.id) if member.unit.service == service else None
            if not found or found["State"]["Status"] not in ("running", "paused"):
                continue
            if member.service.network_mode == "host":
                return self._engine.host, port
            bindings = (found["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp") or ()
            for each in sorted(bindings, key=lambda each: ":" in each["HostIp"]):
                ip = as_ip(each["HostIp"])
                reached = each["HostIp"] if ip and not ip.is_unspecified else self._engine.host
                return reached, int(each["HostPort"])
        return None

    def logs(self, service: str, count: int) -> list[str]:
        replicas = [member for member in self._members if member.unit.service == service]
        lines = [
            (time, f"[{member.unit.replica}] {text}" if len(replicas) > 1 else text)
            for member in replicas
            for time, text in self._engine.logs(member.id, count)
        ]
        return [text for _, text in sorted(lines, key=lambda line: line[0])[-count:]]

    def facts(self) -> StackFacts:
        return replace(self._facts, lasting=tuple(self._lasting))
