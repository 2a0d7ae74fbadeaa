"""Keeping every path that a guard names inside the repository."""

import os
from pathlib import Path

from ..core.errors import ConfigError
from ..core.files import StrPath, workspace_root


def find_workspace(folder: StrPath | None) -> Path:
    """Return the workspace that holds `folder`, or by default the working directory."""
    if folder is not None and not os.path.isdir(folder):
        raise ConfigError(f"The workspace {folder} is not a folder.")
    return workspace_root(folder or ".")


def inside(workspace: Path, path: str, what: str, *, start: StrPath = "") -> Path:
    """Return `path`, taken from the folder `start`, unless it or a link in it leads outside.

    Args:
        workspace: With its own links already resolved.
        what: Names the path in an error.
    """
    if os.path.isabs(path) or path.startswith("~"):
        raise ConfigError(f"{what} is {path!r}, an absolute path. It must be a relative one.")
    place = Path(workspace, start, path)
    if "\0" in path:
        raise ConfigError(f"{what} is {path!r}, which is not a file's name.")
    # The system follows a link before it takes "..", and Compose does so after.
    tidy = os.path.normpath(place)
    if not all(Path(os.path.realpath(way)).is_relative_to(workspace) for way in {str(place), tidy}):
        linked = Path(tidy).is_relative_to(workspace)
        raise ConfigError(
            f"{what} is {path!r}, which leaves the workspace{' by a symlink' * linked}. "
            f"A guard may use only files inside {workspace}."
        )
    return place


def stored_file(workspace: Path, path: str, what: str) -> Path:
    """Return the place of a file that we keep. It need not exist yet."""
    place = inside(workspace, path, what)
    if os.path.exists(place) and not os.path.isfile(place):  # Reading a pipe would never end.
        raise ConfigError(f"{what} is {path!r}, which is not a regular file.")
    return place
