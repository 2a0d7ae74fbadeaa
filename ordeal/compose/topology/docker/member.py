"""One container of the stack."""

import threading
import time
from dataclasses import dataclass, field

from ....core.errors import HarnessError
from ..probe import Probe
from ..protocol import Disruption, Unit
from .blueprint import Blueprint
from .engine import NUMBER, SERVICE, Engine, name_of, seconds
from .model import Data, Model, Service
from .network import Endpoint

_LONGEST_UNDECLARED_JOB = 120


@dataclass(eq=False)
class Member:
    """A unit, and the container that is that unit now.

    Attributes:
        found: The engine's description of the container when we first saw it.
        blueprint: None for a container that is the user's.
        finished: Whether it is a one-shot job that has done its work.
        fault: The disruption that is in place, or about to be.
        endpoints: Its places on networks, while it is cut from them.
        left: By network, the address that it must not come back at.
    """

    unit: Unit
    id: str
    service: Service
    found: Data = field(repr=False)
    blueprint: Blueprint | None = None
    finished: bool = False
    fault: Disruption | None = None
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    probe: Probe = field(default_factory=Probe)
    changing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def adopted(self) -> bool:
        return self.blueprint is None


def members_of(engine: Engine, model: Model) -> list[Member]:
    """Return the containers of the active services, each after those that it needs."""
    by_service: dict[str, list[Data]] = {name: [] for name in model.services}
    for each in engine.containers(model.name):
        by_service.get(each["Labels"].get(SERVICE), []).append(each)
    members = []
    for name, listed in by_service.items():
        listed.sort(key=lambda each: int(each["Labels"].get(NUMBER) or 0))
        # Counted afresh: after scaling up and down, Compose's own numbers have holes.
        for replica, each in enumerate(listed, 1):
            found = engine.inspect(each["Id"])
            members.append(Member(Unit(name, replica), each["Id"], model.services[name], found))
    return members


def take_blueprints(members: list[Member], ours: list[Member], model: Model, run: str) -> None:
    """Note how to make again the containers that Compose has just made for us."""
    by_id = {member.id: name_of(member.found) for member in members}
    by_service = names_by_service(members, model)
    if absent := [name for name, made in by_service.items() if not made]:
        raise HarnessError(f"Compose reported no error, but created no {absent[0]!r}.")
    for member in ours:
        member.blueprint = Blueprint.of(member.found, by_id, run)
        if model.legacy:
            member.blueprint.complete(model, member.service, by_service)


def names_by_service(members: list[Member], model: Model) -> dict[str, list[str]]:
    return {
        name: [name_of(member.found) for member in members if member.unit.service == name]
        for name in model.services
    }


def looks_like_finished_job(engine: Engine, member: Member) -> bool:
    """Tell a job that ended by itself from a service that its user stopped: both exit with 0."""
    state = member.found["State"]
    began, ended = seconds(state["StartedAt"]), seconds(state["FinishedAt"])
    if member.service.meant_to_last or ended - began > _LONGEST_UNDECLARED_JOB:
        return False
    signals = engine.api.events(
        since=f"{began:.6f}",
        until=f"{min(ended + 0.001, time.time()):.6f}",
        filters={"container": member.id, "event": "kill"},
        decode=True,
    )
    return not list(signals)
