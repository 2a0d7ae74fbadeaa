"""How a container that we adopted differs from what Compose would create now."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from docker.errors import NotFound

from .command import Compose
from .engine import Engine, tcp_ports, variables_of
from .member import Member, seconds
from .model import SHARED_NAMESPACES, Data, Model, Service, unescape

_HASH, _VERSION = "com.docker.compose.config-hash", "com.docker.compose.version"


def drift(engine: Engine, compose: Compose, model: Model, adopted: Sequence[Member]) -> list[str]:
    """Name the settings that differ, and never their values.

    Compose's own hash cannot decide this: it varies with the version that made the container.
    """
    found: dict[str, None] = {}
    hashes = None
    for member in adopted:
        name = member.unit.service
        differences = list(_differences(engine, model, member))
        if not differences and _hash_can_tell(compose, model, member):
            hashes = compose.hashes() if hashes is None else hashes
            labelled = member.found["Config"]["Labels"].get(_HASH)
            differences = ["settings"] * (hashes.get(name, labelled) != labelled)
        if differences:
            found[f"{name!r} was created with other {', '.join(differences)}"] = None
        if not _same_image(engine, member.found["Image"], model.image(name)):
            found[f"{name!r} runs another image than the one that it would get now"] = None
    return list(found)


def _hash_can_tell(compose: Compose, model: Model, member: Member) -> bool:
    version = member.found["Config"]["Labels"].get(_VERSION, "")
    # The hash in a label holds the ids of the containers referred to; the one printed does not.
    refers = member.service.data.keys() & {"volumes_from", "links", *SHARED_NAMESPACES}
    edited = max(path.stat().st_mtime for path in compose.project.texts)
    return (
        version.startswith("1.") == model.legacy
        and not refers
        and member.unit.service not in model.unconditional()
        and not (model.legacy and "build" in member.service.data)
        and edited > seconds(member.found["Created"])
    )


def _same_image(engine: Engine, running: str, wanted: str) -> bool:
    try:
        new = engine.api.inspect_image(wanted)
        old = new if new["Id"] == running else engine.api.inspect_image(running)
    except NotFound:
        return False

    def content(image: Data) -> object:  # A rebuild can give the same content a new id.
        config = image.get("Config") or {}
        return image["RootFS"], [config.get(key) for key in ("Env", "Cmd", "Entrypoint", "User")]

    return content(old) == content(new)


def _differences(engine: Engine, model: Model, member: Member) -> Iterator[str]:
    service, config, host = member.service, member.found["Config"], member.found["HostConfig"]
    data = service.data
    image: Data = {}
    with suppress(NotFound):
        image = engine.api.inspect_image(member.found["Image"]).get("Config") or {}
    given = {key: value for key, value in service.environment.items() if value is not None}
    wanted, actual = variables_of(image) | given, variables_of(config)
    unset = service.environment.keys() - given.keys()
    changed = sorted(
        key
        for key in (wanted.keys() | actual.keys()) - (unset - actual.keys())
        # The client's own config adds proxy variables to every container.
        if wanted.get(key) != actual.get(key) and (key in given or "_proxy" not in key.lower())
    )
    if changed:
        yield f"environment ({', '.join(changed[:8])})"
    entrypoint, command = _words(data.get("entrypoint")), _words(data.get("command"))
    inherited = image.get("Cmd") if not entrypoint else None
    check = (data.get("healthcheck") or {}).get("test")
    check = _words(["CMD-SHELL", check] if isinstance(check, str) else check)
    pairs = {
        "entrypoint": (entrypoint, config.get("Entrypoint") if entrypoint else None),
        "command": (command or inherited, config.get("Cmd") if command or image else None),
        "healthcheck": (check, (config.get("Healthcheck") or {}).get("Test") if check else None),
        "restart": (str(data.get("restart") or "no").partition(":")[0], _restart(host, data)),
        "init": (data.get("init"), host.get("Init")),
        "ports": (
            {(port.target, port.published) for port in service.ports},
            tcp_ports(host["PortBindings"]),
        ),
        "volumes": _mounts(model, service, member.found),
    }
    yield from (key for key, (ours, theirs) in pairs.items() if (ours or None) != (theirs or None))


def _words(value: Any) -> list[str]:
    return shlex.split(unescape(value)) if isinstance(value, str) else [*map(unescape, value or ())]


def _restart(host: Data, data: Data) -> str:
    if "restart_policy" in (data.get("deploy") or {}):  # The versions read that differently.
        return str(data.get("restart") or "no").partition(":")[0]
    return str(host["RestartPolicy"]["Name"] or "no")


def _mounts(model: Model, service: Service, container: Data) -> tuple[object, object]:
    actual = {each["Destination"].rstrip("/"): each for each in container["Mounts"]}
    wanted, found = [], []
    for mount in service.mounts:
        if mount.source and mount.kind in ("bind", "volume"):
            there = actual.get(mount.target.rstrip("/"), {})
            found.append((there.get("Name") or there.get("Source", ""), there.get("RW")))
            if mount.kind == "volume":
                wanted.append((model.engine_name("volumes", mount.source), mount.writable))
            else:  # Docker Desktop puts a prefix of its own before the path.
                same = os.path.realpath(found[-1][0]).endswith(os.path.realpath(mount.source))
                wanted.append((found[-1][0] if same else mount.source, mount.writable))
    return wanted, found
