"""How a container that we adopted differs from what Compose would create now."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import NotFound

from ...watch import Watch
from ..command import Compose
from ..engine import Engine, seconds, tcp_ports, variables_of
from ..member import Member
from ..model import SHARED_NAMESPACES, Data, Model, Service, unescape

_HASH, _VERSION = "com.docker.compose.config-hash", "com.docker.compose.version"
# Where a service can write, a newer file is more likely its data than its code.
_CODE = re.compile(
    r"(?i)\.(py|pyi|[cm]?[jt]sx?|vue|svelte|rb|erb|php|pl|pm|go|rs|java|class|jar|war|kt|scala|clj"
    r"|cs|dll|exs?|erl|lua|sh|so|wasm|sql|html?|j2|jinja2?|tmpl|toml|ya?ml|ini|cfg|conf|properties"
    r"|env)$"
)
_OURS = re.compile(r"ordeal[^/]*\.(toml|json)$|test_ordeal[^/]*$|/ordeal[-_][a-z]+/[^/]+\.json$")


def drift(
    engine: Engine,
    compose: Compose,
    model: Model,
    adopted: Sequence[Member],
    outputs: Sequence[Path],
) -> list[str]:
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
        ignored = [*outputs, *compose.project.paths]
        found |= dict.fromkeys(_newer_code(engine, model, member, ignored))
        if not _same_image(engine, member.found, model.image(name)):
            found[f"{name!r} runs another image than the one that it would get now"] = None
    return list(found)


def _newer_code(
    engine: Engine, model: Model, member: Member, ignored: Sequence[Path]
) -> Iterator[str]:
    """A process goes on with the code that it loaded, whatever is on the disk now."""
    state, name = member.found["State"], member.unit.service
    mounts = [each for service in model.services.values() for each in service.mounts]
    written = [Path(each.source) for each in mounts if each.kind == "bind" and each.writable]
    for mount in member.service.mounts if state["Running"] and engine.local else ():
        source = Path(mount.source)
        if mount.kind != "bind" or source.parts[1:2] in (("proc",), ("sys",), ("dev",), ()):
            continue
        if not (os.path.isdir(source) or os.path.isfile(source)):
            continue
        watch, real = Watch(source, ignored), Path(os.path.realpath(source))
        if watch.blind and os.access(source, os.R_OK):
            yield f"{name!r} mounts too many files at {mount.target!r} to tell if they have changed"
        for path in watch.newer_than(seconds(state["StartedAt"])):
            inner = Path(path).relative_to(real)
            may_be_data = any((source / inner).is_relative_to(each) for each in written)
            is_code = not may_be_data or _CODE.search(path) or os.access(path, os.X_OK)
            if is_code and not _OURS.search(path):
                yield f"{name!r} was started before {str(mount.target / inner)!r} last changed"
                break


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


def _same_image(engine: Engine, container: Data, wanted: str) -> bool:
    running = container["Image"]
    try:
        # With the containerd store, each build has a new id and the old one is gone. The
        # manifest that the container was made from is still among the new image's.
        if made_from := (container.get("ImageManifestDescriptor") or {}).get("digest"):
            image = engine.call("GET", f"/images/{wanted}/json", params={"manifests": "1"})
            if made_from in (each["ID"] for each in image.get("Manifests") or ()):
                return True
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
