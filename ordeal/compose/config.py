"""The `[compose]` table: what to run, what may be broken, and what must hold."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Meta, Struct, structs

from ..core.errors import ConfigError, did_you_mean
from ..core.files import StrPath
from ..core.toml import load_section
from ..core.validate import Seconds, SecondsOrZero, convert, plain_json, validate_fields
from .faults import FAULTS, Target
from .topology import Link, Process
from .workload import templates
from .workload.operations import Workload
from .workload.request import Json, Request, check_headers

if TYPE_CHECKING:
    Location = StrPath
else:  # By the time msgspec checks them, paths have been made text.
    Location = str

MAX_REQUESTS = 5_000
MAX_STEPS = 10_000_000
MAX_ATTEMPTS = 1_000
MAX_CLIENTS = 64


class Accepted(Struct, frozen=True, forbid_unknown_fields=True):
    """A known finding, which is listed and does not fail the run."""

    id: str
    reason: Annotated[str, Meta(min_length=1)]


class ComposeConfig(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    """Settings for exploring one app. The keywords are the keys of `[compose]` in `ordeal.toml`.

    All durations are seconds. Paths are relative to `root`: the folder of the file that was
    loaded, or else the working directory. docs/configuration.md describes each setting.
    """

    base_url: str
    requests: Sequence[Request] = ()
    root: Location = ""
    file: Location | Sequence[Location] = ()
    project_name: str | None = None
    profiles: Sequence[str] = ()
    env_file: Location | None = None
    processes: Mapping[str, Process] = {}
    links: Sequence[Link] = ()
    health_path: str | None = None
    ca_file: Location | None = None
    headers: Mapping[str, Json] = {}
    cookies: bool = False
    services: Sequence[str] = ()
    survives: Sequence[str] = ()
    grace_seconds: SecondsOrZero = 5.0
    truthful: bool = False
    drain: Sequence[str] = ()
    recover_within: SecondsOrZero = 0.0
    clients: Annotated[int, Meta(ge=1, le=MAX_CLIENTS)] = 2
    faults_at_once: Annotated[int, Meta(ge=1)] = 1
    faults: Sequence[str] | None = None
    initial_state: Mapping[str, Json] = {}
    steps: Annotated[int, Meta(ge=1, le=MAX_STEPS)] | None = None
    max_time: Seconds | None = None
    fault_probability: Annotated[float, Meta(ge=0, le=1)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] = 42
    request_timeout: Seconds = 5.0
    startup_timeout: Seconds = 30.0
    delay_seconds: SecondsOrZero = 0.5
    outage_seconds: SecondsOrZero | None = None
    heal_seconds: SecondsOrZero | None = None
    replay_attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = 3
    workload_mutations: Annotated[int, Meta(ge=0, le=MAX_STEPS)] = 0
    shrink: bool = True
    shrink_seconds: Seconds = 180.0
    trace_dir: Location = ".ordeal/traces"
    keep_running: bool = False
    fresh_volumes: bool = True
    keep_going: bool = False
    accept: Sequence[Accepted] = ()
    jobs: Annotated[int, Meta(ge=1, le=256)] | None = None

    @classmethod
    def load(cls, path: StrPath = "ordeal.toml") -> Self:
        """Read and check the `[compose]` table of a TOML file."""
        table = load_section(path, "compose")
        if isinstance(root := table.get("root", ""), str):
            table["root"] = str(Path(path).absolute().parent / root)
        return convert(table, cls, source=str(path), key="compose")

    def replace(self, **changes: object) -> Self:
        """Return a copy with some settings changed, checked like any other."""
        return convert({**structs.asdict(self), **changes}, type(self), key="compose")

    def __post_init__(self) -> None:
        self._settle_paths()
        validate_fields(self, "compose")
        self._set("initial_state", plain_json(self.initial_state, "compose.initial_state"))
        self._set("headers", plain_json(self.headers, "compose.headers"))
        self._set("services", tuple(dict.fromkeys(self.services)))
        self._set("base_url", self.base_url.strip().rstrip("/"))
        if self.health_path is not None and not self.health_path.startswith("/"):
            if re.match(r"\w+://", self.health_path):
                raise ConfigError("compose.health_path is a whole URL. Give only its path.")
            self._set("health_path", f"/{self.health_path}")
        if not re.match(r"(?i)https?://[^/]|\$\{", self.base_url):
            shown = re.sub(r".*@|\?.*", "...", self.base_url[:2000])
            raise ConfigError(
                f"compose.base_url is {shown!r}: expected a URL like 'http://127.0.0.1:8080'."
            )
        self._check_faults()
        self._check_workload()

    def _set(self, field: str, value: object) -> None:
        structs.force_setattr(self, field, value)

    def _settle_paths(self) -> None:
        def text(value: Any) -> Any:
            return os.fspath(value) if isinstance(value, os.PathLike) else value

        one = isinstance(self.file, str | os.PathLike)
        files = [self.file] if one else self.file
        self._set("file", tuple(map(text, files)) if isinstance(files, list | tuple) else files)
        for field in ("root", "env_file", "ca_file", "trace_dir"):
            self._set(field, text(getattr(self, field)))
        if isinstance(root := self.root, str):
            first = self.file[0] if isinstance(self.file, tuple) and self.file else None
            if not root and isinstance(first, str) and os.path.isabs(first):
                root = os.path.dirname(first)
            self._set("root", os.path.realpath(root))

    def _check_faults(self) -> None:
        for index, name in enumerate(self.faults or ()):
            place = f"compose.faults[{index}] is {name!r}"
            if name not in FAULTS:
                raise ConfigError(f"{place}, which is not a fault. {did_you_mean(name, FAULTS)}")
            if FAULTS[name].scope == "service" and not self.services:
                raise ConfigError(f"{place}, but compose.services lists nothing to disrupt.")
            if FAULTS[name].scope == "link" and not self.links:
                raise ConfigError(f"{place}, but there is no [[compose.links]] to put it on.")
        for index, name in enumerate(self.services):
            if self.processes and name not in self.processes:
                raise ConfigError(
                    f"compose.services[{index}] is {name!r}, which is not one of "
                    f"compose.processes. {did_you_mean(name, self.processes)}"
                )
        for key in ("survives", "drain"):
            for name in getattr(self, key):
                if name not in self.services:
                    raise ConfigError(
                        f"compose.{key} has {name!r}, which compose.services does not list, so it "
                        f"is never disrupted. {did_you_mean(name, self.services)}"
                    )
        kinds = [FAULTS[name] for name in self.fault_names]
        if self.drain and not any(kind.graceful for kind in kinds):
            raise ConfigError("compose.drain is a promise about stop. Add it to compose.faults.")
        if self.survives and not any(kind.scope == "service" for kind in kinds):
            raise ConfigError("compose.survives needs a fault on a service in compose.faults.")
        if self.processes and self.files:
            raise ConfigError("compose.file and compose.processes are both set. Keep one.")

    def _check_workload(self) -> None:
        if len(self.requests) > MAX_REQUESTS:
            raise ConfigError(f"compose.requests is longer than the limit of {MAX_REQUESTS}.")
        for key, named in (("requests", self.requests), ("links", self.links)):
            for name, count in Counter(item.name for item in named).items():
                if count > 1:
                    raise ConfigError(f"compose.{key} has {count} named {name!r}. Name each.")
        for key in ("base_url", "health_path", "initial_state"):
            try:
                named_state = templates.placeholders(getattr(self, key), "state")
            except ConfigError as error:
                raise ConfigError(f"compose.{key}: {error}") from None
            if named_state:
                raise ConfigError(
                    f"compose.{key} uses {{{named_state[0].text}}}, but only requests take state. "
                    "Use ${NAME} for the environment, or double the braces for the text itself."
                )
        try:
            check_headers(self.headers)
            templates.placeholders(self.headers, "env")
        except ConfigError as error:
            raise ConfigError(f"compose.headers: {error}") from None
        for request in self.requests:
            if templates.names(request.base_url):
                raise ConfigError(f"request {request.name!r}: base_url cannot take state.")
            if self.processes and request.service and request.service not in self.processes:
                raise ConfigError(
                    f"request {request.name!r}: service is {request.service!r}, which is not one "
                    f"of compose.processes. {did_you_mean(request.service, self.processes)}"
                )
        _ = self.workload

    def __repr__(self) -> str:
        return (
            f"ComposeConfig(services={list(self.services)}, faults={list(self.fault_names)}, "
            f"requests={[request.name for request in self.requests]}, ...)"
        )

    @property
    def folder(self) -> Path:
        """`root`, as an absolute path."""
        return Path(self.root)

    @property
    def outage(self) -> float:
        """`outage_seconds`, with its default worked out."""
        return self.request_timeout if self.outage_seconds is None else self.outage_seconds

    @property
    def files(self) -> tuple[str, ...]:
        """The Compose files that were named. Empty means Compose's own lookup."""
        assert isinstance(self.file, tuple)
        return self.file

    @cached_property
    def operations(self) -> Mapping[str, Request]:
        """The requests by name."""
        return {request.name: request for request in self.requests}

    @cached_property
    def workload(self) -> Workload:
        """The requests as operations, and how they relate."""
        return Workload(self.requests, self.initial_state, self.headers)

    @cached_property
    def fault_names(self) -> tuple[str, ...]:
        """`faults`, with its default worked out."""
        if self.faults is not None:
            return tuple(dict.fromkeys(self.faults))
        return (
            *(("kill", "restart") if self.services else ()),
            *(name for name, fault in FAULTS.items() if self.links and fault.scope == "link"),
            "delay_response",
            "corrupt_response",
        )

    def rules_out(self, target: Target, carried: str | None) -> bool:
        """Whether a default fault can never land on a link that carries this protocol."""
        only = FAULTS[target.fault].protocols
        return self.faults is None and bool(only) and carried not in (None, "nothing", *only)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """Every fault, on everything that it may be put on."""
        places: dict[str, Sequence[str | None]] = {
            "service": self.services,
            "link": [link.name for link in self.links],
            "client": [None],
        }
        return tuple(
            Target(name, place) for name in self.fault_names for place in places[FAULTS[name].scope]
        )
