"""Telling a project's own files from what it depends on."""

import sysconfig
from functools import cache


@cache
def _installed_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_installed(file: str) -> bool:
    """Whether a file belongs to the standard library or to an installed package."""
    return file.startswith((*_installed_folders(), "<frozen")) or "-packages/" in file
