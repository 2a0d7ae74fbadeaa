"""Which Compose files, under which name. Compose's versions disagree, so we decide and tell it."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....core.errors import ConfigError
from ....core.files import MIB, read_text
from ....core.hashing import sha256_hex
from ..environment import secrets_in

MAX_FILE_BYTES = 4 * MIB

_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDES = tuple(name.replace(".", ".override.") for name in _FILES)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:(:?[-?])([^{}]*))?\})")

TOP_LEVEL_NAME = re.compile(r"""(?<![^\r\n])["']?name["']?[ \t]*:[^\r\n]*""")


@dataclass(frozen=True)
class Project:
    """What Compose is told on every call.

    Attributes:
        texts: The content of each file, in the order of merging.
        named: Whether someone chose the name, which is otherwise that of the folder.
        secrets: Credentials among the variables that the files use.
    """

    name: str
    named: bool
    texts: Mapping[Path, str] = field(repr=False)
    profiles: tuple[str, ...]
    env_file: Path | None
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def folder(self) -> Path:
        return next(iter(self.texts)).parent

    @property
    def title(self) -> str:
        return ", ".join(path.name for path in self.texts)


def find_project(
    root: Path,
    *,
    files: Sequence[str] = (),
    name: str | None = None,
    profiles: Sequence[str] = (),
    env_file: str | None = None,
) -> Project:
    """Settle what `docker compose`, run in `root` with these options, would work on."""
    chosen_env = _absolute(root, env_file) if env_file else None
    variables = read_variables(chosen_env or root / ".env", required=bool(env_file))
    if not files and (listed := variables.get("COMPOSE_FILE")):
        files = listed.split(variables.get("COMPOSE_PATH_SEPARATOR") or os.pathsep)
    paths = [_absolute(root, file) for file in files if file] or list(_look_up(root))
    texts = {path: read_text(path, limit=MAX_FILE_BYTES) for path in paths}
    folder = paths[0].parent
    if not env_file and folder != root:
        variables = read_variables(folder / ".env", required=False) | variables
    name = name or variables.get("COMPOSE_PROJECT_NAME") or _written_name(texts, variables)
    profiles = profiles or variables.get("COMPOSE_PROFILES", "").split(",")
    used = {word for text in texts.values() for word in re.findall(r"\w+", text)}
    return Project(
        name=_legal(name or folder.name),
        named=bool(name),
        texts=texts,
        profiles=tuple(filter(None, map(str.strip, profiles))),
        env_file=chosen_env,
        secrets=tuple(secrets_in({key: variables[key] for key in used & variables.keys()})),
    )


def _absolute(root: Path, path: str) -> Path:
    # Compose does not follow links here: a linked file belongs to the folder that links to it.
    return Path(os.path.abspath(root / os.path.expanduser(path)))


def _look_up(root: Path) -> Iterator[Path]:
    for folder in (root, *root.parents):
        if any((folder / name).is_file() for name in _FILES):
            for names in (_FILES, _OVERRIDES):
                yield from [folder / name for name in names if (folder / name).is_file()][:1]
            return
    raise ConfigError(
        f"There is no Compose file ({', '.join(_FILES)}) in {root} or above it. "
        "Name one, or describe local processes in [compose.processes]."
    )


def read_variables(path: Path, *, required: bool) -> dict[str, str]:
    if not required and not path.is_file():  # `.env` is also a common name for a virtualenv.
        return dict(os.environ)
    from dotenv.parser import parse_stream

    variables = dict(os.environ)
    # Unlike dotenv_values(), the parser alone does not print about lines that it cannot read.
    for line in parse_stream(io.StringIO(read_text(path, limit=MAX_FILE_BYTES))):
        if line.key and line.value is not None and line.key not in os.environ:
            literal = not line.key.startswith("COMPOSE_") and "${" not in line.value
            variables[line.key] = line.value if literal else _interpolate(line.value, variables)
    return variables


def _interpolate(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        given = variables.get(match[1] or match[2])
        missing = given is None or (given == "" and match[3] == ":-")
        return match[4] if missing and match[3] in ("-", ":-") else given or ""

    return _VARIABLE.sub(value, text)


def _written_name(texts: Mapping[Path, str], variables: Mapping[str, str]) -> str | None:
    import yaml

    for text in reversed(list(texts.values())):
        if line := TOP_LEVEL_NAME.search(text):
            try:
                written = yaml.load(line[0], yaml.BaseLoader)["name"]
            except (yaml.YAMLError, TypeError):
                continue  # Compose reads the same file next, and says what is wrong with it.
            return _interpolate(str(written), variables)
    return None


def _legal(name: str) -> str:
    legal = re.sub(r"[^a-z0-9_-]", "", name.lower()).lstrip("_-")
    return legal or f"project-{sha256_hex(name)[:8]}"
