"""Finding and launching the Compose program."""

import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ....core.errors import ConfigError, HarnessError
from ..tasks import Cancelled

# After Ctrl-C: enough for Compose to end a creation, so that none lands after our clean-up.
_SECONDS_TO_FINISH = 3.0
_SETTINGS = {
    "COMPOSE_IGNORE_ORPHANS": "true",
    "COMPOSE_REMOVE_ORPHANS": "false",
    "NO_COLOR": "1",
    "PYTHONUTF8": "1",
}


def compose_command() -> list[str]:
    """Return the command in ORDEAL_COMPOSE, else `docker compose`, else `docker-compose`."""
    if named := os.environ.get("ORDEAL_COMPOSE", "").strip():
        with suppress(ValueError):
            words = [named] if shutil.which(named) else shlex.split(named, posix=os.name == "posix")
            if program := shutil.which(words[0]):
                return [os.path.abspath(program), *words[1:]]
        raise ConfigError(f"ORDEAL_COMPOSE is {named!r}, which is not a command on this machine.")
    if (docker := shutil.which("docker")) and "Compose" in _version(docker, "compose"):
        return [docker, "compose"]
    if alone := shutil.which("docker-compose"):
        return [alone]
    raise HarnessError(
        "Docker Compose is not installed: neither `docker compose` nor `docker-compose` runs. "
        "Install it, or describe local processes in [compose.processes], which need no Docker."
    )


def is_legacy() -> bool:
    """Whether it is Compose 1, which exits with 0 on a flag that it does not know."""
    return "docker-compose version 1." in _version(*compose_command())


@cache
def _version(*command: str) -> str:
    flag = "version" if command[-1] == "compose" else "--version"
    try:
        asked = subprocess.run([*command, flag], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if asked.returncode else asked.stdout.decode(errors="replace")


def launch(
    arguments: Sequence[str],
    folder: Path,
    *,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
    cancel: threading.Event | None = None,
) -> tuple[int, str, str]:
    """Run Compose, and return its exit code, output and error output."""
    command = [*compose_command(), *arguments]
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**(variables or {}), **os.environ, "PWD": str(folder), **_SETTINGS},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Ctrl-C is ours to pass on, once.
        )
    except (OSError, ValueError) as error:
        raise HarnessError(f"{command[0]} cannot be run: {error}") from None
    printed: list[tuple[str, str]] = []
    talk = threading.Thread(target=lambda: printed.append(process.communicate(stdin)))
    talk.start()
    while talk.is_alive() and not (cancel and cancel.is_set()):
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
