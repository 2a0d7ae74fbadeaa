"""Guards as pytest files."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from pprint import pformat

from ...core.errors import ConfigError, HarnessError
from ...core.files import StrPath, workspace_root, write_atomic
from ..values.names import short
from .checking import check_guard
from .guard import Guard
from .guarding import guards_for
from .pinned import Finding

_ENGINE = __name__.rsplit(".", 2)[0]


def assert_guard(guard: Mapping[str, object], root: StrPath) -> None:
    """Raise `AssertionError` unless the code in `root` gives the guard's outcome on its witness."""
    __tracebackhide__ = True
    check = check_guard(json.dumps(guard).encode(), root)
    if check.status == "could_not_run":
        raise HarnessError(check.message)
    if check.status == "broken":
        raise AssertionError(check.message)


def write_regression(findings: Sequence[Finding], path: StrPath, expected: str) -> Path:
    target = Path(path).resolve()
    root = _root(findings, target)
    pairs = zip(guards_for(findings, expected, root), findings, strict=True)
    up = Path(os.path.relpath(root, target.parent)).as_posix()
    text = (
        f'"""Inputs on which two versions differed. The {expected} one is taken as right."""\n\n'
        f"from pathlib import Path\n\nfrom {_ENGINE} import assert_guard\n\n"
        f"ROOT = Path(__file__).resolve().parent / {up!r}\n"
    ) + "".join(_test(guard, finding, expected) for guard, finding in pairs)
    if target.exists() and target.read_bytes() != text.encode():
        raise ConfigError(f"{path} exists already. Choose another name, or remove it first.")
    return write_atomic(target, text)


def _root(findings: Sequence[Finding], target: Path) -> Path:
    """The repository around the test or, outside any, the folder that holds it and the code."""
    root = workspace_root(target.parent)
    if (root / ".git").exists():
        return root
    here = workspace_root(".")
    files = (finding.card.revisions.new.file for finding in findings)
    folders = [(here / file).parent for file in files if file]
    folder = Path(os.path.commonpath([root, *folders]))
    return next(up for up in (folder, *folder.parents) if not (up / "__init__.py").exists())


def _test(guard: Guard, finding: Finding, expected: str) -> str:
    outcome = finding.outcome(expected)
    name = re.sub(r"\W+", "_", short(guard.target.rpartition("::test_")[2]), flags=re.ASCII).strip(
        "_"
    )
    # Escaped, so that text from the compared code cannot end the comment.
    comments = (
        re.sub(r"[^ -~]", lambda c: ascii(c[0])[1:-1], line)[:300]
        for line in (*guard.call.split("\n"), outcome)
    )
    data = pformat(json.loads(guard.data), width=88, sort_dicts=False).replace(
        "\n", "\n" + " " * 12
    )
    return (
        f"\n\ndef test_{name}_{guard.id[-6:]}():\n"
        + "".join(f"    # {comment}\n" for comment in comments)
        + f"    guard = {data}\n    assert_guard(guard, ROOT)\n"
    )
