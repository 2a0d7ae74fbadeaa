"""A run on the user's own project."""

import threading
from dataclasses import replace

from .....core.errors import ConfigError
from ...protocol import Disruption, StackFacts
from ...proxies import Proxies
from ...spec import StackSpec
from .. import checks
from ..command import Compose
from ..helpers import Helpers
from ..member import Member, members_of
from ..model import Data, Model
from ..private.leftovers import family_of, sweep
from ..routes import plan_route
from ..running import RunningStack
from . import refusals
from .claim import Claim
from .drift import drift
from .lasting import Lasting
from .undo import Undoing


class AdoptedStack(RunningStack):
    """Containers that exist are used as they are. Those that are missing are ours."""

    _lasting: Lasting

    def __init__(
        self, spec: StackSpec, proxies: Proxies, cancel: threading.Event, *, build: bool
    ) -> None:
        super().__init__(spec, proxies, cancel)
        self._build = build
        self._claim: Claim | None = None
        self._missing: list[str] = []

    def prepare(self, compose: Compose, model: Model) -> str:
        spec, engine, project = self._spec, self._engine, compose.project
        self._compose, self._model = compose, model
        checks.check_services(spec, compose, model)
        checks.check_engine(spec, engine)
        for how in spec.disruptions:
            _check_harmless(how)
        claim = self._claim = Claim(engine, model.name)
        self._note(claim.heal())
        self._note(sweep(engine, family_of(project, model), kept_too=False))
        existing = members_of(engine, model)
        refusals.check_same_folder(project, model, existing)
        refusals.check_sidecars(spec, existing)
        self._entries = checks.find_entries(spec, compose, model, existing)
        self._routes = [plan_route(link, model, existing) for link in spec.links]
        claim.begin(model)
        there = {member.unit.service for member in existing}
        self._missing = [name for name in model.services if name not in there]
        refusals.check_names_free(engine, model, self._missing)
        refusals.check_endpoint_free(engine, spec, model, self._entry, existing)
        if self._build and model.built:
            return f"building {', '.join(model.built)}"
        return f"starting {', '.join(self._missing)}" if self._missing else "using your containers"

    def create(self) -> None:
        spec, engine, model, claim = self._spec, self._engine, self._model, self._claim
        assert claim and claim.record
        built = model.built if self._build else ()
        at_once = set(built) <= set(self._missing)
        if not at_once:  # Only a fresh image shows whether the user's container is out of date.
            self._compose.build(built)
        if self._missing:
            self._compose.create(model, self._missing, build=at_once and bool(built))
        members = self._members = claim.enrol(model, {*spec.services, self._entry or ""})
        self._helpers = Helpers(engine, claim.record.run, (m.found["Image"] for m in members))
        self._wire()
        outputs = [spec.root / path for path in spec.outputs]
        self._lasting = Lasting(engine, model, members, outputs, claim.record)
        adopted = [member for member in members if member.adopted]
        self._facts = replace(
            self._facts,
            adopted=tuple(dict.fromkeys(member.unit.service for member in adopted)),
            stale=tuple(drift(engine, self._compose, model, adopted, outputs)),
        )
        if any(member.blueprint and member.blueprint.amended for member in members):
            self._renew()

    def reset(self) -> None:
        for member in self._members:
            if member.adopted:
                self.restore(member.unit)
        self._proxies.heal()
        self._renew()
        self._proxies.restart()
        self.start()

    def _renew(self) -> None:
        assert self._claim and self._claim.record
        record = self._claim.record
        undoing = Undoing(self._engine, record)
        undoing.remove_containers(relays_too=False)
        undoing.check()
        for member in self._members:
            if not member.adopted:
                record.duties.pop(member.id, None)
        self._recreate()

    def _check_possible(self, member: Member, how: Disruption) -> None:
        _check_harmless(how)

    def _record(self, member: Member, found: Data | None) -> None:
        assert self._claim
        duty = self._claim.duty(member)
        duty.fault, duty.endpoints = member.fault, member.endpoints
        if found:
            duty.started = found["State"]["StartedAt"]
        self._claim.save()

    def _release(self, *, keep: bool) -> None:
        if self._claim:
            self._claim.release(keep=keep)
        if keep and not all(member.adopted for member in self._members):
            self._note(f"Left running. Remove it with: docker compose -p {self._model.name} down")

    def facts(self) -> StackFacts:
        return replace(super().facts(), lasting=tuple(self._lasting))


def _check_harmless(how: str) -> None:
    harms = {
        "readdress": "leave your containers at other addresses",
        "disk_full": "fill your real disk",
    }
    if how in harms:
        raise ConfigError(
            f"The fault {how!r} would {harms[how]}, so it needs a private copy. "
            "Leave out fresh_volumes = false, or the fault."
        )
