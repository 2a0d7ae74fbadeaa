"""A fresh interpreter that runs a function of ours, away from all that the caller has imported."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...core.errors import HarnessError
from .process import WORKER_PACKAGE, Channel, describe_exit

# Loading by path works for a vendored copy too, and leaves `sys.path` to the compared project.
_BOOT = f"""
import importlib, importlib.util, socket, sys
folder, entry, channel, lifeline = sys.argv[1:]
del sys.argv[1:]
spec = importlib.util.spec_from_file_location("{WORKER_PACKAGE}", folder + "/__init__.py")
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
process = importlib.import_module(spec.name + ".divergence.observe.process")
process.die_with_parent(int(lifeline))
main = importlib.import_module(spec.name + ".divergence." + entry).main
sys.dont_write_bytecode = True
main(process.Channel(socket.socket(fileno=int(channel))))
"""


class Worker:
    """Runs `main(channel)` of the module `entry`, which is named relative to this engine."""

    def __init__(
        self, entry: str, folder: str, environment: Mapping[str, str], python: str = sys.executable
    ) -> None:
        ours, theirs = socket.socketpair()
        watched, self._lifeline = os.pipe()
        # One hash seed for every worker, so that the order of a set of strings is no difference.
        env = {**environment, "PYTHONHASHSEED": "0"}
        env.pop("PYTHONPATH", None)
        package = str(Path(__file__).parents[2])
        try:
            self._process = subprocess.Popen(
                [
                    python,
                    "-P",
                    "-c",
                    _BOOT,
                    package,
                    entry,
                    str(theirs.fileno()),
                    str(watched),
                ],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), watched),
                start_new_session=True,
            )
        except OSError as error:
            ours.close()
            os.close(self._lifeline)
            raise HarnessError(f"A worker process cannot be started: {error}") from None
        finally:
            theirs.close()
            os.close(watched)
        self.channel = Channel(ours)

    def close(self, patience: float = 0) -> str:
        """Kill it and all that it started, and say how it ended. This is safe to repeat.

        Args:
            patience: Seconds for one that is already ending to give its own status.
        """
        if self._lifeline >= 0:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            os.close(self._lifeline)
            self._lifeline = -1
            self.channel.close()
        return describe_exit(self._process.returncode)


def search_path() -> list[str]:
    """The caller's import path, which a worker needs for whatever the project depends on."""
    return [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
