"""Running guards on the code that is in a folder now, in contained workers."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ...core.errors import OrdealError
from ...core.files import StrPath
from ..contain import Allow
from ..interpreter import Interpreter, find_interpreter
from ..observe.labels import FILES
from ..observe.process import Silent
from ..observe.worker import Worker
from .guard import load_guard
from .records import GuardRecord

_IMPORT_SECONDS = 120


@dataclass(frozen=True)
class GuardCheck:
    status: Literal["held", "broken", "could_not_run"]
    message: str


def check_guard(data: bytes, root: StrPath) -> GuardCheck:
    """Run the code now in `root` on a guard's witness, in a contained child process."""
    return check_guards([data], root)[0]


def check_guards(datas: Sequence[bytes], root: StrPath) -> list[GuardCheck]:
    """Check many guards. Those that are imported and contained alike share one interpreter."""
    checks: dict[int, GuardCheck] = {}
    groups: dict[str, list[tuple[int, GuardRecord]]] = {}
    for index, data in enumerate(datas):
        try:
            record = load_guard(data).value
        except OrdealError as error:
            checks[index] = GuardCheck("could_not_run", str(error))
        else:
            writes = FILES in record.expected.after
            setting = repr((record.roots, record.allow, record.side_effects, writes))
            groups.setdefault(setting, []).append((index, record))
    folder, interpreter = str(Path(root).resolve()), find_interpreter()
    for pending in groups.values():
        while pending:
            checks.update(_ask(interpreter, folder, pending))
    return [checks[index] for index in range(len(datas))]


def _ask(
    interpreter: Interpreter, folder: str, pending: list[tuple[int, GuardRecord]]
) -> dict[int, GuardCheck]:
    """Take guards off `pending` until it is empty or the worker is lost."""
    checks = {}
    with (
        TemporaryDirectory(prefix="ordeal-guard-", ignore_cleanup_errors=True) as scratch,
        closing(Worker("evidence.recheck", folder, os.environ, interpreter.program)) as worker,
    ):
        while pending:
            index, record = pending.pop(0)
            allow = Allow.parse(record.allow, folder)
            try:
                worker.channel.send((folder, scratch, interpreter.search_path, allow, record))
                answer = worker.channel.receive(_IMPORT_SECONDS + 30 * record.timeout)
                checks[index] = GuardCheck(*answer)
            except (EOFError, OSError, Silent) as error:
                how = "did not finish" if isinstance(error, Silent) else worker.close(patience=5)
                told = f"The process that imported {record.target} {how}."
                checks[index] = GuardCheck("could_not_run", told)
                break
    return checks
