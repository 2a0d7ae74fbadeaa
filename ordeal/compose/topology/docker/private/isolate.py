"""Rewriting the user's model into a project that shares no name, port or volume with it."""

import copy
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from docker.errors import NotFound

from .....core.errors import ConfigError
from ...addresses import LOOPBACK
from ..engine import Engine, seconds
from ..model import Data, Model, Service, unescape
from ..project import text_of
from .standins import needs_stand_in


def isolated(
    model: Model,
    name: str,
    labels: Mapping[str, str],
    *,
    entries: Iterable[tuple[str, int]],
    subnets: Collection[str],
    local: bool,
) -> Model:
    """Return the copy's model, without the bind mounts that get stand-ins.

    `entries` are ports of services to publish. `subnets` names the networks that keep theirs.
    """
    data = copy.deepcopy(model.data)
    if not model.legacy:
        data["name"] = name
    data["services"] = {key: data["services"][key] for key in model.services}
    written = {
        m.source for service in model.services.values() for m in service.mounts if m.writable
    }
    data["volumes"] = {
        key: volume
        if volume and volume.get("external") and key not in written
        else _volume(volume or {}, key in written) | {"labels": dict(labels)}
        for key, volume in (data.get("volumes") or {}).items()
    }
    used = {key for service in model.services.values() for key in service.networks}
    declared = data.get("networks") or {}
    data["networks"] = {
        key: _network(declared.get(key) or {}, key in subnets) | {"labels": dict(labels)}
        for key in used
    }
    wanted = list(entries)
    for key, service in model.services.items():
        body = data["services"][key]
        body.pop("profiles", None)
        body["labels"] = {**(body.get("labels") or {}), **labels}
        for other in service.needs.keys() - model.services.keys():  # Optional, or scaled to 0.
            body.get("depends_on", {}).pop(other, None)
        ports = {port.target: LOOPBACK if local else port.host for port in service.ports}
        ports |= {p: LOOPBACK if local else "" for s, p in wanted if s == key and p not in ports}
        body["ports"] = [f"{host}::{port}" if host else str(port) for port, host in ports.items()]
        body["volumes"] = [
            entry
            for entry, mount in zip(body.get("volumes", ()), service.mounts, strict=True)
            if not needs_stand_in(mount, model)
        ]
        _keep_answering_to(_container_names(model, service), body, service)
    return Model.of(name, data)


def _volume(volume: Data, written: bool) -> Data:
    """Drop drivers and their options, which may point at real data, unless that is only read."""
    options = volume.get("driver_opts") or {}
    only_read = not written and volume.get("driver", "local") == "local"
    return (
        {"driver_opts": options}
        if options and (only_read or options.get("type") == "tmpfs")
        else {}
    )


def _network(network: Data, keep_subnet: bool) -> Data:
    kept = {key: value for key, value in network.items() if key != "name"}
    if not keep_subnet:
        kept.pop("ipam", None)
    (kept.get("driver_opts") or {}).pop("com.docker.network.bridge.name", None)
    return kept


def _container_names(model: Model, service: Service) -> list[str]:
    if fixed := service.data.get("container_name"):
        return [fixed]
    numbered = [f"{model.name}{mark}{service.name}{mark}1" for mark in "-_"]
    return numbered if service.replicas == 1 else []


def _keep_answering_to(names: list[str], body: Data, service: Service) -> None:
    """A container's name is the engine's to give once, but it is also a host name."""
    body.pop("container_name", None)
    if service.networks:
        body["networks"] = {
            key: joined | {"aliases": list(dict.fromkeys([*joined.get("aliases", ()), *names]))}
            for key, joined in service.networks.items()
        }


def with_images(copied: Model, images: Mapping[str, str], *, build: bool) -> Model:
    """Return a model whose services run these images, and are built only with `build`."""
    data = copy.deepcopy(copied.data)
    for key, image in images.items():
        body = data["services"][key]
        body["image"] = image
        if not build or "build" not in body:
            body.pop("build", None)
            body.pop("pull_policy", None)
        elif isinstance(body["build"], dict):
            body["build"].pop("tags", None)
    return Model.of(copied.name, data)


def own_tags(engine: Engine, model: Model, family: str, *, build: bool) -> dict[str, str]:
    """Return, by service, tags to build in place of the user's, which stay on their images."""
    recipes = "\n".join(_dockerfile(model.services[name]) for name in model.built)
    ours: dict[str, str] = {}
    for name in model.built:
        theirs, own = model.image(name), f"{family}-{name}".lower()
        # Another Dockerfile that begins with it would otherwise get an old one.
        base = re.escape(theirs.removesuffix(":latest"))
        is_base = re.search(
            rf"(?i)(FROM\s+(--\S+\s+)*|--from=|ARG \w+=){base}(\s|:latest|$)", recipes
        )
        newer = not build and _made(engine, theirs) > _made(engine, own)
        ours.setdefault(theirs, theirs if is_base or newer else own)
    return {name: ours[model.image(name)] for name in model.services if model.image(name) in ours}


def _dockerfile(service: Service) -> str:
    build = service.data["build"]
    build = build if isinstance(build, dict) else {"context": build}
    path = os.path.join(
        unescape(build.get("context", ".")), build.get("dockerfile") or "Dockerfile"
    )
    with suppress(ConfigError):  # It may be in a remote context.
        return str(build.get("dockerfile_inline") or text_of(Path(path)))
    return ""


def _made(engine: Engine, image: str) -> float:
    try:
        return seconds(engine.api.inspect_image(image)["Created"])
    except NotFound:
        return 0.0
