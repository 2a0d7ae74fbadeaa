"""Choosing the Python that runs the compared code, which need not be the one that runs us."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from typing import NamedTuple

from ..core.errors import ConfigError
from ..core.files import StrPath
from .observe.installed import is_installed
from .observe.worker import search_path

_OLDEST = (3, 11)
_ASK = "import json, sys; print(); print(json.dumps([sys.version_info[:2], sys.path]))"


class Interpreter(NamedTuple):
    """`search_path` has the project's dependencies first, and ours for what is lacking."""

    program: str
    search_path: tuple[str, ...]

    @property
    def is_ours(self) -> bool:
        return self.program == sys.executable


def find_interpreter(
    named: StrPath | None = None, environment: Mapping[str, str] = os.environ
) -> Interpreter:
    """Return the one named, or else the active environment's, or else this one."""
    chosen = os.fspath(named) if named else _active(environment)
    if chosen is None:
        return Interpreter(sys.executable, tuple(search_path()))
    told = f"python is {chosen!r}" if named else f"The active environment is {chosen}"
    inside = os.path.join(chosen, "bin", "python")
    program = shutil.which(inside if os.path.isdir(chosen) else chosen)
    if program is None:
        raise ConfigError(f"{told}, which is neither an interpreter nor an environment with one.")
    program = os.path.abspath(
        program
    )  # Not resolved: a link's place is what names its environment.
    try:
        answer = subprocess.run(
            [program, "-c", _ASK],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=os.sep,
            timeout=60,
        )
        version, path = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, TypeError, IndexError):
        raise ConfigError(f"{told}, which does not run as Python.") from None
    if tuple(version) < _OLDEST:
        raise ConfigError(
            f"{told}, which is Python {version[0]}.{version[1]}. Compared code needs "
            f"{_OLDEST[0]}.{_OLDEST[1]} or later: name another with --python."
        )
    given = [os.path.abspath(p) for p in environment.get("PYTHONPATH", "").split(os.pathsep) if p]
    ours = [p for p in search_path() if p.endswith("-packages") and is_installed(f"{p}/")]
    return Interpreter(program, tuple(dict.fromkeys([*given, *filter(None, path), *ours])))


def _active(environment: Mapping[str, str]) -> str | None:
    """Conda's base environment is active in every shell, and so says nothing about a project."""
    prefix = environment.get("VIRTUAL_ENV")
    if not prefix and environment.get("CONDA_DEFAULT_ENV", "base") != "base":
        prefix = environment.get("CONDA_PREFIX")
    if not prefix or os.path.realpath(prefix) == os.path.realpath(sys.prefix):
        return None
    return prefix if os.path.exists(os.path.join(prefix, "bin", "python")) else None
