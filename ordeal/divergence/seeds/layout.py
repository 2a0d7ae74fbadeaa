"""Gives each side a copy of its checkout in which the tests are the same."""

import filecmp
import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

_TEST_FILE = re.compile(
    r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$"
)
_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?)\.py$")
_NEWER = "__candidate"


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def has_tests(folder: str) -> bool:
    return any(
        "test" in str(path.relative_to(folder)).lower() for path in Path(folder).rglob("*.py")
    )


def real_name(test: str) -> str:
    """Undo the renaming of a test file that the candidate has edited."""
    return re.sub(f"(test_)?{_NEWER}_", "", test, count=1)


def copy_sides(folders: Sequence[str], to: Sequence[str], product: Collection[str]) -> set[str]:
    """Both get the base's tests, and those that the candidate added or edited beside them.

    Return the latter. `product` are files that are compared, wherever they lie.
    """
    skipped = shutil.ignore_patterns(".git", "__pycache__")
    for source, target in zip(folders, to, strict=True):
        shutil.copytree(source, target, symlinks=True, ignore=skipped)
    old, new = (_test_files(folder) - set(product) for folder in to)
    newer = set()
    for path in old | new:
        base, candidate = (os.path.join(folder, path) for folder in to)
        if path not in old:
            _copy(candidate, base)
            newer.add(path)
        elif path not in new or not filecmp.cmp(base, candidate, shallow=False):
            if path in new and _TEST_MODULE.search(path):
                twin = _twin_name(path)
                for folder in to:
                    _copy(candidate, os.path.join(folder, twin))
                newer.add(twin)
            _copy(base, candidate)
    return newer


def _twin_name(path: str) -> str:
    """It must still look like a test file."""
    folder, name = os.path.split(path)
    return os.path.join(
        folder, f"test_{_NEWER}_{name}" if name.startswith("test_") else f"{_NEWER}_{name}"
    )


def _test_files(folder: str) -> set[str]:
    paths = (os.path.join(parent, n) for parent, _, names in os.walk(folder) for n in names)
    relative = (os.path.relpath(path, folder) for path in paths if not os.path.islink(path))
    return set(filter(is_test_file, relative))


def _copy(source: str, target: str) -> None:
    """Never through a link, which may lead out of the copy."""
    folder = os.path.dirname(target)
    if os.path.realpath(folder) == folder and not os.path.isdir(target):
        os.makedirs(folder, exist_ok=True)
        Path(target).unlink(missing_ok=True)
        shutil.copy(source, target)


def clone(source: str, target: str) -> None:
    """Make the same files appear at another path, at little cost."""
    shutil.copytree(source, target, symlinks=True, copy_function=_link)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        if os.path.isfile(source):
            shutil.copy2(source, target)
