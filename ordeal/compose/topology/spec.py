"""The part of a config that says what to run."""

from pathlib import Path

from msgspec import Struct


class Process(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A service run as a local process.

    `{python}` in the command or the environment is the running interpreter. `{scratch}` is a folder
    that survives faults and is emptied by a reset. `{port:8080}` is this copy's stand-in for that
    port. `${NAME}` is taken from our environment.

    `ready` is a port that accepts clients, or a command that exits with 0, once it can serve.
    """

    command: tuple[str, ...]
    env: dict[str, str] = {}
    ready: int | str | tuple[str, ...] | None = None


class Link(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A proxy between two services. Callers dial `listen`; it passes them on to `upstream`.

    Both addresses are `host:port`.
    """

    name: str
    listen: str
    upstream: str


class StackSpec(Struct, frozen=True, kw_only=True):
    """All that a topology is told. Paths are relative to `root`, which is absolute.

    With `processes`, the stack is local processes; otherwise it is Docker Compose. `services` may
    be disrupted, in the ways named in `disruptions`. `endpoint` is the host and port of `base_url`,
    and `entries` are further entry points. `fresh_volumes` asks for a private copy.
    `outputs` are the paths that we write ourselves, which never count as the services' state.
    """

    root: Path
    endpoint: tuple[str, int]
    entries: tuple[tuple[str, int], ...] = ()
    files: tuple[str, ...] = ()
    project_name: str | None = None
    profiles: tuple[str, ...] = ()
    env_file: str | None = None
    processes: dict[str, Process] = {}
    links: tuple[Link, ...] = ()
    services: tuple[str, ...] = ()
    disruptions: tuple[str, ...] = ()
    startup_timeout: float = 30.0
    keep_running: bool = False
    fresh_volumes: bool = False
    outputs: tuple[str, ...] = ()
