"""Removing copies. All that a copy has carries its labels, so the engine itself is the journal."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from docker.errors import NotFound

from .....core.errors import HarnessError
from .....core.hashing import sha256_hex
from ...owner import Owner, has_ended
from ...tasks import in_parallel
from ..engine import HELPER, OWNER, RELAY, RUN, Engine, doing
from ..model import Data, Model
from ..project import Project

FAMILY = "dev.ordeal.copy-of"
KEPT = "dev.ordeal.kept"


def family_of(project: Project, model: Model) -> str:
    """Return the name that all copies of this project, in this folder, begin with."""
    return f"{model.name[:30]}-ordeal-{sha256_hex(str(project.folder))[:6]}"


def labels_of(family: str, owner: Owner, *, kept: bool = False) -> dict[str, str]:
    labels = {FAMILY: family, OWNER: owner.mark, RUN: owner.run}
    return labels | {KEPT: "true"} if kept else labels


def sweep(engine: Engine, family: str, *, kept_too: bool = True) -> str | None:
    """Remove the copies whose runs are over, and say so."""
    containers, networks, volumes = _labelled(engine, f"{FAMILY}={family}")
    marked = (each["Labels"] for each in (*containers, *networks, *volumes))
    runs = {each[RUN]: each for each in marked if kept_too or KEPT not in each}
    ended = {run: labels for run, labels in runs.items() if has_ended(labels[OWNER])}
    for run in ended:
        with suppress(HarnessError):  # Another run may be removing it as well.
            remove_copy(engine, run)
    if any(KEPT not in labels for labels in ended.values()):
        return "An earlier run was killed before it could clean up. Removed its copy of the stack."
    return "Replaced the copy that an earlier run kept running." if ended else None


def remove_containers(engine: Engine, run: str, *, relays_too: bool = True) -> None:
    """Remove them at once: they hold nothing that lasts."""
    found = engine.api.containers(all=True, filters={"label": f"{RUN}={run}"})
    found = [each for each in found if relays_too or each["Labels"].get(HELPER) != RELAY]
    in_parallel(engine.remove, (each["Id"] for each in found))
    engine.remove_shared_volumes(found)


def remove_copy(engine: Engine, run: str) -> None:
    def remove(entry: tuple[Callable[[str], None], str]) -> None:
        with suppress(NotFound):
            entry[0](entry[1])

    try:
        with doing("remove it"):
            remove_containers(engine, run)
            _, networks, volumes = _labelled(engine, f"{RUN}={run}")
            todo = [(engine.api.remove_network, each["Id"]) for each in networks]
            in_parallel(remove, todo + [(engine.api.remove_volume, v["Name"]) for v in volumes])
    except HarnessError as error:
        raise HarnessError(
            f"A private copy of the stack may be left, labelled {RUN}={run}. {error} "
            "The next run will try again."
        ) from None


def _labelled(engine: Engine, label: str) -> tuple[Iterable[Data], Iterable[Data], Iterable[Data]]:
    api, filters = engine.api, {"label": label}
    volumes = api.volumes(filters=filters)["Volumes"] or ()
    return api.containers(all=True, filters=filters), api.networks(filters=filters), volumes
