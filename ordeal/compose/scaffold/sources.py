"""The files that a service is built from or given. Only so many are looked at."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.files import MIB
from ..topology.docker.model import Service

_CODE = (".py", ".js", ".mjs", ".ts", ".go", ".rb", ".rs", ".java", ".kt", ".cs", ".php", ".ex")
_SETTINGS = (".conf", ".template", ".cfg", ".vcl", ".yaml", ".yml", ".toml", "Caddyfile")
_NOT_OURS = {"node_modules", "vendor", "venv", "site-packages", "target", "dist", "test", "tests"}
_MAX_ENTRIES, _MAX_BYTES = 20_000, 32 * MIB


def build_context(service: Service) -> str | None:
    build = service.data.get("build")
    return build.get("context") if isinstance(build, dict) else build


def base_image(service: Service) -> str:
    """Return the image that a service pulls, or that its Dockerfile's last stage starts from."""
    if not (context := build_context(service)):
        return str(service.data.get("image") or "")
    build = service.data["build"]
    file = Path(context, (isinstance(build, dict) and build.get("dockerfile")) or "Dockerfile")
    stages = re.findall(r"(?im)^FROM\s+(?:--\S+\s+)?(\S+)", _text(file))
    return stages[-1] if stages else ""


def mounted_settings(service: Service) -> str:
    """Return the text of the settings that are mounted under a service's /etc."""
    binds = [each for each in service.mounts if each.kind == "bind" and "/etc/" in each.target]
    files = [_text(Path(each.source)) for each in binds if each.target.endswith(_SETTINGS)]
    folders = [each.source for each in binds if not each.target.endswith(_SETTINGS)]
    return "\n".join([*files, *(text for _, text in _texts(folders, _SETTINGS))]).strip()


def source_code(service: Service) -> Iterator[tuple[Path, str]]:
    """Yield the code in its bind mounts and build context, the shallowest first."""
    places = [mount.source for mount in service.mounts if mount.kind == "bind"]
    return _texts([*places, build_context(service) or ""], _CODE)


def _texts(places: list[str], endings: tuple[str, ...]) -> Iterator[tuple[Path, str]]:
    waiting = deque(Path(place) for place in dict.fromkeys(places) if place)
    seen = size = 0
    while waiting and seen < _MAX_ENTRIES and size < _MAX_BYTES:
        path = waiting.popleft()
        with suppress(OSError):
            if path.is_dir():
                inside = sorted(path.iterdir())
                seen += len(inside)
                waiting += (
                    each
                    for each in inside
                    if each.name[0] != "." and each.name not in _NOT_OURS and not each.is_symlink()
                )
            elif path.name.endswith(endings):
                size += len(text := _text(path))
                yield path, text


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(MIB)
    return ""
