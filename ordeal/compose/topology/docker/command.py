"""The Compose CLI. Each launch of 1.29 costs half a second, so we make few."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

from ....core.errors import ConfigError, HarnessError, OrdealError
from ....core.files import write_atomic
from ...secrets import Scrubber
from ..tasks import Cancelled
from .model import Data, Model
from .project import TOP_LEVEL_NAME, Project

_CHATTER = re.compile(
    r"\s*((Network|Volume|Container) \S+\s+Creat|Creating .*(\.\.\.|driver)|.*\bis obsolete\b|$"
    r"|---> |Removing intermediate|Sending build context|Image \S+ Building"
    r"|.*\bbuildx\b|DEPRECATED)"
)
_LAST_LINES = 15
# After Ctrl-C: enough for Compose to end a creation, so that none lands after our clean-up.
_SECONDS_TO_FINISH = 3.0


def compose_command() -> list[str]:
    """Return the command in ORDEAL_COMPOSE, else `docker compose`, else `docker-compose`."""
    if named := os.environ.get("ORDEAL_COMPOSE", "").strip():
        with suppress(ValueError):
            words = [named] if shutil.which(named) else shlex.split(named, posix=os.name == "posix")
            if program := shutil.which(words[0]):
                return [os.path.abspath(program), *words[1:]]
        raise ConfigError(f"ORDEAL_COMPOSE is {named!r}, which is not a command on this machine.")
    if (docker := shutil.which("docker")) and _has_plugin(docker):
        return [docker, "compose"]
    if alone := shutil.which("docker-compose"):
        return [alone]
    raise HarnessError(
        "Docker Compose is not installed: neither `docker compose` nor `docker-compose` runs. "
        "Install it, or describe local processes in [compose.processes], which need no Docker."
    )


@cache
def _has_plugin(docker: str) -> bool:
    try:
        asked = subprocess.run([docker, "compose", "version"], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return asked.returncode == 0 and b"Compose" in asked.stdout


class Compose:
    """Runs Compose on one project. Nothing that it prints leaves here unscrubbed.

    Attributes:
        abandoned: The containers in which steps of a build failed. The older builder keeps them.
    """

    def __init__(self, project: Project, cancel: threading.Event | None = None) -> None:
        self.project, self.name = project, project.name
        self.scrubber = Scrubber()
        for secret in project.secrets:
            self.scrubber.add(secret)
        self._cancel = cancel or threading.Event()
        self._replacement: str | None = None
        self._rejects_name = False
        self.abandoned: set[str] = set()

    @cached_property
    def _command(self) -> list[str]:
        return compose_command()

    def read(self) -> Model:
        """Return the merged, interpolated files."""
        try:
            text = self._run(["config"], ConfigError, f"Compose rejects {self.project.title}")
        except ConfigError as error:
            if self._rejects_name or "'name' does not match" not in str(error):
                raise
            self._rejects_name = True
            return self.read()
        model = Model.parse(text, self.project)
        for secret in {*model.secrets()} - model.services.keys():
            self.scrubber.add(secret)
        return model

    def replace(self, model: Model) -> None:
        """From now on use `model` in place of the files. It holds secrets, so it goes by pipe."""
        self.name, self._replacement = model.name, model.dump()

    def build(self, services: Sequence[str]) -> None:
        self._run(["build", *services], HarnessError, "The images could not be built")

    def create(self, model: Model, services: Sequence[str], *, build: bool) -> None:
        """Create the services' containers, networks and volumes, and touch nothing that exists."""
        flags = ["--no-start", "--no-recreate", "--no-deps", *["--build"] * build]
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
            command = [
                *self._command,
                f"--project-name={self.name}",
                f"--project-directory={project.folder}",
                *(f"--file={file}" for file in files),
                *(f"--profile={profile}" for profile in project.profiles),
                *([f"--env-file={project.env_file}"] if project.env_file else []),
                *arguments,
            ]
            code, output, problems = self._launch(command)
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
        if self._replacement:
            yield ["-"]
            return
        files: dict[Path, str | None] = dict.fromkeys(self.project.texts)
        for path, text in self.project.texts.items():
            # 1.29 does not know the top-level `name`, which we pass as an option anyway.
            if self._rejects_name and TOP_LEVEL_NAME.search(text):
                files[path] = TOP_LEVEL_NAME.sub("", text)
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

    def _launch(self, command: list[str]) -> tuple[int, str, str]:
        settings = {"COMPOSE_IGNORE_ORPHANS": "true", "COMPOSE_REMOVE_ORPHANS": "false"}
        try:
            process = subprocess.Popen(
                command,
                cwd=self.project.folder,
                env={**os.environ, **settings, "NO_COLOR": "1", "PYTHONUTF8": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # Ctrl-C is ours to pass on, once.
            )
        except (OSError, ValueError) as error:
            raise HarnessError(f"{self._command[0]} cannot be run: {error}") from None
        printed: list[tuple[str, str]] = []
        talk = threading.Thread(
            target=lambda: printed.append(process.communicate(self._replacement or ""))
        )
        talk.start()
        while talk.is_alive() and not self._cancel.is_set():
            talk.join(0.05)
        talk.join(_SECONDS_TO_FINISH)
        if not printed:
            _end(process)
            talk.join()
            raise Cancelled
        return process.returncode, *printed[0]


def _end(process: "subprocess.Popen[str]") -> None:
    with suppress(OSError):
        if os.name == "posix":  # `docker compose` runs Compose as a child.
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
