"""Guards: a witness and the outcome that it must have, in a form that runs on any checkout."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...core.errors import ConfigError, OrdealError
from ...core.files import MIB, StrPath
from ...core.hashing import sha256_hex
from ..observe.installed import is_installed
from ..observe.process import Silent
from ..observe.snapshot import thaw
from ..observe.worker import Worker, search_path
from ..options import Named, Options
from ..values.codec import decode, encode
from ..values.names import name_of, short, why_not_importable
from ..values.spell import names_in
from ..values.terms import bare
from .load import parse, record_of
from .records import Expected, GuardRecord, canonical, plain
from .results import DiffResult, RevisionsResult, to_json

_MAX_BYTES = 8 * MIB
_IMPORT_SECONDS = 120


@dataclass(frozen=True)
class Guard:
    """A portable guard.

    Attributes:
        data: Its JSON.
        target: What it calls, as `module:name`.
        attempted, reproduced: How the witness replayed when it was found.
    """

    id: str
    data: bytes
    target: str
    call: str
    attempted: int
    reproduced: int


@dataclass(frozen=True)
class GuardCheck:
    status: Literal["held", "broken", "could_not_run"]
    message: str


def _record(data: bytes) -> GuardRecord:
    record = record_of(parse(data, "the guard"), GuardRecord, "the guard")
    expected = record.expected
    for value in (
        *record.arguments,
        record.owner,
        expected.value,
        *expected.raw,
        *expected.after.values(),
    ):
        decode(value, "the guard")
    if len(record.parameters) != len(record.arguments):
        raise ConfigError("the guard: it has not one argument for each parameter.")
    for root in record.roots:
        if os.path.isabs(root) or ".." in Path(root).parts:
            raise ConfigError(f"the guard: the import root {root!r} is outside the repository.")
    Options(timeout=record.timeout, max_items=record.max_items, rtol=record.rtol, atol=record.atol)
    return record


def read_guard(data: bytes) -> Guard:
    """Validate a guard, without importing anything that it names."""
    record = _record(data)
    identity = sha256_hex(canonical(plain(replace(record, attempted=0, reproduced=0))))
    method = f".{record.attribute}" if record.kind in ("method", "property") else ""
    call = record.call.replace("\n", "; ")
    return Guard(
        f"fnd_diff_{identity[:12]}",
        data,
        record.target + method,
        call,
        record.attempted,
        record.reproduced,
    )


def guard_digest(data: bytes) -> str:
    """Return the SHA-256 of a guard's content, which line ends and formatters do not change."""
    _record(data)
    return sha256_hex(canonical(parse(data, "the guard")))


def guards(
    result: DiffResult | RevisionsResult, *, expected: Literal["old", "new"], root: StrPath
) -> tuple[Guard, ...]:
    """Return a guard for each witness, holding the new code to the `expected` side's outcome."""
    return guards_for(
        result.functions if isinstance(result, RevisionsResult) else [result], expected, root
    )


def guards_for(results: Sequence[DiffResult], expected: str, root: StrPath) -> tuple[Guard, ...]:
    if expected not in ("old", "new"):
        raise ConfigError(f"expected is {expected!r}. Say which version is right: 'old' or 'new'.")
    divergent = [result for result in results if result.status == "divergent"]
    if not divergent:
        raise ConfigError("There is no witness to guard: no function was found to be divergent.")
    return tuple(_guard(result, expected, Path(root).resolve()) for result in divergent)


def _guard(result: DiffResult, expected: str, root: Path) -> Guard:
    pinned, options, witness = result._pinned, result._options, result.witness
    if pinned is None or options is None or witness is None:
        raise ConfigError(
            f"{result.name}: a saved card holds too little for a guard. Run the comparison again."
        )
    seen = pinned.old if expected == "old" else pinned.new
    if seen.kind not in ("returned", "raised"):
        told = witness.old if expected == "old" else witness.new
        raise ConfigError(f"{result.name}: the {expected} version gives nothing to expect: {told}.")
    arguments = [bare(value) for value in pinned.case[2]]
    normalize, compare = (_helper(h) if h else None for h in (options.normalize, options.compare))
    effects = {n: (_helper(e.capture), _helper(e.restore)) for n, e in options.side_effects.items()}
    used = [name for term in (*arguments, pinned.owner, *seen.raw) for name in names_in(term)]
    needed = [
        *([] if pinned.owner else [pinned.target]),
        *(_own(name, pinned.twins) for name in used),
        *filter(None, (normalize, compare)),
        *(name for pair in effects.values() for name in pair),
    ]
    for name in needed:
        if why := why_not_importable(name):
            raise ConfigError(
                f"{result.name}: a guard must import {short(name)}, which {why}. Define it at the "
                "top "
                "of a module in the repository, and compare again."
            )
    roots = pinned.roots or dict.fromkeys(
        filter(None, (_import_root(name, root) for name in needed))
    )
    record = GuardRecord(
        "ordeal.divergence-guard/v1",
        pinned.target.rstrip("#"),
        pinned.kind,
        pinned.attribute,
        encode(pinned.owner),
        list(roots),
        _as_new(witness.call, result),
        witness.attempts,
        witness.exact_matches,
        [(p.name, p.kind) for p in pinned.parameters],
        [encode(argument) for argument in arguments],
        pinned.keywords,
        {old: new for old, new in pinned.twins.items() if not why_not_importable(new)},
        Expected(
            seen.kind,
            encode(thaw(seen.value)),
            [encode(term) for term in seen.raw],
            {label: encode(thaw(frozen)) for label, frozen in seen.after},
        ),
        normalize,
        compare,
        effects,
        options.rtol,
        options.atol,
        pinned.relaid,
        options.compare_output,
        options.max_items,
        options.timeout,
    )
    data = to_json(plain(record)).encode()
    if len(data) > _MAX_BYTES:
        raise ConfigError(
            f"{result.name}: the outcome is over {_MAX_BYTES // MIB} MiB. Reduce it with "
            "normalize=."
        )
    return read_guard(data)


def _as_new(call: str, result: DiffResult) -> str:
    """A witness is spelt as a call of the old version, but a guard calls the new one."""
    assert result._record.card is not None
    versions = result._record.card.revisions
    before, newline, last = call.rpartition("\n")
    old, new = (short(version.name).rpartition(".")[2] for version in (versions.old, versions.new))
    return before + newline + last.replace(f"{old}(", f"{new}(", 1)


def _own(name: str, twins: dict[str, str]) -> str:
    return twins.get(name) or twins.get(name.rpartition(".")[0], name)


def _helper(helper: object) -> str:
    if isinstance(helper, Named):
        return helper.name
    # A bound method's name would import as the unbound function.
    bound = not isinstance(getattr(helper, "__self__", sys), type(sys) | type)
    return name_of(helper) + ("#" if bound or not hasattr(helper, "__qualname__") else "")


def _import_root(name: str, root: Path) -> str:
    """Return the folder that a name's module is imported from, or "" if it is installed."""
    module = name.partition(":")[0]
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_installed(file):
        return ""
    path = Path(file).resolve()
    folder = path.parents[module.count(".") + (path.stem == "__init__")]
    if not folder.is_relative_to(root):
        raise ConfigError(
            f"A guard must import {module}, but {file} is outside the repository, {root}. Move it "
            "in, or install it."
        )
    return folder.relative_to(root).as_posix()


def check_guard(data: bytes, root: StrPath) -> GuardCheck:
    """Run the code now in `root` on a guard's witness, in a child process."""
    return check_guards([data], root)[0]


def check_guards(datas: Sequence[bytes], root: StrPath) -> list[GuardCheck]:
    """Check many guards. Those with the same import roots share one interpreter's start-up."""
    checks: dict[int, GuardCheck] = {}
    groups: dict[tuple[str, ...], list[tuple[int, GuardRecord]]] = {}
    for index, data in enumerate(datas):
        try:
            record = _record(data)
        except OrdealError as error:
            checks[index] = GuardCheck("could_not_run", str(error))
        else:
            groups.setdefault(tuple(record.roots), []).append((index, record))
    folder = str(Path(root).resolve())
    for roots, pending in groups.items():
        path = [*(os.path.normpath(os.path.join(folder, r)) for r in roots), *search_path()]
        while pending:
            with closing(Worker("evidence.recheck", folder, os.environ)) as worker:
                checks.update(_ask(worker, path, pending))
    return [checks[index] for index in range(len(datas))]


def _ask(
    worker: Worker, path: list[str], pending: list[tuple[int, GuardRecord]]
) -> dict[int, GuardCheck]:
    """Take guards off `pending` until it is empty or the worker is lost."""
    checks = {}
    while pending:
        index, record = pending.pop(0)
        try:
            worker.channel.send((path, record))
            checks[index] = GuardCheck(
                *worker.channel.receive(_IMPORT_SECONDS + 30 * record.timeout)
            )
        except (EOFError, OSError, Silent) as error:
            how = "did not finish" if isinstance(error, Silent) else worker.close()
            checks[index] = GuardCheck(
                "could_not_run", f"The process that imported {record.target} {how}."
            )
            break
    return checks
