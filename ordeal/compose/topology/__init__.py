"""What runs the services: Docker Compose, or local processes."""

from ...core.events import OnEvent
from .protocol import Disruption, StackFacts, Topology, Unit, UnitState
from .spec import Link, Process, StackSpec

__all__ = [
    "Disruption",
    "Link",
    "Process",
    "StackFacts",
    "StackSpec",
    "Topology",
    "Unit",
    "UnitState",
    "open_topology",
]


def open_topology(spec: StackSpec, on_event: OnEvent, *, build: bool = True) -> Topology:
    """Return the topology that `spec` asks for. Nothing is read or started until `up()`.

    With `build=False`, images that exist are used as they are.
    """
    if spec.processes:
        from .processes.stack import ProcessTopology

        return ProcessTopology(spec, on_event)
    from .containers.stack import DockerTopology

    return DockerTopology(spec, on_event, build=build)
