"""Reasons not to use the user's own stack, found before anything is changed."""

import os
from collections.abc import Sequence

from .....core.errors import ConfigError, HarnessError
from ...addresses import is_loopback, require_unused
from ...spec import StackSpec
from ..engine import FOLDER, PROJECT, Engine, name_of
from ..member import Member
from ..model import Model
from ..project import Project, legal_name


def check_endpoint_free(
    engine: Engine, spec: StackSpec, model: Model, entry: str | None, existing: Sequence[Member]
) -> None:
    """Refuse if something answers at the endpoint before the service behind it has started."""
    host, port = spec.endpoint
    if entry is None or not engine.local:
        return
    if any(each.unit.service == entry and each.found["State"]["Running"] for each in existing):
        return
    named = model.service_called(host)
    if not named or model.services[named].network_mode == "host":
        try:
            require_unused([(engine.host if named else host, port)])
        except HarnessError:
            if named or is_loopback(host):
                raise engine.port_in_use(port, entry) from None
            raise


def check_sidecars(spec: StackSpec, existing: Sequence[Member]) -> None:
    """Refuse to restart a container of the user's whose network another of theirs has joined."""
    for member in existing if {"kill", "stop"} & {*spec.disruptions} else ():
        if (owner := member.service.network_mode.partition("service:")[2]) in spec.services:
            raise ConfigError(
                f"Your {member.unit.service!r} shares the network of {owner!r}, and would be left "
                f"without one if that were restarted. Take your stack down first, or take "
                f"{owner!r} out of compose.services."
            )


def check_same_folder(project: Project, model: Model, existing: Sequence[Member]) -> None:
    """Refuse to adopt the containers of another project whose folder has the same name."""
    chosen = project.name or project.variable("COMPOSE_PROJECT_NAME")
    named = chosen or model.name != legal_name(project.folder.name)
    for member in [] if named else existing:
        folder = member.found["Config"]["Labels"].get(FOLDER)
        if folder and os.path.realpath(folder) != os.path.realpath(project.folder):
            raise HarnessError(
                f"The container {name_of(member.found)!r} belongs to a project that is also called "
                f"{model.name!r}, but was started in {folder}. Set compose.project_name: to "
                f"another name for a stack of its own, or to {model.name!r} to test that one."
            )


def check_names_free(engine: Engine, model: Model, missing: Sequence[str]) -> None:
    for service in missing:
        name = model.services[service].data.get("container_name")
        if name and (holder := engine.find(name)) and name_of(holder) == name:
            other = (holder["Config"]["Labels"] or {}).get(PROJECT)
            raise HarnessError(
                f"{service!r} has the fixed container_name {name!r}, which is already taken by a "
                f"container{f' of the project {other!r}' if other else ''}. Such names are shared "
                "by all projects. Remove that container, or leave out fresh_volumes = false."
            )
