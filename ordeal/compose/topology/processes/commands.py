"""Filling in what a config says to run, and running a command that is expected to end."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ....core.secrets import secrets_in
from ...workload import templates
from ..protocol import MAX_OUTPUT_BYTES, Executed
from .ports import Ports


class Placeholders:
    """One copy's `{python}`, `{scratch}` and `{port:N}`.

    Attributes:
        secrets: What has been taken from the environment, but for plain settings.
    """

    def __init__(self, scratch: Path, ports: Ports) -> None:
        self._given = {"python": sys.executable, "scratch": str(scratch)}
        self._ports = ports
        self.secrets: set[str] = set()

    def fill(self, template: str) -> str:
        """Fill in the user's own text, `${NAME}` included."""
        return templates.fill_text(self._ports.fill(template), self._look_up)

    def fill_ours(self, text: str) -> str:
        """Fill in text that may hold a service's answer, which must not reach our environment."""
        text = self._ports.fill(text)
        return re.sub(r"\{(python|scratch)\}", lambda match: self._given[match[1]], text)

    def _look_up(self, part: templates.Part) -> str:
        if part.kind == "state":  # Other braces belong to the command, as in awk '{print}'.
            return self._given.get(part.text, f"{{{part.text}}}")
        value = str(templates.lookup_in(os.environ)(part))
        if value != part.default and not value.startswith("/"):
            self.secrets.update(secrets_in({part.text: value}, by_origin=True))
        return value


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    folder: Path,
    timeout: float,
    on_group: Callable[[int], None],
) -> Executed:
    """Run a command, and end whatever it started. `on_group` is as for a `Child`."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            return Executed(127, b"", f"{command[0]}: {why}".encode(errors="replace"))
        code = None
        try:
            on_group(process.pid)
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(timeout)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            on_group(-process.pid)
        out, err = (os.pread(file.fileno(), MAX_OUTPUT_BYTES, 0) for file in (stdout, stderr))
        return Executed(128 - code if code and code < 0 else code, out, err)
