"""One container of the stack."""

import time
from dataclasses import dataclass, field
from datetime import datetime

from ..protocol import Unit
from .blueprint import Blueprint
from .engine import NUMBER, SERVICE, Engine
from .model import Data, Model, Service

_LONGEST_UNDECLARED_JOB = 120


@dataclass(eq=False)
class Member:
    """A unit, and the container that is that unit now.

    Attributes:
        found: The engine's description of the container when we first saw it.
        blueprint: None for a container that is the user's.
        finished: Whether it is a one-shot job that has done its work.
    """

    unit: Unit
    id: str
    service: Service
    found: Data = field(repr=False)
    blueprint: Blueprint | None = None
    finished: bool = False
    disrupted: bool = False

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


def seconds(stamp: str) -> float:
    """Read one of the engine's times."""
    return datetime.fromisoformat(stamp).timestamp()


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
