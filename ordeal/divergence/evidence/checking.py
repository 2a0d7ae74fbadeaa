"""Running guards on the code that is in a folder now, in contained workers."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, cast

from ...core.errors import OrdealError
from ...core.files import StrPath
from ..contain import Allow
from ..interpreter import Interpreter, find_interpreter
from ..observe.labels import FILES
from ..observe.process import Silent
from ..observe.worker import Worker
from .guard import load_guard
from .records import GuardRecord
from .secrets import Secrets, lacking, secrets_of

Outcome = Literal["held", "broken", "could_not_run"]

_IMPORT_SECONDS = 120


@dataclass(frozen=True)
class GuardCheck:
    status: Outcome
    message: str


def check_guard(data: bytes, root: StrPath) -> GuardCheck:
    """Run the code now in `root` on a guard's witness, in a contained child process."""
    return check_guards([data], root)[0]


def check_guards(datas: Sequence[bytes], root: StrPath) -> list[GuardCheck]:
    """Check many guards. Those that are imported and contained alike share one interpreter."""
    folder, interpreter = str(Path(root).resolve()), find_interpreter()
    checks: dict[int, GuardCheck] = {}
    groups: dict[str, list[tuple[int, GuardRecord]]] = {}
    for index, data in enumerate(datas):
        try:
            record = load_guard(data).value
        except OrdealError as error:
            checks[index] = GuardCheck("could_not_run", str(error))
            continue
        if record.kind == "test":
            checks[index] = _check_program(record, interpreter, folder)
        else:
            writes = FILES in record.expected.after
            setting = repr((record.roots, record.allow, record.side_effects, writes))
            groups.setdefault(setting, []).append((index, record))
    for pending in groups.values():
        while pending:
            checks.update(_ask(interpreter, folder, pending))
    return [checks[index] for index in range(len(datas))]


def _check_program(record: GuardRecord, interpreter: Interpreter, folder: str) -> GuardCheck:
    from ..seeds import recheck

    known = secrets_of()
    if unset := lacking(record.secrets, known):
        return GuardCheck("could_not_run", f"{record.target}: {unset}")
    if not isinstance(record.recipe, dict):
        return GuardCheck("could_not_run", f"{record.target}: the guard has no recipe.")
    needed = Secrets({label: known[label] for label in record.secrets})
    recipe, expected = needed.reveal_json([record.recipe, record.expected.value])
    try:
        status, message = recheck(
            {**recipe, "allow": record.allow}, expected, folder, record.roots, *interpreter
        )
    except OrdealError as error:
        status, message = "could_not_run", str(error)
    return GuardCheck(cast(Outcome, status), Secrets(known).text(message))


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
