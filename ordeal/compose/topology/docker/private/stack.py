"""A run on a private copy."""

import threading
import time
from dataclasses import replace

from .....core.errors import ConfigError, HarnessError
from ...addresses import LOOPBACK, as_ip, is_loopback
from ...owner import Owner
from ...protocol import Disruption, StackFacts, UnitState
from ...proxies import Proxies
from ...spec import StackSpec
from ...tasks import in_parallel
from .. import checks, network
from ..command import Compose
from ..engine import PROJECT
from ..helpers import SHELL, Helpers
from ..member import Member, members_of, take_blueprints
from ..model import Data, Model
from ..routes import plan_route
from ..running import RunningStack
from . import checkpoint, isolate, leftovers, refusals
from .disks import Disks
from .shared import Shared
from .standins import Sources, StandIns

# Saving a database and putting it back costs about this much.
_WORTH_SAVING_SECONDS = 1.0


class PrivateStack(RunningStack):
    """Everything in it is ours, and is thrown away."""

    _original: Model
    _stand_ins: StandIns

    def __init__(
        self,
        spec: StackSpec,
        proxies: Proxies,
        cancel: threading.Event,
        shared: Shared,
        *,
        build: bool,
    ) -> None:
        super().__init__(spec, proxies, cancel)
        self._shared, self._build = shared, build and not shared.images
        self._owner = Owner()
        self._family = ""
        self._labels: dict[str, str] = {}
        self._volumes: dict[str, Data] = {}
        self._disks: Disks | None = None
        self._follows_another = bool(shared.images)

    def prepare(self, compose: Compose, model: Model) -> str:
        spec, engine, shared = self._spec, self._engine, self._shared
        self._original = model
        checks.check_services(spec, compose, model)
        checks.check_engine(spec, engine)
        routes = [plan_route(link, model, ()) for link in spec.links]
        refusals.check_can_be_private(model, routes)
        refusals.check_faults(spec, model)
        self._entries = checks.find_entries(spec, compose, model)
        family = self._family = leftovers.family_of(compose.project, model)
        if not shared.images:
            self._note(leftovers.sweep(engine, family))
        subnets = (
            set() if shared.images and not shared.alone else refusals.subnets_to_keep(engine, model)
        )
        outside = any(route.service is None for route in routes)
        shared.alone |= refusals.sees_the_engine(engine, model) or bool(subnets) or outside
        self._labels = leftovers.labels_of(family, self._owner, kept=spec.keep_running)
        copied = isolate.isolated(
            model,
            f"{family}-{self._owner.run[:4]}",
            self._labels,
            entries=self._entries.values(),
            subnets=subnets,
            local=engine.local,
        )
        images = shared.images or isolate.own_tags(engine, model, family, build=self._build)
        self._model = isolate.with_images(copied, images, build=not shared.images)
        self._compose = compose.on(self._model, self._cancel)
        self._routes = routes
        if self._build and model.built:
            return f"building {', '.join(model.built)}"
        return f"starting a private copy of {', '.join(model.services)}"

    def create(self) -> None:
        spec, engine, model, shared = self._spec, self._engine, self._model, self._shared
        if self._build and model.built:  # First, as one service may run the image of another.
            self._compose.build(model.built)
        self._compose.create(model, list(model.services), build=False)
        members = self._members = members_of(engine, model)
        take_blueprints(members, members, model, self._owner.run)
        for member in members:  # What the user wrote says more than our rewriting of it.
            member.service = self._original.services[member.unit.service]
        images = {member.unit.service: member.found["Image"] for member in members}
        self._helpers = Helpers(engine, self._owner.run, images.values(), self._labels, shared.able)
        if not shared.sources:
            shared.sources = Sources(self._helpers, self._original, self._family)
            shared.closers.append(shared.sources.close)
        labels = self._labels | {PROJECT: model.name}
        self._stand_ins = StandIns(self._helpers, shared.sources, model.name, labels)
        for member in members:
            self._stand_ins.mount(member, member.service.mounts)
        self._volumes = {
            each["Name"]: {"labels": each["Labels"], "driver_opts": each["Options"]}
            for each in engine.volumes(model.name)
            if each["Name"] not in self._stand_ins.overlays
        }
        if "readdress" in spec.disruptions:
            self._helpers.require(SHELL, "The fault 'readdress'")
        if "disk_full" in spec.disruptions:
            targets = [member for member in members if member.unit.service in spec.services]
            disks = self._disks = Disks(self._helpers, targets, self._stand_ins.used_by)
            for name in disks.volumes:
                self._volumes[name] = {"labels": labels, "driver_opts": disks.options(name)}
        self._wire()
        self._facts = replace(self._facts, private=True)
        if not engine.near:
            self._publish_servers()
        shared.images, shared.open_to_more = images, True
        if self._disks:
            self._renew()
        elif any(member.blueprint and member.blueprint.amended for member in members):
            self._renew(used=False)

    def _publish_servers(self) -> None:
        """Make a way to each database for its handshake."""
        for member in self._members:
            server, plan = member.probe.server, member.blueprint
            if server and plan and self._engine.local and not member.service.network_mode:
                port = f"{server.port}/tcp"
                plan.config["ExposedPorts"] = {port: {}, **(plan.config.get("ExposedPorts") or {})}
                bindings = plan.host["PortBindings"] or {}
                plan.host["PortBindings"] = {
                    port: [{"HostIp": LOOPBACK, "HostPort": ""}],
                    **bindings,
                }
                plan.amended = True

    def _renew(self, *, used: bool = True) -> None:
        """Replace the containers and, if they may have been `used`, the volumes."""
        api = self._engine.api
        leftovers.remove_containers(self._engine, self._owner.run, relays_too=False)
        there = {each["Name"] for each in self._engine.volumes(self._model.name)} if used else ()

        def empty(name: str) -> None:
            if name in there:
                api.remove_volume(name)
            api.create_volume(name, **self._volumes[name])

        in_parallel(empty, self._volumes if used else ())
        if self._disks:
            self._disks.hold()
        self._stand_ins.fill()
        self._recreate()

    def start(self) -> None:
        shared = self._shared
        if shared.checkpoint:
            shared.checkpoint.restore(self._engine, self._members)
        elif self._follows_another and shared.tried_checkpoint.acquire(blocking=False):
            self._save_foundation()
        self._follows_another = True
        super().start()

    def _save_foundation(self) -> None:
        """Do so on the second start, which shows that there will be more than one."""
        engine, began = self._engine, time.monotonic()
        members = checkpoint.foundation(self._members, self._original)
        servers = [member for member in members if member.unit.service not in self._original.jobs]
        self._startup(servers).run()
        timeout = self._spec.startup_timeout
        if not servers or not checkpoint.come_up(engine, servers, timeout, self._cancel):
            return
        self._startup(members).run(finishing=self._original.jobs)
        if time.monotonic() - began > _WORTH_SAVING_SECONDS and (
            saved := checkpoint.take(engine, members)
        ):
            self._shared.closers.append(saved.close)
            self._shared.checkpoint = saved

    def reset(self) -> None:
        self._proxies.heal()
        self._renew()
        self._proxies.restart()
        self.start()

    def _check_possible(self, member: Member, how: Disruption) -> None:
        refusals.check_possible(member.service, how)
        if how == "disk_full" and not self._disks:
            raise ConfigError("The stack was started without the fault 'disk_full' in its faults.")

    def _record(self, member: Member, found: Data | None) -> None:
        """Nothing needs undoing in a copy that is removed whole."""

    def _break(self, member: Member, how: Disruption, found: Data) -> None:
        if how == "disk_full" and self._disks:
            self._disks.fill(member)
            return
        places = network.endpoints_of(found) if how == "readdress" else {}
        super()._break(member, how, found)
        for name, place in places.items():
            network.occupy(self._helpers, name, place.address)
        member.left = {name: place.address for name, place in places.items()}

    def _mend(self, member: Member) -> None:
        if self._disks:
            self._disks.free(member)
        super()._mend(member)
        left, member.left = member.left, {}
        now = network.endpoints_of(self._engine.inspect(member.id)) if left else {}
        if any(now[name].address == address for name, address in left.items()):
            raise HarnessError(f"The engine gave {member.unit} its old address again.")

    def _state(self, member: Member, listed: Data | None) -> UnitState:
        state = super()._state(member, listed)
        if state.phase == "finished":
            self._shared.jobs.add(member.unit.service)
        return (
            replace(state, disk_full=True) if self._disks and self._disks.is_full(member) else state
        )

    def _place(self, host: str, port: int) -> tuple[str, int] | None:
        services = self._original.services.values()
        if as_ip(host) and any(
            host == n.get("ipv4_address") for s in services for n in s.networks.values()
        ):
            return None
        published = (
            (service.name, each.target)
            for service in services
            for each in service.ports
            if each.published == port and (is_loopback(host) or host == each.host)
        )
        return (
            self._entries.get((host, port)) or super()._place(host, port) or next(published, None)
        )

    def _release(self, *, keep: bool) -> None:
        try:
            if keep:
                self._keep()
            elif self._labels:
                leftovers.remove_copy(self._engine, self._owner.run)
        finally:
            self._owner.end()

    def _keep(self) -> None:
        for member in self._members:
            self.restore(member.unit)
        address = self.address(*self._spec.endpoint)
        where = ", at {}:{}".format(*address) if address else ""
        self._note(
            f"Left running until the next run{where}. "
            f"Remove it with: docker compose -p {self._model.name} down --volumes"
        )

    def facts(self) -> StackFacts:
        facts = super().facts()
        return replace(facts, jobs=tuple(sorted({*facts.jobs, *self._shared.jobs})))
