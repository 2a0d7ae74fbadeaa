"""`ordeal explore` as one call."""

import shlex
from typing import TYPE_CHECKING

from ..compose import ComposeConfig, ComposeRunner, ExploreResult
from ..compose.history.portable import make_portable
from ..core.errors import OrdealError
from ..core.events import Event, OnEvent, ignore
from ..core.files import StrPath, shown_path, workspace_root
from .promotion import Finding, promote

if TYPE_CHECKING:
    from concurrent.futures import Executor


def explore(
    config: ComposeConfig | StrPath = "ordeal.toml",
    *,
    seed: int | None = None,
    steps: int | None = None,
    max_time: float | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    save_artifacts: bool = False,
    executor: "Executor | None" = None,
    on_event: OnEvent | None = None,
) -> ExploreResult:
    """Start an app, use it, break it, and check that it recovers.

    Args:
        config: The settings, or the path of a TOML file with a `[compose]` table.
        seed: In place of the config's own, as are `steps`, `max_time`, `jobs` and `keep_going`.
        save_artifacts: Keep each finding as a guard; the result's `finding` names the worst. If one
            cannot be kept, the result is still returned, and its `notes` say why.
        executor: See `ComposeRunner`.
    """
    if not isinstance(config, ComposeConfig):
        config = ComposeConfig.load(config)
    given = {"seed": seed, "steps": steps, "max_time": max_time, "jobs": jobs}
    changes = {key: value for key, value in given.items() if value is not None}
    if keep_going:
        changes["keep_going"] = True
    config = config.replace(**changes)
    listener = on_event or ignore
    for blocker in make_portable(config).blockers if save_artifacts else ():
        listener(Event("save", f"No finding can be saved as a guard: {blocker}", level="warning"))
    result = ComposeRunner(config, executor=executor, on_event=on_event).run()
    news = [found for found in result.findings if not found.accepted] if save_artifacts else []
    for found in news:
        try:
            finding = promote(found.trace)
        except OrdealError as error:
            refusal = f"Not saved as a guard. {error}"
            listener(Event("save", refusal, level="warning"))
            result = result.with_note(refusal)
            continue
        for note in _notes(finding, config):
            result = result.with_note(note)
        if found is news[0]:
            result = result.with_finding(finding.id, finding.path)
        else:
            result = result.with_note(f"{found.id} is now the guard {finding.id}.")
    return result


def _notes(finding: Finding, config: ComposeConfig) -> list[str]:
    notes = []
    if finding.change == "unchanged":
        notes.append("This finding already had a guard, which is left as it was.")
    elif finding.change == "updated":
        notes.append("This finding already had a guard, which this run has replaced.")
    if finding.clean_attempts > config.replay_attempts:
        notes.append(f"Its guard is green only after {finding.clean_attempts} clean attempts.")
    if finding.workspace != workspace_root("."):
        place = shlex.quote(shown_path(finding.workspace))
        notes.append(f"The guard is in another workspace: give verify `--workspace {place}`.")
    return notes
