"""Checking that the bugs in the manifest stay fixed."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import ConfigError, OrdealError
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath
from .describe import headline
from .loading import Guard, choose, load_guards, read_records, unlisted_note
from .manifest import Record
from .results import GuardResult, VerifyResult
from .verifier import Verifier, in_running_order
from .workspace import find_workspace

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MOST_SHARES = 8


def verify(
    *ids: str,
    workspace: StrPath | None = None,
    shard: str | tuple[int, int] | None = None,
    dry_run: bool = False,
    executor: "Executor | None" = None,
    on_event: OnEvent | None = None,
) -> VerifyResult:
    """Replay the guards with these ids, or all of them. This runs the code that they name.

    It writes nothing in the workspace, and goes on past a guard that is red or cannot start.

    Args:
        workspace: The repository, or a folder in it. By default the working directory.
        shard: "I/N" or (I, N), counted from 1: take only every Nth guard, starting at the Ith.
        dry_run: Run nothing, and report what would be run. That result is never green.
        executor: Runs shares of the guards. Each worker needs an engine, and the workspace at the
            same path.

    Raises:
        ConfigError: The manifest is missing, empty or wrong, a guard's file does not match it or
            reaches outside the workspace, or a `${NAME}` is unset. Nothing has been run.
    """
    part = None if shard is None else _parse_shard(shard)
    root = find_workspace(workspace)
    records = read_records(root)
    chosen = choose(records, ids)
    if part:
        chosen = chosen[part[0] - 1 :: part[1]]
    guards = load_guards(chosen, root, to_run=not dry_run)
    if dry_run:
        results, problem = _plan(guards), ""
    elif executor is None:
        results, problem = _run(guards, root, on_event or ignore)
    else:
        results, problem = _run_elsewhere(executor, guards, root, on_event or ignore)
    return VerifyResult(
        guards=tuple(sorted(results, key=lambda result: result.id)),
        shard=part,
        problem=problem,
        unlisted="" if ids else unlisted_note(records, root),
    )


def _plan(guards: list[Guard]) -> list[GuardResult]:
    return [
        GuardResult(
            record=guard.record,
            outcome="not run",
            required=guard.required,
            evidence=tuple(guard.plan()),
        )
        for guard in guards
    ]


def _run(guards: list[Guard], workspace: Path, on_event: OnEvent) -> tuple[list[GuardResult], str]:
    results: list[GuardResult] = []
    ordered, problem = in_running_order(guards), ""

    def relay(event: Event) -> None:
        """With several guards, one count runs over them all, so that time left means something."""
        if event.level == "progress" and len(ordered) > 1:
            message = f"{ordered[min(len(results), len(ordered) - 1)].record.id}: {event.message}"
            event = Event("verify", message, len(results), len(ordered))
        on_event(event)

    verifier = Verifier(workspace, relay)
    try:
        for result in verifier.run(ordered):
            results.append(result)
            if result.status != "passed" and len(ordered) > 1:
                on_event(Event("verify", headline(result), level="warning"))
    except BaseException:
        verifier.close()
        raise
    try:
        verifier.close()
    except OrdealError as error:  # The verdicts stand, so they are not thrown away.
        problem = str(error)
    return results, problem


def _run_elsewhere(
    executor: "Executor", guards: list[Guard], workspace: Path, on_event: OnEvent
) -> tuple[list[GuardResult], str]:
    from ..core.sharing import share_out

    records = [guard.record for guard in in_running_order(guards)]
    size = max(-(-len(records) // _MOST_SHARES), 1)
    shares = [records[at : at + size] for at in range(0, len(records), size)]
    done = share_out(executor, partial(_run_share, workspace), shares, on_event)
    results = {result.id: result for share, _ in done for result in share}
    # Workers on one machine may be in each other's way, which says nothing of the app.
    unclear = [guard for guard in guards if results[guard.record.id].outcome == "inconclusive"]
    again, problem = _run(unclear, workspace, on_event)
    results |= {result.id: result for result in again}
    return list(results.values()), next(filter(None, (problem, *(p for _, p in done))), "")


def _run_share(workspace: Path, records: list[Record]) -> tuple[list[GuardResult], str]:
    return _run(load_guards(records, workspace, to_run=True), workspace, ignore)


def _parse_shard(shard: object) -> tuple[int, int]:
    text = "/".join(map(repr, shard)) if isinstance(shard, tuple) else str(shard)
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ConfigError(f"shard is {shard!r}: expected I/N with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])
