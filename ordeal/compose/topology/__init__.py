"""What runs the services: Docker Compose, or local processes."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ...core.events import OnEvent
from .pool import Pool, Single
from .protocol import (
    Disruption,
    Executed,
    Executes,
    Probes,
    StackFacts,
    StackPool,
    TimedLogs,
    Topology,
    Unit,
    UnitState,
)
from .spec import Link, Process, StackSpec

__all__ = [
    "Disruption",
    "Executed",
    "Executes",
    "Link",
    "Pool",
    "Probes",
    "Process",
    "StackFacts",
    "StackPool",
    "StackSpec",
    "TimedLogs",
    "Topology",
    "Unit",
    "UnitState",
    "compose_files",
    "compose_variables",
    "open_pool",
    "open_topology",
    "pool_of",
]


def open_topology(spec: StackSpec, on_event: OnEvent, *, build: bool = True) -> Topology:
    """Return the topology that `spec` asks for. Nothing is read or started until `up()`.

    With `build=False`, images that exist are used as they are.
    """
    if spec.processes:
        from .processes.stack import ProcessTopology

        return ProcessTopology(spec, on_event)
    from .docker.stack import DockerTopology

    return DockerTopology(spec, on_event, build=build)


def open_pool(
    spec: StackSpec, on_event: OnEvent, *, build: bool = True, jobs: int | None = None
) -> Pool:
    """Return a pool of up to `jobs` copies. Nothing is read or started until the first lease."""
    if spec.processes:
        from .processes.copies import ProcessCopies

        return Pool(ProcessCopies(spec, on_event), jobs)
    from .docker.stack import DockerCopies

    return Pool(DockerCopies(spec, on_event, build=build), jobs)


def pool_of(topology: Topology) -> Pool:
    """Return a pool that lends this one topology."""
    return Pool(Single(topology))


def compose_variables(
    root: Path, files: Sequence[str], env_file: str | None, names: Collection[str]
) -> dict[str, str]:
    """Return the values that Compose would give these variables. Unset ones are left out."""
    from .docker.project import find_project

    project = find_project(root, files=files, env_file=env_file)
    return {name: value for name in names if (value := project.variable(name))}


def compose_files(root: Path, files: Sequence[str], env_file: str | None) -> list[Path]:
    """Return the files that Compose would read. Unless named, they may be in a folder above."""
    from .docker.project import find_project

    return list(find_project(root, files=files, env_file=env_file).paths)
