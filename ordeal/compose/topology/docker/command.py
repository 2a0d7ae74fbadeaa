"""The Compose CLI, on one project. Each launch of 1.29 costs half a second, so we make few."""

import json
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from pathlib import Path

from ....core.errors import ConfigError, HarnessError, OrdealError
from ....core.files import write_atomic
from ....core.secrets import Scrubber
from . import origins
from .model import Data, Model
from .program import is_legacy, launch
from .project import Project, config_command, interpolate, legal_name, parse_config

_CHATTER = re.compile(
    r"\s*((Network|Volume|Container) \S+\s+Creat|Creating .*(\.\.\.|driver)|.*\bis obsolete\b|$"
    r"|---> |Removing intermediate|Sending build context|Image \S+ Building"
    r"|.*\bbuildx\b|DEPRECATED)"
)
_LAST_LINES = 15


class Compose:
    """Runs Compose as the user would. Nothing that it prints leaves here unscrubbed.

    Attributes:
        abandoned: The containers in which steps of a build failed. The older builder keeps them.
    """

    def __init__(self, project: Project, cancel: threading.Event | None = None) -> None:
        self.project, self._name, self._cancel = project, project.name, cancel
        self.secrets: set[str] = set()
        self.scrubber = Scrubber()
        self.abandoned: set[str] = set()
        self._replacement: str | None = None
        self._rewritten: dict[Path, str] = {}
        self._keep_secret(origins.given_to(project))

    def _keep_secret(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            self.secrets.add(secret)
            self.scrubber.add(secret)

    def read(self) -> Model:
        """Return the merged, interpolated files."""
        project = self.project
        if is_legacy():
            written = self._take_out_name()
            named = self._name or project.variable("COMPOSE_PROJECT_NAME") or written
            self._name = legal_name(named or project.folder.name)
        try:
            text = self._run(config_command(), ConfigError, f"Compose rejects {project.title}")
        except ConfigError as error:
            if self._name or "project name must not be empty" not in str(error):
                raise
            self._name = legal_name(project.folder.name)  # It has no letter that Compose allows.
            return self.read()
        data = parse_config(text)
        if is_legacy():  # It prints the services of inactive profiles too.
            listed = project.profiles or project.variable("COMPOSE_PROFILES").split(",")
            wanted = {profile.strip() for profile in listed}
            data["services"] = {
                name: body
                for name, body in (data.get("services") or {}).items()
                if "*" in wanted or not body.get("profiles") or wanted & set(body["profiles"])
            }
        elif any(re.search(r"\b(include|extends)\b", text) for text in project.texts.values()):
            with suppress(HarnessError):
                included = self._run([*config_command(), "--no-interpolate"])
                self._keep_secret(origins.given_to(project, included))
        self._name = str(data.get("name") or self._name)
        model = Model.of(self._name, data)
        if not model.services:
            raise ConfigError(f"{project.title} has no service to run. Does it need a profile?")
        self._keep_secret(origins.held_by(model, project))
        # A password such as `postgres` that is also a service's name cannot be hidden, and blanking
        # that name in every report would only give it away.
        secrets = self.secrets - {*model.services, model.name}
        self.secrets, self.scrubber = set(), Scrubber()
        self._keep_secret(secrets)
        return model

    def _take_out_name(self) -> str | None:
        """Return the top-level `name`, which Compose 1 rejects and so must not be shown."""
        import yaml

        name = None
        for path, text in self.project.texts.items():
            with suppress(yaml.YAMLError, RecursionError):  # Compose says next what is wrong.
                top = yaml.compose(text, yaml.SafeLoader) if "name" in text else None
                if not isinstance(top, yaml.MappingNode):
                    continue
                for key, value in top.value:
                    if key.value == "name" and isinstance(value.value, str):
                        name, key.value = value.value, "x-name"
                        self._rewritten[path] = yaml.serialize(top)
        if name and "$" in name:
            project = self.project
            return interpolate({"name": name}, project.root, variables=project.variables)["name"]
        return name

    def on(self, model: Model, cancel: threading.Event) -> "Compose":
        """Return a Compose that is given `model` in place of the files, by pipe: it has secrets."""
        other = copy(self)
        other._name, other._replacement, other._cancel = model.name, model.dump(), cancel
        other.abandoned, other.scrubber = set(), self.scrubber.copy()
        return other

    def build(self, services: Sequence[str]) -> None:
        self._run(["build", *services], HarnessError, "The images could not be built")

    def create(self, model: Model, services: Sequence[str], *, build: bool) -> None:
        """Create the services' containers, networks and volumes, and touch nothing that exists."""
        flags = ["--no-start", "--no-recreate", "--no-deps", *(["--build"] if build else [])]
        failure = "Compose could not create the stack"
        self._run(["up", *flags, *services], HarnessError, failure, model.unconditional())

    def start(self, service: str) -> None:
        flags = ["--detach", "--no-recreate", "--no-deps", "--no-build"]
        self._run(["up", *flags, service], HarnessError, f"Compose could not start {service!r}")

    def hashes(self) -> dict[str, str]:
        """Return the hash with which Compose would label each service's containers."""
        with suppress(HarnessError):
            return dict(re.findall(r"(\S+) (\w{64})", self._run(["config", "--hash=*"])))
        return {}

    def has_inactive(self, service: str) -> bool:
        """Whether a service is in the files, if every profile is counted."""
        with suppress(HarnessError):
            return service in self._run(["--profile=*", "config", "--services"]).split()
        return False

    def _run(
        self,
        arguments: list[str],
        error: type[OrdealError] = HarnessError,
        failure: str = "",
        override: Data | None = None,
    ) -> str:
        project = self.project
        with self._files(override) as files:
            options = [
                *([f"--project-name={self._name}"] if self._name else []),
                *([f"--project-directory={project.folder}"] if files else []),
                *(f"--file={file}" for file in files),
                *(f"--profile={profile}" for profile in project.profiles),
                *([f"--env-file={project.env_file}"] if project.env_file else []),
            ]
            code, output, problems = launch(
                [*options, *arguments],
                project.root,
                stdin=self._replacement or "",
                variables=project.variables if files else None,
                cancel=self._cancel,
            )
        if code:
            made = set(re.findall(r"(?m)^ ---> Running in (\w{12})$", output))
            self.abandoned = made - set(re.findall(r"intermediate container (\w{12})", output))
            told = [line for line in problems.splitlines() if not _CHATTER.match(line)]
            # The older builder prints the output of a failed step to standard output.
            steps = output.splitlines() if arguments[0] != "config" else []
            steps = [line for line in steps if not _CHATTER.match(line)]
            last = "\n".join(f"  {line[:500]}" for line in self._scrubbed([*steps, *told]))
            raise error(f"{failure}:\n{last or f'  exit code {code}'}")
        return output

    def _scrubbed(self, lines: list[str]) -> list[str]:
        text = "\n".join(line[:16_384] for line in lines[-_LAST_LINES:])
        # Compose quotes the whole value that it could not interpolate, under no telling label.
        text = re.sub(r'(Invalid interpolation format for .*?): ".*"', r"\1", text)
        return self.scrubber.scrub_output(text).splitlines()

    @contextmanager
    def _files(self, override: Data | None) -> Iterator[list[str]]:
        """Give the files to name. With none, Compose finds them. Compose 1 is always told."""
        if self._replacement:
            yield ["-"]
            return
        if not (self.project.files_named or is_legacy()):
            yield []
            return
        files = {path: self._rewritten.get(path) for path in self.project.paths}
        if override:
            files[Path("unconditional.json")] = json.dumps({"services": override})
        with ExitStack() as temporary:
            paths = []
            for path, changed in files.items():
                if changed is not None:
                    folder = tempfile.TemporaryDirectory(prefix="ordeal-compose-")
                    path = write_atomic(Path(temporary.enter_context(folder), path.name), changed)
                paths.append(str(path))
            yield paths
