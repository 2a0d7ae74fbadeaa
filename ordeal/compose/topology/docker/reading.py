"""Asking Compose what a project is."""

from collections.abc import Sequence
from pathlib import Path

from .command import Compose
from .model import Model
from .project import Project, find_project


def read_model(
    root: Path,
    *,
    files: Sequence[str] = (),
    name: str | None = None,
    profiles: Sequence[str] = (),
    env_file: str | None = None,
) -> tuple[Project, Model]:
    """Return what `docker compose`, run in `root` with these options, would work on."""
    project = find_project(root, files=files, name=name, profiles=profiles, env_file=env_file)
    return project, Compose(project).read()
