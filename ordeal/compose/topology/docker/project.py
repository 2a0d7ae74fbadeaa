"""Where a project's files are, and what Compose makes of its `.env`."""

import codecs
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....core.errors import ConfigError, HarnessError
from ....core.files import MIB, read_bytes
from ....core.hashing import sha256_hex
from .model import Data, unescape
from .program import is_legacy, launch

MAX_FILE_BYTES = 4 * MIB

_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDES = tuple(name.replace(".", ".override.") for name in _FILES)
_MAY_BE_SET = re.compile(r"(?a)\b([A-Za-z_]\w*)[ \t]*[=:]")


@dataclass(frozen=True)
class Project:
    """What the user would tell Compose, and what it would find by itself.

    Attributes:
        root: Where Compose is run.
        name: The name that the config gives, if it gives one.
        texts: Each file as text, in the order of merging. What they mean is for Compose to say.
        files_named: Whether the config names the files.
        variables: What `.env` or `env_file` sets. The environment outranks it.
    """

    root: Path
    name: str | None
    texts: Mapping[Path, str] = field(repr=False)
    files_named: bool
    profiles: tuple[str, ...]
    env_file: Path | None
    variables: Mapping[str, str] = field(repr=False)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self.texts)

    @property
    def folder(self) -> Path:
        return self.paths[0].parent

    @property
    def title(self) -> str:
        return ", ".join(path.name for path in self.texts)

    def variable(self, name: str) -> str:
        return os.environ.get(name, self.variables.get(name, ""))


def find_project(
    root: Path,
    *,
    files: Sequence[str] = (),
    name: str | None = None,
    profiles: Sequence[str] = (),
    env_file: str | None = None,
) -> Project:
    """Find what `docker compose`, run in `root` with these options, would read."""
    chosen = _absolute(root, env_file) if env_file else None
    variables = _variables(chosen) if chosen else {} if files else _variables_in(root)
    known = variables | dict(os.environ)
    listed = files or known.get("COMPOSE_FILE", "").split(
        known.get("COMPOSE_PATH_SEPARATOR") or os.pathsep
    )
    paths = [_absolute(root, file) for file in listed if file] or list(_look_up(root))
    texts = {path: text_of(path) for path in paths}
    if not chosen and (files or paths[0].parent != root):
        variables = _variables_in(paths[0].parent) | variables
    name = legal_name(name) if name else None
    return Project(root, name, texts, bool(files), tuple(profiles), chosen, variables)


def text_of(path: Path) -> str:
    """Return a file's text well enough to search it, whatever its encoding."""
    data = read_bytes(path, limit=MAX_FILE_BYTES)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def legal_name(name: str) -> str:
    legal = re.sub(r"[^a-z0-9_-]", "", name.lower()).lstrip("_-")
    return legal or f"project-{sha256_hex(name)[:8]}"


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


def _variables_in(folder: Path) -> dict[str, str]:
    path = folder / ".env"
    return _variables(path) if path.is_file() else {}  # It is also a common name for a virtualenv.


def _variables(path: Path) -> dict[str, str]:
    """Ask Compose for the value of each word in the file that could be a variable's name."""
    words = set(_MAY_BE_SET.findall(text_of(path)))
    values = interpolate({word: f"${{{word}:-}}" for word in words}, path.parent, env_file=path)
    return {name: value for name, value in values.items() if value}


def interpolate(
    templates: Mapping[str, str],
    folder: Path,
    *,
    env_file: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Have Compose fill in templates, as the environment of a service that is never run."""
    if not templates:
        return {}
    file = {"services": {"asked": {"image": "none", "environment": dict(templates)}}}
    options = ["--file=-", f"--env-file={env_file}"] if env_file else ["--file=-"]
    # Compose 1 puts no name of its own among the variables; the others need a legal one.
    named = [] if is_legacy() else ["--project-name=asked"]
    code, output, problems = launch(
        [*options, *named, *config_command()], folder, stdin=json.dumps(file), variables=variables
    )
    if code:
        # The line that it quotes may hold a secret.
        why = re.sub(r"""["'].*""", "...", (problems.strip().splitlines() or ["no reason"])[-1])
        raise ConfigError(f"Compose cannot read {env_file or 'the variables'}: {why}")
    values = parse_config(output)["services"]["asked"]["environment"]
    if named and "COMPOSE_PROJECT_NAME" in values:
        values["COMPOSE_PROJECT_NAME"] = ""
    return {name: unescape(value) for name, value in values.items()}


def config_command() -> list[str]:
    return ["config"] if is_legacy() else ["config", "--format=json"]


def parse_config(text: str) -> Data:
    """Read what `config_command()` printed."""
    data = None
    if is_legacy():
        import yaml

        # It was written by PyYAML, so PyYAML's own rules give back exactly what was meant.
        try:
            data = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except yaml.YAMLError:
            data = None
    elif text.startswith("{"):
        data = json.loads(text)
    if not isinstance(data, dict):
        raise HarnessError("`config` printed no Compose file. Is the command really Compose?")
    return data
